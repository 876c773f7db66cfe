"""A run's answers for new data."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array, Floats, Rows, as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input, written_whole
from fieldlab.data.source import ReadOptions
from fieldlab.exporting.numbers import write_columns
from fieldlab.feeding.for_model import is_numpy_file
from fieldlab.feeding.new_data import new_samples
from fieldlab.nn.network import forward_all
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun

ENDINGS = {".csv": "Table", ".npz": "NumPy arrays"}
ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Answers:
    """A row for each sample, in the data's order."""

    samples: Array  # each one's file name, ID, or number from 1
    class_names: tuple[str, ...] = ()
    probabilities: Floats | None = None  # samples × classes, from a classifier
    codes: Floats | None = None  # samples × units, from an autoencoder
    errors: Floats | None = None  # each sample's, on the scale that the network learnt
    outputs: Floats | None = None  # samples × outputs, from any other network
    accuracy: float | None = None  # where the data has labels
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # the rows, pages and files that have no answer, with the reason
    inputs: tuple[str, ...] = ()  # the files that these came from
    chosen: Array | None = None  # each sample's class, from a model that gives no probabilities

    @property
    def classes(self) -> Array | None:
        """Return the name of each sample's likeliest class."""
        if self.probabilities is None:
            return self.chosen
        return np.asarray(np.array(self.class_names)[self.probabilities.argmax(axis=1)])

    def columns(self) -> dict[str, Array]:
        """Return the answers as a table, by column."""
        columns = {"sample": self.samples}
        if (classes := self.classes) is not None:
            columns["class"] = classes
        if self.probabilities is not None:
            for name, values in zip(self.class_names, self.probabilities.T, strict=True):
                repeated = f" ({len(columns) - 1})" if f"p_{name}" in columns else ""
                columns[f"p_{name}{repeated}"] = values
        for name, table in (("code", self.codes), ("output", self.outputs)):
            if table is not None:
                columns |= {f"{name}_{i}": values for i, values in enumerate(table.T, 1)}
        if self.errors is not None:
            columns["error"] = self.errors
        return columns

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the answers as .csv or .npz, by the file's ending."""
        path = Path(path)
        check_output(path, self.inputs)
        if path.suffix.lower() == ".csv":
            write_columns(path, self.columns())
            return
        arrays = {
            "sample": self.samples,
            "class": self.classes,
            "probabilities": self.probabilities,
            "class_names": np.array(self.class_names) if self.class_names else None,
            "codes": self.codes,
            "error": self.errors,
            "outputs": self.outputs,
        }
        given = {name: array for name, array in arrays.items() if array is not None}
        with written_whole(path) as file:
            np.savez(file, allow_pickle=False, **given)


def check_output(path: Path, inputs: tuple[str, ...]) -> None:
    if path.suffix.lower() not in ENDINGS:
        raise FieldlabError(f"Answers are saved as .csv or .npz, and {path.name} is neither.")
    require_not_input(path, inputs)


def apply(run: AnyRun, data: Any, options: ReadOptions | None = None) -> Answers:
    """Send new samples through the run's own preparation, and then through its network.

    `data` is a path or a built-in name; or a data frame or an array, in the units and the layout
    of the run's own data. A table's columns are matched by name. `options` may say where the
    samples are in the file, as `sheet` does, or `invert` pictures. Any other is refused.
    """
    options = options or ReadOptions()
    if not run.method.knows_activations:
        raise FieldlabError("These weights do not say what they compute, so they give no answers.")
    if run.data is None and isinstance(data, str | os.PathLike):
        raise FieldlabError(
            "This network was imported without data, so it is not known how a file should go in. "
            "Import it again with --data."
        )
    if run.graphs and run.data and options.sample_axis == "auto" and is_numpy_file(data):
        options = replace(options, sample_axis=run.data.options.sample_axis)
    preparation = preparation_of(run)
    if run.graphs and run.data is None:
        from fieldlab.graphs.importing import straight_in

        preparation = straight_in(run, data)
    new = new_samples(data, preparation, options, run.data)
    inputs = (*run.inputs, new.location)
    answers = Answers(new.names, notes=new.notes, skipped=new.skipped, inputs=inputs)
    if run.graphs:
        outputs, class_count = _graph_outputs(run, new.rows, preparation.shape, data)
    elif run.network.reconstructs:
        codes = forward_all(run.network.encoder, new.rows)
        errors = _errors(run, codes, new.rows)
        return replace(answers, codes=codes, errors=errors)
    else:
        outputs = forward_all(run.network.layers, new.rows)
        class_count = outputs.shape[1] if run.network.classifies else 0
    if not class_count:
        return replace(answers, outputs=outputs)
    names = preparation.classes or run.class_names
    chosen = outputs if outputs.ndim == 1 else outputs.argmax(axis=1)
    accuracy = None
    if len(names) != class_count:
        names = tuple(map(str, range(class_count)))
    elif new.labels is not None and (known := new.labels >= 0).any():
        accuracy = float(np.mean(chosen[known] == new.labels[known]))
    answers = replace(answers, class_names=names, accuracy=accuracy)
    if outputs.ndim > 1:
        return replace(answers, probabilities=outputs)
    # A model may answer with a number that is no class, such as −1 when it is unsure.
    words = [names[index] if 0 <= index < class_count else str(index) for index in chosen]
    return replace(answers, chosen=np.array(words))


def _graph_outputs(run: AnyRun, rows: Rows, shape: tuple[int, ...], data: Any) -> tuple[Array, int]:
    """Return each sample's values, probabilities or class, and the number of classes, if any."""
    from fieldlab.graphs.importing import classifies, feed_of, graph_of
    from fieldlab.graphs.running.several_inputs import named_arrays, require_same_constants

    graph = graph_of(run.graphs[-1])
    if run.data is None:  # nothing has settled the sizes that the model leaves open
        graph = graph.for_samples(shape)
    if constants := graph.signature.constants:
        require_same_constants(constants, named_arrays(data))
    outputs = graph.outputs(feed_of(run, graph, rows))
    output = graph.output
    if not classifies(run, graph):
        return outputs.reshape(len(outputs), -1), 0
    if output.kind == "classes":
        return output.classes(outputs), output.class_count
    return output.probabilities(outputs), output.class_count


def _errors(run: AnyRun, codes: Floats, rows: Rows) -> Floats:
    errors = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        miss = forward_all(run.network.decoder, codes[part]) - as_floats(rows[part])
        errors[part] = np.einsum("ij,ij->i", miss, miss)
    return errors
