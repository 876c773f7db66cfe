"""A run's answers for new data."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array, Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_not_input, written_whole
from fieldlab.data.source import ReadOptions
from fieldlab.exporting.numbers import write_columns
from fieldlab.mergeable import as_mergeable
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun

ENDINGS = {".csv": "Table", ".npz": "NumPy arrays"}


@dataclass(frozen=True, eq=False)
class Answers:
    """Answers have a row for each sample, in the data's order. What a network lacks is None.

    Attributes
    ----------
    samples : ndarray of shape (n_samples,)
        Each sample's file name, ID, or number from 1.
    classes, chosen : ndarray of shape (n_samples,)
        Each sample's class. `chosen` holds it for a model that gives no probabilities.
    class_names : tuple of str
        The classes, in the order of the columns of `probabilities`.
    probabilities : ndarray of shape (n_samples, n_classes)
        A classifier's answers.
    codes : ndarray of shape (n_samples, n_units)
        An autoencoder's codes.
    errors : ndarray of shape (n_samples,)
        Its errors, on the scale that the network learnt.
    outputs : ndarray of shape (n_samples, n_outputs)
        Any other network's answers.
    accuracy : float
        The share of right answers, where the data has labels.
    notes, skipped : tuple of str
        What was assumed; and the rows, pages and files that have no answer, with the reason.
    inputs : tuple of str
        The files that the answers came from.
    """

    samples: Array
    class_names: tuple[str, ...] = ()
    probabilities: Floats | None = None
    codes: Floats | None = None
    errors: Floats | None = None
    outputs: Floats | None = None
    accuracy: float | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    chosen: Array | None = None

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

    Parameters
    ----------
    run : Run
        The run, as a method or `open_run` gave it.
    data : str, path, data frame or array of shape (n_samples, ...)
        A file, a built-in name, or samples in the units and the layout of the run's own data. A
        table's columns are matched by name.
    options : ReadOptions, optional
        They may say where the samples are in the file, as `sheet` does, or `invert` pictures.

    Returns
    -------
    Answers
    """
    options = options or ReadOptions()
    if not run.method.knows_activations:
        raise FieldlabError("These weights do not say what they compute, so they give no answers.")
    if run.data is None and isinstance(data, str | os.PathLike):
        raise FieldlabError(
            "This network was imported without data, so it is not known how a file should go in. "
            "Import it again with --data."
        )
    new, (outputs, class_count, errors) = as_mergeable(run).outputs_for(data, options)
    inputs = (*run.inputs, new.location)
    answers = Answers(new.names, notes=new.notes, skipped=new.skipped, inputs=inputs)
    if errors is not None:
        return replace(answers, codes=outputs, errors=errors)
    if not class_count:
        return replace(answers, outputs=outputs)
    names = preparation_of(run).classes or run.class_names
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
