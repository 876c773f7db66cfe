"""The names that a lesson file may use."""

import math

import numpy as np

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.settings import Budget, MergeSettings
from fieldlab.clustering.similarity import correlations
from fieldlab.growth.settings import GrowSettings
from fieldlab_app.state.forward_pass import forward_pass_in
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.merge import MergeModel
from fieldlab_app.state.merging import MergingState
from fieldlab_app.state.session import Session
from fieldlab_app.state.workspace import Facts

CLOSE = 0.7  # the similarity above which the merging paper joins filters
EXAMPLES = ("merge", "small", "grow", "classify", "network")
# What a teacher is offered to hide or lock.
MAIN_CONTROLS = {
    "workspaces": "The workspace tabs",
    "settings": "All settings",
    "data": "The choice of data",
    "train": "Train",
    "restart": "Restart",
    "tau": "The τ slider",
    "cut": "τ, and the number of filters to keep",
    "threshold": "The threshold slider",
    "auto": "Choosing τ automatically",
    "merge": "Merge",
    "rival": "Adding a rival",
    "tree": "The dendrogram",
    "trade": "What each τ costs",
    "closer_look": "The closer look",
    "side": "The whole right column",
    "below": "The training curves and rebuilt pictures",
}
CONTROLS = frozenset(
    (
        *MAIN_CONTROLS,
        *TrainSettings.specs(),
        *GrowSettings.specs(),
        *ClassifySettings.specs(),
        *Budget.specs(),
        *(f"merging_{name}" for name in MergeSettings.specs()),
        *(f"{name}_{layer}" for name in ("tau", "keep") for layer in range(1, 10)),
        *[
            "select",
            "second",
            "one_step",
            "stop",
            "undo",
            "redo",
            "pin",
            "timeline",
            "replay",
            "pace",
            "samples",
            "keep",
            "choose",
            "plots",
            "merge_next",
            "merge_back",
            "view",
            "filters_of",
            "filters",
            "grid",
            "matrix",
        ],
        *[
            "dendrogram",
            "tau_curve",
            "training",
            "curves",
            "reconstructions",
            "closer",
            "silence",
            "join",
            "pad",
            "sketch_sample",
            "sketch_clear",
            "mechanism",
            "next_image",
            "formula",
            "smallest",
            "edges",
            "yardsticks",
        ],
        *[
            "layer",
            "layers",
            "model_map",
            "own_cut",
            "next_picture",
            "changed",
            "open_model",
            "model_data",
            "export_model",
        ],
        *[
            "diagram",
            "trim",
            "decision",
            "layer_1",
            "layer_2",
            "preset_classroom",
            "preset_paper",
            "confusion",
            "restack",
        ],
    )
)
FACTS = {
    "workspace": "merge, grow, classify, compare or network",
    "busy": "1 while a job is under way, else 0",
    "edits": "trainings and merges since the run was opened",
    "looking_back": "1 while the timeline is dragged back",
    "iterations": "of the run on show",
    "model": "sae, ncae, l1l2-ncae or dropout",
    "sparsity_target": "p, of the run",
    "decay": "α, of the run",
    "filters": "in the first layer on show",
    "filters_left": "at this τ",
    "tau": "τ of the first layer on show",
    "dead": "dead filters",
    "activity": "the mean activation, in percent",
    "negative": "the share of the decoder's squared weight that is negative, in percent",
    "error": "of the network as it is",
    "merged_error": "previewed at this τ",
    "error_rise": "from the one to the other, in percent",
    "accuracy": "of a classifier, in percent",
    "merged_accuracy": "previewed, in percent",
    "weights_left": "the previewed network's parameters, in percent of the present one's",
    "work_left": "the same for an ONNX model's multiply-adds",
    "layer": "the number of the ONNX model's layer on show",
    "test_error": "on the whole test set",
    "rival_error": "the same for the rival",
    "rival_gap": "how far the rival's is from ours, in percent",
    "merged_at": "τ of the last merge",
    "scan_steps": "steps that Algorithm 2 took",
    "selected": "how many filters or nodes are selected",
    "ngc": "of the two selected filters",
    "agreement": "the correlation of their activations, over the images",
    "pairs": "how many pairs of filters there are",
    "close_pairs": "how many of them have a similarity above 0.7",
    "unit": "the number of the unit that Inside follows",
    "weighted_sum": "its pixels × weights, added up",
    "bias": "its bias",
    "activation": "its activation",
    "picked": "silence, join or none",
    "view": "clusters, before, after, similarity or ideal; in Network, filters or maps",
    "side": "encoder or decoder",
    "outgoing": "refit, sum or mean",
    "drawn": "1 once an image is on the pad",
    "threshold": "of growth",
    "layer_2": "the second layer's nodes",
    "layer_3": "the third layer's nodes",
    "coefficient": "of the selected node",
}


def facts_of(session: Session) -> Facts:
    """Return the app's present facts. One that has no value in this workspace is None."""
    facts: Facts = dict.fromkeys(FACTS)
    facts["workspace"] = session.current
    state = session.state(session.current)
    facts.update(state.facts())
    if isinstance(state, MergeModel):
        facts.update(_facts_of_one_unit(state))
    if isinstance(state, MergingState):
        facts.update(_facts_of_pairs(state.layer))
    return facts


def _facts_of_pairs(layer: LayerModel) -> Facts:
    if (group := layer.group) is None:
        return {}
    facts: Facts = {
        "pairs": math.comb(group.units, 2),
        "close_pairs": int(np.count_nonzero(np.triu(group.similarity > CLOSE, 1))),
    }
    if len(layer.selection) == 2:
        facts["ngc"] = float(group.similarity[layer.selection])
    if len(layer.selection) == 2 and group.activations is not None:
        answers = group.activations[:, list(layer.selection)].T
        facts["agreement"] = float(correlations(answers)[0, 1])
    return facts


def _facts_of_one_unit(model: MergeModel) -> Facts:
    if (found := forward_pass_in(model)) is None:
        return {}
    return {
        "unit": found.unit + 1,
        "weighted_sum": found.weighted_sum,
        "bias": found.bias,
        "activation": found.activation,
    }
