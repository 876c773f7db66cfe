"""The sentences with which Grow reports a network."""

from collections.abc import Sequence

from fieldlab.core.text import counted
from fieldlab.growth.search import SizeEstimate
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.workspaces.headlines import error_in_digits, training_in_words


def headline_of(model: GrowModel) -> tuple[str, str]:
    """Return a title that gives the sizes, and a sentence with at most one error in it."""
    run = model.shown
    readings = model.readings
    chosen = model.growth.chosen
    if live := model.growth.live:
        layer = len(live.path)
        nodes = counted(live.path[-1], "node")
        if layer > len(readings):
            return f"The code has {nodes}", "It is the last layer, and does not grow."
        if readings[layer - 1].outcome == "fixed":
            return f"Layer {layer} has {nodes}", "It is trained first, and does not grow."
        return f"Layer {layer} tries {nodes}", "It grows until new nodes add little."
    for layer, reading in enumerate(readings, 1):
        if reading.outcome == "open" or chosen[layer - 1 : layer] != (reading.size,):
            about = "about " if reading.outcome == "open" else ""
            title = f"Layer {layer} needs {about}{counted(reading.size, 'node')}"
            return title, "The network is not grown yet."
    return _grown_sizes(readings), _error_in_words(run)


def _grown_sizes(readings: Sequence[SizeEstimate]) -> str:
    sizes = [reading.size for reading in readings if reading.outcome != "fixed"]
    if not sizes:
        return f"A layer of {counted(readings[0].size, 'node')}"
    return f"Grown to {_nodes(sizes)}"


def _nodes(sizes: Sequence[int]) -> str:
    """Return sizes as in "400, 280 and 200 nodes"."""
    last = counted(sizes[-1], "node")
    return f"{', '.join(map(str, sizes[:-1]))} and {last}" if len(sizes) > 1 else last


def _samples(run: AnyRun) -> str:
    return "pictures" if len(run.shape) > 1 else "rows"


def _error_in_words(run: AnyRun) -> str:
    if not run.stages:
        return "The network is not fine-tuned yet."
    if (scores := run.stages[-1].scores) is None:
        return training_in_words(run)
    error = scores.train_error if scores.test_error is None else scores.test_error
    return f"The rebuilt {_samples(run)} have an error of {error_in_digits(error)}."


def distances_in_words(run: AnyRun) -> str:
    """Return how well the codes keep the samples' distances, or no text until that is known."""
    scores = run.stages[-1].scores if run.stages else None
    if scores is None or scores.distance_correlation is None:
        return ""
    text = (
        f"The distances between codes follow those between {_samples(run)} with a correlation of "
        f"{scores.distance_correlation:.2f}"
    )
    theirs = run.rival.scores.distance_correlation if run.rival and run.rival.scores else None
    return f"{text}." if theirs is None else f"{text} (the rival's: {theirs:.2f})."


def rival_in_words(run: AnyRun) -> str:
    """Return how a finished rival compares with the grown network, or else no text."""
    if not (run.rival and run.rival.scores and run.stages and run.stages[-1].scores):
        return ""
    ours = run.stages[-1].scores
    theirs = run.rival.scores
    ratio = (theirs.test_error or theirs.train_error) / (ours.test_error or ours.train_error)
    verdict = "worse" if ratio > 1 else "better"
    return f"The rival, with {_nodes(run.rival.network.sizes)}, is {abs(ratio - 1):.1%} {verdict}."


def duration(seconds: float) -> str:
    """Return an estimated time, rounded so that it promises no more than is known."""
    if seconds < 90:
        return f"{max(5, round(seconds / 5) * 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
