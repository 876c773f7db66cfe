"""The deep classifier (merging paper, 4.2): stack, merge, add a softmax, fine-tune."""

from collections.abc import Iterator
from dataclasses import replace

from fieldlab.autoencoders import training
from fieldlab.classifiers import early_stopping, finetuning
from fieldlab.classifiers.defaults import has_table_defaults, suited
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.settings import AS_PRINTED
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.merging import algorithms
from fieldlab.nn.network import Layer, Network
from fieldlab.runs.run import AnyRun, Run, watched
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import require_training_memory


def classify(
    data: Dataset, settings: ClassifySettings | None = None
) -> Iterator[Run[ClassifySettings]]:
    """Stack sparse autoencoders, put a softmax on top, and fine-tune the whole.

    Parameters
    ----------
    data : Dataset
        It must have labels of at least two classes.
    settings : ClassifySettings, optional
        The layers, and how far each is merged.

    Yields
    ------
    Run
        The run after each iteration. `run.network.outputs(rows)` has the shape (samples, classes).
        `run.settings` has the values that were chosen for the settings left open.
    """
    _require_labels(data)
    settings = suited(settings or ClassifySettings(), data)
    widths = (data.inputs, *settings.layers)
    parameters = 2 * sum(a * b for a, b in zip(widths, settings.layers, strict=False))
    require_training_memory(data.train, parameters, sum(settings.layers), settings.steps_kept)

    done = Run(settings, data.source)
    features = data
    encoder: tuple[Layer, ...] = ()
    decoder: tuple[Layer, ...] = ()
    for index in range(len(settings.layers)):
        for single in _one_layer(features, settings, index):
            stages = [_stacked(stage, encoder, decoder, index) for stage in single.stages]
            activity = f"Layer {index + 1}: {single.activity or 'Training'}"
            run = replace(single, settings=settings, data=data.source)
            run = replace(run, stages=(*done.stages, *stages), activity=activity)
            yield run
        up, down = single.network.layers
        done = replace(run, scan=())
        features = features.through(up)
        encoder = (*encoder, up)
        decoder = (down, *decoder)

    start = finetuning.blank_softmax(
        features.inputs, len(data.classes), settings.softmax_iterations
    )
    for stage in finetuning.fit_classifier(start, features, settings.recipe):
        run = done.working_on(_stacked(stage, encoder, (), None), "Training the softmax")
        yield replace(run, activity="Training the softmax")
    del features

    if settings.finetune_iterations is None and has_table_defaults(data, settings):
        iterations = early_stopping.best_iterations(run.network, data.train, settings)
        settings = replace(settings, finetune_iterations=iterations)
        run = replace(run, settings=settings)
    start = Stage("finetune", run.network, settings.planned_finetuning)
    for stage in finetuning.fit_classifier(start, data, settings.recipe):
        yield run.working_on(stage, "Fine-tuning")


def _one_layer(data: Dataset, settings: ClassifySettings, index: int) -> Iterator[AnyRun]:
    """Pretrain and merge a layer. One left whole trains for as long in all, as in the paper."""
    single = settings.for_layer(index)
    cut = settings.cut_for_layer(index)
    if not (cut or settings.auto) and single.iterations is None:
        single = replace(
            single, iterations=single.planned_iterations + single.retraining_iterations
        )
    run = yield from watched(training.train(data, single))
    may_lower = index and settings.deep_decay == ClassifySettings.deep_decay
    scores = run.stages[-1].scores
    if may_lower and not single.nonnegative and scores and scores.dead_units == single.hidden:
        # The codes of a small table vary so little that even this decay kills every unit.
        run = yield from watched(training.train(data, replace(single, decay=single.alpha / 30)))
    if settings.auto:
        yield from algorithms.auto_merge(run, data, AS_PRINTED)
    elif cut:
        yield from algorithms.merge(run, data, cut, AS_PRINTED)


def _stacked(
    stage: Stage, encoder: tuple[Layer, ...], decoder: tuple[Layer, ...], index: int | None
) -> Stage:
    """Return the stage with its network set on the layers below, so that it too takes pixels."""
    layers = (*encoder, *stage.network.layers, *decoder)
    merged = tuple(replace(record, layer=len(encoder)) for record in stage.merged)
    network = Network(layers, len(encoder) + stage.network.depth)
    return replace(stage, network=network, layer=index, merged=merged)


def _require_labels(data: Dataset) -> None:
    if data.train.labels is None:
        raise FieldlabError(
            f"{data.name} has no labels, and a classifier needs them. Name a table's column of "
            "classes with --label, or use a folder with a subfolder for each class, or an .npz "
            "with y_train."
        )
    if len(data.classes) < 2:
        raise FieldlabError(f"{data.name} has only one class, and a classifier needs two.")
