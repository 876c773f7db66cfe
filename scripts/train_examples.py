"""Train the examples that the workspaces and lessons open on. Every seed is the default, 0."""

import sys
from dataclasses import replace

import fieldlab as fl
from fieldlab.autoencoders.settings import EDGE_DETECTORS
from fieldlab.growth.settings import PRESETS
from fieldlab_app.state.classify import PRESETS as CLASSIFY_PRESETS
from fieldlab_app.state.examples import recording_path, write_recording
from fieldlab_assets import EXAMPLES


def recorded(name, training):
    """Return the finished run, and save the snapshots that Replay plays."""
    snapshots = list(training)
    write_recording(snapshots, recording_path(name))
    return snapshots[-1]


def merge():
    return recorded("merge", fl.train(fl.load_data("mnist")))


def edges():
    data = fl.load_data("patches", fl.ReadOptions(patch=8, whiten=True))
    return recorded("edges", fl.train(data, EDGE_DETECTORS))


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
    for example in (merge, edges, small, grow, classify, network):
        if example.__name__ in (sys.argv[1:] or [example.__name__]):
            fl.save_run(example(), EXAMPLES / f"{example.__name__}.fieldlab")
