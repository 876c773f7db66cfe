"""One picture on its way through a model: the answer, what drove it, and the feature maps."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fieldlab.core.arrays import Floats, Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.new_data import new_samples
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.looking.attribution import attribution, probabilities
from fieldlab.graphs.looking.canvas import PixelScale
from fieldlab.graphs.looking.model import InspectedModel, opened
from fieldlab.graphs.looking.tensors import as_maps, has_maps, passed_on
from fieldlab.graphs.running.feeding import RowFeed, picture_shape
from fieldlab.graphs.sessions import OnnxSession
from fieldlab.runs.graph_record import Signature
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun

TOP = 5


class ClassGuess(NamedTuple):
    output: int  # the class's place among the outputs
    name: str
    probability: float


class Mistake(NamedTuple):
    sample: int  # among the test samples, or the training ones if there are none
    truth: int
    answer: int


@dataclass(frozen=True, eq=False)
class Explanation:
    """An explanation says what a model makes of one sample, and why.

    Attributes
    ----------
    picture : ndarray of shape (height, width, channels)
        The sample at the model's size, from 0 to 1. A signal has a height of 1 and its own values.
    maps : dict of str to ndarray
        Each layer's feature maps after the activation: filters × the map's axes.
    top : tuple of ClassGuess
        The five likeliest classes. It is empty if the model is no classifier.
    truth, explained : ClassGuess or None
        The sample's own class if that is known, and the class that the rest is about.
    heat : ndarray of shape (height, width), or None
        What drove that class. Higher matters more, and negative values speak against it.
    method : str
        How the heat was found.
    contributions : dict of str to ndarray
        By layer, about how far the class's log odds would fall without each filter.
    """

    picture: Floats
    maps: dict[str, Floats]
    top: tuple[ClassGuess, ...] = ()
    truth: ClassGuess | None = None
    explained: ClassGuess | None = None
    heat: Floats | None = None
    method: str = ""
    contributions: dict[str, Floats] = field(default_factory=dict)

    def strongest(self, layer: str, count: int = 8) -> Ints:
        """Return a layer's filters that contributed most or, with no class, responded most."""
        maps = self.maps[layer]
        scores = self.contributions.get(layer, maps.reshape(len(maps), -1).max(axis=1))
        return np.argsort(-scores, kind="stable")[:count]

    @property
    def last_hidden(self) -> str:
        """Return the last layer before the output whose maps have any bearing on the class."""
        names = list(self.maps)
        hidden = names[:-1] or names
        effective = [name for name in hidden if self.contributions.get(name, np.zeros(1)).any()]
        return (effective or hidden)[-1]


def explain(
    run: AnyRun | InspectedModel, picture: Any, class_: str | int | None = None
) -> Explanation:
    """Return what a model makes of one sample, and why.

    Parameters
    ----------
    run : Run or InspectedModel
        An ONNX model, or a dense network.
    picture : path, ndarray or int
        A file or an array, which is prepared as the run's own data was; or the place of one of the
        run's test samples, counted from 0.
    class_ : str or int, optional
        The class to explain, by its name or its place. By default, the likeliest.

    Returns
    -------
    Explanation
    """
    model = opened(run)
    index = None if class_ is None else model.class_index(class_)
    return explain_sample(model, *read_sample(model, picture), index)


def explain_sample(
    model: InspectedModel, sample: Floats, label: int | None, index: int | None
) -> Explanation:
    """Return the explanation of a sample that is as the model takes it."""
    picture = sample.reshape(model.shape)
    if model.shape[0] > 1:
        picture = np.moveaxis(PixelScale.of(model).pictures(sample[None], model.shape)[0], 0, -1)
    seen = Explanation(picture, activation_maps(model, sample))
    if not model.classifies:
        return seen
    odds = probabilities(model, sample[None])[0]

    def guess(place: int) -> ClassGuess:
        return ClassGuess(int(place), model.class_names[place], float(odds[place]))

    top = tuple(map(guess, np.argsort(-odds, kind="stable")[:TOP]))
    explained = top[0] if index is None else guess(index)
    found = attribution(model, sample, explained.output, odds)
    return replace(
        seen,
        top=top,
        truth=guess(label) if label is not None and 0 <= label < len(odds) else None,
        explained=explained,
        heat=found.heat,
        method=found.method,
        contributions=found.contributions,
    )


