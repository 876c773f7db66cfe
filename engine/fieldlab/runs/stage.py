"""The record of one stretch of training."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Ints
from fieldlab.nn.network import Network
from fieldlab.runs.graph_record import GraphStage


class Cost(NamedTuple):
    parameters: int  # with BatchNorm folded; weights that two layers share count for each
    multiply_adds: int  # for one sample


@dataclass(frozen=True)
class HistoryPoint:
    """This records one iteration. A classifier's error is its share of mistakes."""

    iteration: int
    seconds: float  # since the stage began
    samples: int  # how many training samples the next three figures were measured on
    objective: float
    error: float
    sparsity: float  # Σ KL
    test_error: float | None  # on the data set's probe
    nearest_correlation: float | None = None  # of a one-layer autoencoder's filters, on average


@dataclass(frozen=True)
class Scores:
    """Scores describe a finished network, on all of the data."""

    objective: float | None  # None for a network trained elsewhere
    train_error: float
    test_error: float | None
    sparsity: float
    dead_units: int
    distance_correlation: float | None = None
    variance_explained: float | None = None  # an autoencoder's, on up to 1,000 test samples


@dataclass(frozen=True, eq=False)
class Merged:
    layer: int
    units: Ints  # the new unit that each old one became, or −1 if it was dropped
    cut: Cut | None = None  # None if the units were picked by hand
    tau: float | None = None


@dataclass(frozen=True, eq=False)
class Stage:
    kind: Literal["train", "merge", "change", "softmax", "finetune", "import"]
    network: Network
    planned: int = 0
    history: tuple[HistoryPoint, ...] = ()
    scores: Scores | None = None  # None until the stage has ended
    merged: tuple[Merged, ...] = ()
    merging: MergeSettings | None = None
    scanned: bool = False  # whether Algorithm 2 chose τ
    members: Ints | None = None  # for how many of the original units each one pays
    reverted: bool = False  # whether its retraining raised the error, and was taken back
    within: float | None = None  # the rise of the error that was allowed in choosing τ
    inherited: int = 0  # iterations that its starting network had in that scan
    layer: int | None = None  # the one layer of a stack that this stage trains
    changed_from: dict[str, float | None] | None = None  # settings as they were before this stage

    @property
    def iterations(self) -> int:
        return self.history[-1].iteration if self.history else 0

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds if self.history else 0.0

    @property
    def parameters(self) -> int:
        return self.network.parameters

    @property
    def multiply_adds(self) -> int:
        return self.network.multiply_adds

    @property
    def accuracy(self) -> float | None:
        """Return a finished classifier's share of right answers on the test samples."""
        error = self.scores.test_error if self.scores and self.network.classifies else None
        return None if error is None else 1 - error

    @property
    def is_merge(self) -> bool:
        return bool(self.merged)

    @property
    def tau(self) -> float | None:
        """Return the τ of the first layer that the stage merged."""
        return self.merged[0].tau if self.merged else None


# Either kind has `parameters`, `multiply_adds`, `accuracy`, `seconds`, `is_merge` and `tau`.
AnyStage = Stage | GraphStage
