"""Fieldlab's engine: sparse autoencoders, merging, growth and classifiers. It never imports Qt.

A method yields a `Run` after each step; `finish` gives the last one:

    import fieldlab as fl
    data = fl.load_data("mnist")
    run = fl.finish(fl.train(data, fl.TrainSettings(hidden=200)))
    run = fl.finish(fl.merge(run, data, fl.Cut(tau=0.7)))
"""

import os

import lazy_loader

# Otherwise onnxruntime writes a lasting device ID as it is imported, and reports to Microsoft.
# Every way into Fieldlab passes here first, and the processes that we start inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # for the client that fetches ResNet-18 on request

# __init__.pyi lists the names. Each is imported when first used: start-up time is a feature.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
