"""Train the examples that the workspaces and lessons open on. Every seed is the default, 0."""

import sys
from dataclasses import replace

import fieldlab as fl
from fieldlab.growth.settings import PRESETS
from fieldlab_app.state.classify import PRESETS as CLASSIFY_PRESETS
from fieldlab_assets import EXAMPLES


def merge():
    return fl.finish(fl.train(fl.load_data("mnist")))


def small():
    """Retrains in a second or two, for lessons."""
    data = fl.load_data("mnist", fl.ReadOptions(samples=2500))
    return fl.finish(fl.train(data, fl.TrainSettings(hidden=120)))


def grow():
    data, settings = fl.load_for_growth("mfeat"), PRESETS["classroom"].settings
    # Every size up to a higher threshold is measured, so that the slider has points to read.
    wider = fl.finish(fl.grow(data, replace(settings, threshold=0.7)))
    run = fl.finish(fl.grow(data, settings, wider))
    return fl.finish(fl.standard_rival(run, data))


def classify():
    settings, samples = CLASSIFY_PRESETS["Classroom"]
    return fl.finish(fl.classify(fl.load_data("mnist", fl.ReadOptions(samples=samples)), settings))


def network():
    """The CNN that train_cnn.py made."""
    options = fl.ReadOptions(samples=1000)
    run = fl.import_weights(EXAMPLES / "cnn.onnx", "fashion", options=options)
    return replace(run, settings=replace(run.settings, file="cnn.onnx"))


if __name__ == "__main__":
    for example in (merge, small, grow, classify, network):
        if example.__name__ in (sys.argv[1:] or [example.__name__]):
            fl.save_run(example(), EXAMPLES / f"{example.__name__}.fieldlab")
