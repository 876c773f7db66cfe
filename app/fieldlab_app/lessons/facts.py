"""The real state of the app, under the names in `vocabulary.FACTS`."""

import numpy as np

from fieldlab.autoencoders.settings import SparseSettings
from fieldlab_app.lessons.lesson import Value
from fieldlab_app.lessons.vocabulary import FACTS
from fieldlab_app.state.document import Document
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.mergeable import Mergeable
from fieldlab_app.state.session import Session

Facts = dict[str, Value | None]


def facts_of(session: Session) -> Facts:
    state = session.state(session.current)
    facts: Facts = dict.fromkeys(FACTS) | {
        "workspace": session.current,
        "busy": int(state.job is not None),
    }
    if isinstance(state, Document):
        facts |= _of_run(state)
    if isinstance(state, Mergeable) and state.layers:
        facts |= _of_layer(state) | _of_preview(state)
    if isinstance(state, GrowModel):
        facts |= {f"layer_{i}": reading.size for i, reading in enumerate(state.readings[1:3], 2)}
        node = state.parts_of_node.value if state.node is not None else None
        facts |= {"threshold": state.settings.threshold, "selected": int(state.node is not None)}
        facts["error"] = facts["test_error"]
        facts["coefficient"] = float(node[2].coefficients[0]) if node else None
    return facts


def _of_run(document: Document) -> Facts:
    run = document.shown
    scores, rival = (
        run.stages[-1].scores if run.stages else None,
        run.rival.scores if run.rival else None,
    )
    ours, theirs = scores.test_error if scores else None, rival.test_error if rival else None
    facts: Facts = {
        "edits": document.edits,
        "looking_back": int(document.scrubbed is not None),
        "iterations": sum(stage.iterations for stage in run.stages),
        "test_error": ours,
        "rival_error": theirs,
        "rival_gap": 100 * abs(theirs - ours) / ours if ours and theirs else None,
        "merged_at": next(
            (record.tau for stage in run.stages[::-1] for record in stage.merged), None
        ),
        "scan_steps": len(run.scan),
    }
    if isinstance(run.settings, SparseSettings):
        s = run.settings
        facts |= {"model": s.model, "sparsity_target": s.sparsity_target, "decay": s.alpha}
    return facts


def _of_layer(model: Mergeable) -> Facts:
    layer, picked = model.layers[0], model.picked
    facts: Facts = {
        "tau": layer.tau,
        "filters_left": layer.count,
        "selected": len(layer.selection),
        "picked": "none" if picked is None else "silence" if picked.drop else "join",
        "view": model.view if isinstance(model, MergeModel) else None,
        "side": "decoder" if layer.decoder else "encoder",
        "outgoing": model.merging.outgoing,
        "drawn": int(model.sketch is not None),
    }
    if layer.analysis:
        merger = layer.analysis.merger
        outgoing = merger.network.layers[-1].weight
        facts |= {"filters": merger.layer.units, "dead": int(merger.dead.sum())}
        facts["negative"] = float(
            100 * np.sum(np.minimum(outgoing, 0) ** 2) / (np.sum(outgoing**2) + 1e-30)
        )
        facts["activity"] = (
            None if merger.activations is None else float(100 * merger.activations.mean())
        )
        facts["ngc"] = (
            float(merger.similarity[layer.selection]) if len(layer.selection) == 2 else None
        )
    return facts


def _of_preview(model: Mergeable) -> Facts:
    if (preview := model.preview) is None or (before := preview.analysis.error) is None:
        return {}
    facts: Facts = {
        "weights_left": 100
        * preview.network.parameters
        / preview.analysis.merger.network.parameters
    }
    if preview.network.classifies:
        return facts | {
            "accuracy": 100 * (1 - before),
            "merged_accuracy": 100 * (1 - preview.error),
        }
    return facts | {
        "error": before,
        "merged_error": preview.error,
        "error_rise": 100 * (preview.error / before - 1) if before else None,
    }
