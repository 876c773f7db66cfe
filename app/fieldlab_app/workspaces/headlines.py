"""The words and figures with which a headline reports a dense network's merge."""

from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.previewing import PreviewedMerge


def error_in_digits(error: float) -> str:
    """Return an error as text, with more digits for a small one, such as a table's."""
    return f"{error:.2f}" if error >= 1 else f"{error:.4f}"


def change_in_words(preview: PreviewedMerge) -> str:
    data = preview.source.data
    labelled = bool(data and data.classes)
    after = preview.error if preview.merges_something else None
    return _change(preview.error_before, after, preview.network, labelled)


def merge_in_words(run: AnyRun) -> str:
    """Return what the last merge did, on the whole test set."""
    earlier, last = run.stages[-2:]
    sizes = ["-".join(map(str, stage.network.sizes)) for stage in (earlier, last)]
    done = f"Merged {sizes[0]} → {sizes[1]}"
    if not (last.scores and earlier.scores):
        return f"{done}     retraining…" if run.activity else done
    before, after = (
        scores.train_error if scores.test_error is None else scores.test_error
        for scores in (earlier.scores, last.scores)
    )
    labelled = bool(run.preparation is None or run.preparation.classes)
    return f"{done}     {_change(before, after, last.network, labelled)}"


def _change(before: float, after: float | None, network: Network, labelled: bool) -> str:
    """Return the error before and after a merge, or one figure if nothing is merged."""
    errors = [before] if after is None else [before, after]
    if network.classifies:
        shares = " → ".join(f"{1 - error:.1%}" for error in errors)
        return f"{'accuracy' if labelled else 'same answers'} {shares}"
    words = f"error {' → '.join(map(error_in_digits, errors))}"
    if after is None or before <= 1e-6:
        return words
    return f"{words} ({(after - before) / before:+z.1%})"
