"""The sentences with which the Network workspace reports a model and its merge."""

from pathlib import Path

from fieldlab.core.text import counted
from fieldlab.graphs.looking.silencing import SilencingEffect
from fieldlab.importing import resnet18
from fieldlab.runs.quality import Quality
from fieldlab_app.state.graph_looking import MAP_VIEWS
from fieldlab_app.state.network import NetworkModel

TILES = {
    "ideal": "Each tile is the picture that excites one filter most.",
    "weights": "Each tile is one filter's weights.",
    "crops": "Each tile holds the crops that excite one filter most.",
    "maps": "Each tile is where one filter answers, after the activation.",
    "overlay": "Each tile is where one filter answers, over the picture.",
}
CREDIT = f"ResNet-18 by He and others, with torchvision's weights from {resnet18.REPOSITORY}."


def headline(model: NetworkModel) -> tuple[str, str]:
    """Return a title with the work that is left, and a sentence with what that costs."""
    if model.picked:
        found = model.findings.filter.value
        sentence = _silenced(found.effect) if found and found.effect else "Measuring…"
        return f"Without filter {model.picked.drop[0] + 1}", sentence
    is_whole = model.result is model.original
    title = f"{'Now needs' if model.just_merged else 'Needs'} {model.work_left:.0%} of the work"
    if model.run.data is None:
        if is_whole and model.layer.units:
            units = model.layer.units
            count = f"{units:,} classes" if model.shows_classes else counted(units, "filter")
            return count, "Nothing is merged at this τ."
        return title, "Without data, the loss is not measured."
    if (quality := model.quality) is None:
        return title, "Measuring what that costs…"
    if is_whole and quality.measure == "accuracy":
        return title, f"{quality.value:.1f}% of the answers are right."
    return title, quality.in_words(model.original_quality, is_estimate=model.result is None)


def _silenced(effect: SilencingEffect) -> str:
    if effect.accuracy is not None and effect.accuracy_before is not None:
        before = Quality("accuracy", 100 * effect.accuracy_before)
        return Quality("accuracy", 100 * effect.accuracy).in_words(before)
    if effect.changed_answers is not None:
        return f"{effect.changed_answers:,} of {effect.samples:,} answers change."
    return f"The outputs change by {effect.output_change:.1%}."


def caption(model: NetworkModel) -> str:
    """Return what the tiles show, and why if that is not what was asked for."""
    view = model.layer.view.value
    if not (view and model.graph):
        return ""
    findings = model.findings
    parts = [TILES[view.kind]]
    if model.shows_classes:
        parts = [TILES[view.kind].replace("filter", "class")]
    if view.kind != findings.tile_kind():
        parts.append("The next view is on its way…")
    elif model.view in MAP_VIEWS and view.kind not in MAP_VIEWS:
        parts.insert(0, "For feature maps, drop a picture on the window.")
    elif model.view == "crops" and model.data is None:
        parts.insert(0, "Crops need data: see Settings.")
    elif model.view in ("filters", "ideal") and model.layer_name in findings.gallery.failures:
        parts.insert(0, findings.gallery.failures[model.layer_name])
    reason = model.graph.structure.reasons.get(model.layer_name)
    if reason:
        parts.append(f"Left whole, because {reason}.")
    elif model.network and model.network.rule == "chosen" and model.survivors is None:
        parts.append("Working out which to keep…")
    return " ".join(parts)


def sizes(model: NetworkModel) -> str:
    """Return the model's filters, parameters, work and time, before and after the merge."""
    first = model.original
    cost = model.cost
    parts = [
        f"filters {sum(first.sizes.values()):,} → {sum(model.sizes.values()):,}",
        f"parameters {_short(first.parameters)} → {_short(cost.parameters)}",
        f"multiply-adds {_short(first.multiply_adds)} → {_short(cost.multiply_adds)}",
    ]
    if model.result and (times := model.result.latencies):
        before, after = (f"{float(f'{1000 * seconds:.2g}'):g}" for seconds in times)
        parts.insert(0, f"time {before} → {after} ms")
    return " · ".join(parts)


def about(model: NetworkModel) -> str:
    run = model.run
    layers = model.network.layers if model.network else []
    name = CREDIT if model.is_resnet else Path(run.settings.file).name
    count = f"{counted(len(layers), 'layer')}, of which {len(model.stage.sizes)} can shrink"
    data = f"On {run.data.name}" if run.data else "Without data"
    return "\n".join([name, count if layers else "", data])


def _short(number: float) -> str:
    for size, letter in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if number >= size:
            return f"{number / size:.3g}{letter}"
    return f"{number:g}"
