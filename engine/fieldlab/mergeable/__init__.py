"""One interface for a network that can be merged. `interface.py` has a worked example."""

from fieldlab.clustering.settings import MergeSettings
from fieldlab.data.dataset import Dataset
from fieldlab.mergeable.dense import DenseNetwork
from fieldlab.mergeable.interface import MergeableNetwork
from fieldlab.runs.run import AnyRun


def as_mergeable(
    run: AnyRun, data: Dataset | None = None, settings: MergeSettings | None = None
) -> MergeableNetwork:
    """Return the run's present network, of whichever kind. `data` is what `with_data` gives."""
    settings = settings or MergeSettings()
    if not run.graphs:
        return DenseNetwork(run, data, settings)
    from fieldlab.mergeable.onnx_model import OnnxNetwork

    return OnnxNetwork(run, data, settings)
