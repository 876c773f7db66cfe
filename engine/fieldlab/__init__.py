"""Fieldlab's engine: sparse autoencoders, merging, growth and classifiers. It never imports Qt.

A method yields a `Run` after each step; `finish` gives the last one:

    import fieldlab as fl
    data = fl.load_data("mnist")
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=200)))
    run = fl.finish(fl.merge(run, data, fl.Cut(tau=0.7)))
"""

import importlib
from typing import Any

# Each name is imported when first used: start-up time is a feature.
_MODULES = {
    "merging.algorithms": (
        "auto_merge carry_on merge merge_by_hand offline_feature_extraction rival"
    ),
    "classifiers.stacking": "classify",
    "classifiers.settings": "ClassifySettings",
    "clustering.dendrogram": "Cut",
    "data.dataset": "Dataset",
    "data.load": "from_arrays load_data load_for_growth",
    "data.source": "ReadOptions",
    "core.errors": "FieldlabError",
    "estimators": "SparseAutoencoder StackedClassifier",
    "exchange.applying": "Answers apply",
    "data.preparation": "Preparation",
    "exchange.export": "export",
    "exchange.importing": "import_weights",
    "exchange.settings": "ImportSettings",
    "experiments.settings": "ReproduceSettings",
    "experiments.reproduce": "reproduce",
    "growth.grow": "grow standard_rival",
    "growth.settings": "GrowSettings",
    "clustering.settings": "MergeSettings",
    "autoencoders.settings": "TrainSettings",
    "nn.network": "Layer Network",
    "runs.run": "Run finish",
    "runs.reload": "with_data",
    "runs.file": "open_run save_run",
    "autoencoders.training": "train",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fieldlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fieldlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
