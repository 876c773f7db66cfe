"""What a run keeps of an ONNX model: the graph itself, and what was measured of it."""

from dataclasses import dataclass, field
from typing import Literal

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Array, Ints
from fieldlab.data.preparation import NamedArray

# "classes" is each sample's class itself, as an ArgMax gives it. "scores" are logits that the
# model itself picks a class by; other "logits" may also be a regression's values.
OutputKind = Literal["classes", "probabilities", "scores", "logits", "values"]
# "responses" are scores at many places, of which few are strong: a detector's, or a mask.
Purpose = Literal["classes", "responses", "picture", "embedding", "values"]
OutputMeasure = Literal[
    "accuracy", "same answers", "same responses", "PSNR", "cosine", "output error", "own score"
]


@dataclass(frozen=True)
class Signature:
    """A signature says how a model is fed and what it answers. Merges keep the imported one."""

    arrays: tuple[NamedArray, ...] = ()  # the inputs that a sample fills, if there are several
    constants: dict[str, tuple[float, ...]] = field(default_factory=dict)  # for the other inputs
    own_values: bool = False  # whether it gets the data's own numbers, such as 0…255, and not 0…1
    in_order: bool = False  # whether a row's values lie as the model takes them, even a picture's
    output: str = ""  # the name of the main output, once that is decided
    kind: OutputKind = "values"


@dataclass(frozen=True)
class Criterion:
    """A criterion says what one output is for, and so how it is judged.

    With a `background`, a strong response is a place where another class wins. Without one, it is
    a score above the `threshold`.
    """

    output: str
    purpose: Purpose
    axis: int | None = None  # of a sample: that of the classes, or of the `channels`
    channels: tuple[int, ...] = ()  # that hold scores, where others hold boxes
    background: int | None = None
    threshold: float = 0.5
    peak: float = 1.0  # the width of a picture's range
    scored_by: str = ""  # the output whose strong responses say which of these values matter


@dataclass(frozen=True)
class Judgement:
    """A judgement says how well one output has come through a merge."""

    output: str  # empty for a user's own score, which is of the whole model
    measure: OutputMeasure
    value: float
    loss: float = 0.0  # in the units of a goal's `within`
    standard_error: float = 0.0  # of the loss


@dataclass(frozen=True)
class GraphCut:
    """This records how the merge of an ONNX model was asked for."""

    rule: str
    tau: float | None = None  # for every group
    cuts: dict[str, Cut] = field(default_factory=dict)  # for groups that had their own
    within: float | None = None  # the loss that a search allowed
    dropped: dict[str, tuple[int, ...]] = field(default_factory=dict)  # filters picked by hand
    measure: str = "ngc"


@dataclass(frozen=True, eq=False)
class GraphStage:
    """This is an ONNX model as imported or after a merge, with figures on the test samples."""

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
    signature: Signature | None = None  # a run of format 2 has none
    criteria: tuple[Criterion, ...] = ()  # decided once, when the model first meets its data
    judgements: tuple[Judgement, ...] = ()  # against the imported model

    @property
    def is_merge(self) -> bool:
        return self.cut is not None

    @property
    def tau(self) -> float | None:
        """Return the τ that the stage's merge shared among its layers."""
        return self.cut.tau if self.cut else None
