"""The sentences with which Classify reports a network."""

from fieldlab.core.text import counted
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.classify import ClassifyModel
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.workspaces.headlines import merge_in_words, preview_in_words, training_in_words


def headline_of(model: ClassifyModel) -> tuple[str, str]:
    """Return a title that counts all layers' filters, and a sentence with one accuracy in it."""
    run = model.drawn
    units = sum(layer.units for layer in model.layers)
    left = sum(layer.count for layer in model.layers)
    title = counted(units, "filter") + (f" → {left}" if left < units else "")
    if not run.network.classifies:
        return title, f"Layer {run.network.depth} is learning without the labels."
    if model.just_merged:
        title, _ = merge_in_words(run)
    preview = model.preview
    if preview is None or model.is_changing or preview.source.run.network is not run.network:
        # Until its preview comes, a finished run has no sentence, rather than one that changes.
        is_unfinished = model.scrubbed or model.job or not run.stages[-1].scores
        sentence = training_in_words(run) if is_unfinished else ""
        return title, f"With all {units:,}, {sentence}" if sentence and left < units else sentence
    if preview.merges_something:
        return title, _accuracy_in_words(preview.error_before, preview.error)
    earlier = run.stages[-2].history if model.just_merged else ()
    if earlier and earlier[-1].test_error is not None:
        return title, _accuracy_in_words(earlier[-1].test_error, preview.error)
    return title, preview_in_words(preview)


def _accuracy_in_words(error_before: float, error: float) -> str:
    points = round(100 * (error - error_before), 1)
    change = f"{'down' if points > 0 else 'up'} {_points(points)}" if points else "as before"
    return f"{1 - error:.1%} of the answers are right, {change}."


def _points(points: float) -> str:
    size = round(abs(points), 1)
    return "1 point" if size == 1 else f"{size:g} points"


def layer_in_words(layer: LayerModel) -> str:
    """Return a layer's number and size, and the size that its τ would leave if that is less."""
    left = f" → {layer.count}" if layer.count < layer.units else ""
    return f"Layer {layer.index + 1}: {layer.units}{left}"


def finetuning_in_words(run: AnyRun) -> tuple[str, str]:
    """Return the accuracy's change since fine-tuning began, and a tooltip with both its ends."""
    before, after = run.accuracies
    if before is None or after is None:
        return "", ""
    points = round(100 * (after - before), 1)
    change = f"{'Up' if points > 0 else 'Down'} {_points(points)}" if points else "Unchanged"
    tip = (
        f"On the whole test set, {before:.2%} of the answers were right before fine-tuning (the "
        f"paper's Λb), and {after:.2%} are right after it (Λa)."
    )
    return f"{change} since fine-tuning began.", tip


def size_in_words(parameters: int, seconds: float | None) -> str:
    """Return a network's number of weights, and its time for the test set once that is known."""
    weights = f"{parameters:,} weights"
    if seconds is None:
        return weights
    digits = 0 if seconds > 0.01 else 2
    return f"{weights}, and {1000 * seconds:,.{digits}f} ms for the test set"
