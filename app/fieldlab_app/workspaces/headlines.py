"""The sentences with which a headline reports a dense network. Each holds one figure."""

from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Stage
from fieldlab_app.state.previewing import PreviewedMerge

ERROR_TIP = (
    "The error is the squared difference from the input, summed over a sample and averaged over "
    "up to 1,000 test samples. A preview is before any retraining."
)


def error_in_digits(error: float) -> str:
    """Return an error as text, with more digits for a small one, such as a table's."""
    return f"{error:.2f}" if error >= 1 else f"{error:.4f}"


def preview_in_words(preview: PreviewedMerge) -> str:
    """Return what the previewed merge would cost, or the error if it merges nothing."""
    run = preview.source.run
    if preview.merges_something:
        return _change(run, preview.error_before, preview.error)
    return _level(run, preview.error_before)


def training_in_words(run: AnyRun, units: int | None = None) -> str:
    """Return a sentence with a snapshot's error.

    Beside a title that promises fewer filters, it must say that the error is that of all `units`.
    """
    if (error := _latest_error(run.stages[-1])) is None:
        return ""
    if units is None:
        return _level(run, error)
    if run.network.classifies:
        return f"With all {units:,}, {_level(run, error)}"
    return f"With all {units:,}, the error is {error_in_digits(error)}."


def merge_in_words(run: AnyRun) -> tuple[str, str]:
    """Return a title and a sentence that say what the last merge did."""
    earlier, last = run.stages[-2:]
    sizes = [" + ".join(map(str, stage.network.sizes)) for stage in (earlier, last)]
    errors = [_latest_error(stage) for stage in (earlier, last)]
    if None in errors:
        errors = [_final_error(stage) for stage in (earlier, last)]
    before, after = errors
    sentence = "" if before is None or after is None else _change(run, before, after)
    return f"Merged {sizes[0]} → {sizes[1]}", sentence


def _latest_error(stage: Stage) -> float | None:
    if not stage.history:
        return None
    point = stage.history[-1]
    return point.error if point.test_error is None else point.test_error


def _final_error(stage: Stage) -> float | None:
    if (scores := stage.scores) is None:
        return None
    return scores.train_error if scores.test_error is None else scores.test_error


def _has_labels(run: AnyRun) -> bool:
    return run.preparation is None or bool(run.preparation.classes)


def _samples(run: AnyRun) -> str:
    return "pictures" if len(run.shape) > 1 else "rows"


def _level(run: AnyRun, error: float) -> str:
    if run.network.classifies:
        return f"{1 - error:.1%} of the answers are {'right' if _has_labels(run) else 'the same'}."
    if run.network.reconstructs:
        return f"The rebuilt {_samples(run)} have an error of {error_in_digits(error)}."
    return f"The outputs have an error of {error_in_digits(error)}."


def _change(run: AnyRun, before: float, after: float) -> str:
    if run.network.classifies and _has_labels(run):
        points = round(100 * (after - before), 1)
        change = f"{'falls' if points > 0 else 'rises'} by {abs(points):g} points"
        return f"The accuracy {change if points else 'stays the same'}."
    if before <= 1e-6 or not run.network.reconstructs:
        return _level(run, after)
    share = round(after / before - 1, 3)
    change = f"{abs(share):.1%} {'worse' if share > 0 else 'better'}"
    return f"The rebuilt {_samples(run)} are {change if share else 'just as good'}."
