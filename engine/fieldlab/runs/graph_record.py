"""What a run keeps of an ONNX model: the graph itself, and what was measured of it."""

from dataclasses import dataclass, field

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Array, Ints


@dataclass(frozen=True)
class GraphCut:
    """How a merge was asked for."""

    rule: str
    tau: float | None = None  # for every group
    cuts: dict[str, Cut] = field(default_factory=dict)  # for groups that had their own
    within: float | None = None  # the loss that a search allowed


@dataclass(frozen=True, eq=False)
class GraphStage:
    """The model as it was imported, or after a merge. Figures are of the test samples."""

    content: Array | None  # the ONNX file's bytes; only the first and the last stage keep theirs
    sample_shape: tuple[int, ...]
    sizes: dict[str, int]  # of each group that can shrink
    left_whole: dict[str, str]  # the other layers, and why
    parameters: int
    multiply_adds: int
    cut: GraphCut | None = None
    unit_maps: dict[str, Ints] = field(default_factory=dict)
    answers: Ints | None = None  # a classifier's, for each test sample
    accuracy: float | None = None
    agreement: float | None = None  # with the imported model's answers
    output_error: float | None = None  # in percent of that model's outputs, if they are no classes
    latencies: tuple[float, float] | None = None  # seconds a sample: that model's, and this one's
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