def activation_maps(model: InspectedModel, sample: Floats) -> dict[str, Floats]:
    """Return each layer's responses to a sample after the activation: filters × the map's axes."""
    graph = model.graph
    tensors = {layer: passed_on(graph, layer) for layer in model.layers if has_maps(graph, layer)}
    wanted = list(dict.fromkeys(tensors.values()))
    if not wanted:
        return {}
    given = graph.input.prepare(sample[None], graph.fixed_batch or graph.wiring.batch)

    def open_session() -> OnnxSession:
        return OnnxSession(EditableGraph(graph.wiring).part(given, wanted))

    results = model.remembered("maps", None, open_session).run(wanted, given)
    return {
        layer.name: as_maps(graph, layer, results[wanted.index(tensor)])[0].astype(np.float32)
        for layer, tensor in tensors.items()
    }


def mistakes(run: AnyRun | InspectedModel) -> list[Mistake]:
    """Return the test samples that a classifier gets wrong.

    Parameters
    ----------
    run : Run or InspectedModel
        A classifier with labelled data.

    Returns
    -------
    list of Mistake
        Each has the `sample` to give to `explain`, and its `truth` and `answer` as places among
        the classes.
    """
    model = opened(run)
    model.class_index(0)  # refuses a model that has no classes
    data = model.needed_data("Listing the mistakes")
    samples = data.test or data.train
    if samples.labels is None:
        raise FieldlabError("The data has no labels that the model knows, so no answer is wrong.")
    answers = model.run.graphs[-1].answers if model.run.graphs else None
    if answers is None:
        answers = model.graph.classes(model.feed(samples.rows))
    wrong = np.flatnonzero(answers != samples.labels).tolist()
    return [Mistake(i, int(samples.labels[i]), int(answers[i])) for i in wrong]


def read_sample(model: InspectedModel, picture: Any) -> tuple[Floats, int | None]:
    """Return a sample as the model takes it, and its label if it has one."""
    run = model.run
    if isinstance(picture, int | np.integer):
        data = model.needed_data("Choosing a sample by its number")
        samples = data.test or data.train
        if not 0 <= picture < len(samples):
            raise FieldlabError(f"There is no sample {picture + 1}: there are {len(samples):,}.")
        label = None if samples.labels is None else int(samples.labels[picture])
        return model.feed(samples.rows[picture : picture + 1])[:1][0], label
    is_file = isinstance(picture, str | os.PathLike)
    shape = picture_shape(model.graph)
    is_loose = bool(shape and run.data is None and is_file)
    preparation = _for_files(model, shape) if shape and is_loose else preparation_of(run)
    found = new_samples(picture, preparation, ReadOptions(), run.data)
    if len(found.rows) > 1:
        name = os.fspath(picture) if is_file else "The array"
        raise FieldlabError(f"{name} holds {len(found.rows):,} samples. Give one.")
    feed = model.feed(found.rows)
    if is_loose:
        signature = Signature(own_values=model.graph.input.ports[0].dtype.kind != "f")
        feed = RowFeed(model.graph, found.rows, preparation, run.settings, signature)
    return feed[:1][0], None if found.labels is None else int(found.labels[0])


def _for_files(model: InspectedModel, shape: tuple[int, ...]) -> Preparation:
    """Return how picture files reach a model that was imported without data."""
    stated = {entry.key: entry.value for entry in model.graph.wiring.model.metadata_props}
    return Preparation(shape, high=(255.0,), flat=False, crop=float(stated.get("fieldlab.crop", 1)))
