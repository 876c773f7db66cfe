"""The sparse autoencoders: their penalties, their table and their settings.

A new row in `MODELS` appears in the window, the command line and the estimators.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fieldlab.autoencoders.method import Autoencoder
from fieldlab.core.settings import MOST_ITERATIONS, seed_setting, setting
from fieldlab.nn.loss import Loss, Penalty, TrainingRecipe
from fieldlab.nn.penalties import negative_weights, weight_decay
from fieldlab.runs.method import MethodSettings

PAPER_DECAY = 3e-3
MOST_UNITS = 10_000


@dataclass(frozen=True)
class Model:
    """A model is one kind of sparse autoencoder, defined by its penalty on the weights."""

    label: str
    penalty: Callable[["SparseSettings"], Penalty]
    nonnegative: bool = False
    drops_out: bool = False


MODELS = {
    "sae": Model("SAE", lambda s: weight_decay(s.alpha)),
    "ncae": Model("NCAE", lambda s: negative_weights(0, s.negative_l2), nonnegative=True),
    "l1l2-ncae": Model(
        "L1/L2-NCAE", lambda s: negative_weights(s.negative_l1, s.negative_l2), nonnegative=True
    ),
    "dropout": Model("DpAE", lambda s: weight_decay(s.alpha), drops_out=True),
}
SIGNED_MODELS = tuple(name for name, model in MODELS.items() if not model.nonnegative)
# These may change while a network trains.
LIVE_SETTINGS = ("sparsity_target", "sparsity_weight", "decay", "negative_l2", "negative_l1")
FAST_ITERATIONS = 40
PAPER_ITERATIONS = 200


@dataclass(frozen=True)
class SparseSettings(MethodSettings):
    """These settings describe everything about a sparse autoencoder but its size."""

    model: str = setting(
        "sae",
        "Model",
        "SAE, the sparse autoencoder, keeps all weights small. NCAE and L1/L2-NCAE, the "
        "nonnegativity-constrained ones, push negative weights towards zero, so that filters "
        "become parts. DpAE is an SAE with dropout: some units are silenced at random.",
        choices={name: model.label for name, model in MODELS.items()},
    )
    iterations: int | None = setting(
        None,
        "Iterations",
        f"L-BFGS iterations, the paper's epochs. Unless set: {FAST_ITERATIONS} with the fast "
        f"optimiser, {PAPER_ITERATIONS} with the paper's. A classifier takes fewer on a table with "
        "more columns than rows.",
        high=MOST_ITERATIONS,
        unset="auto",
    )
    optimizer: str = setting(
        "fast",
        "Optimiser",
        "Both minimise the same objective. Fast centres the coordinates and starts on a subset of "
        "the images; Paper is plain L-BFGS on all of them.",
        choices={"fast": "Fast", "paper": "Paper"},
    )
    seed: int = seed_setting()
    sparsity_target: float = setting(
        0.05,
        "Activity p",
        "How active each unit should be, on average over the images (p).",
        low=0.001,
        high=0.999,
        advanced=True,
    )
    sparsity_weight: float = setting(
        3.0, "Sparsity β", "How hard units are held to that activity (β).", high=1000, advanced=True
    )
    decay: float | None = setting(
        None,
        "Decay α",
        f"How hard all weights are pulled towards zero (α). Unless set: the paper's {PAPER_DECAY}, "
        "or less for data that varies so little that every filter would die, and for a classifier "
        "on a small table.",
        kind=float,
        unset=f"auto: {PAPER_DECAY}",
        high=100,
        advanced=True,
        only_with=("model", SIGNED_MODELS),
    )
    negative_l2: float = setting(
        3e-3,
        "Negative α₂",
        "The penalty on the squares of negative weights (α₂).",
        high=100,
        advanced=True,
        only_with=("model", ("ncae", "l1l2-ncae")),
    )
    negative_l1: float = setting(
        1e-4,
        "Negative α₁",
        "The penalty on the sizes of negative weights (α₁).",
        high=100,
        advanced=True,
        only_with=("model", ("l1l2-ncae",)),
    )
    dropout: float = setting(
        0.2,
        "Dropout",
        "The share of hidden units silenced at random while training.",
        high=0.95,
        advanced=True,
        only_with=("model", ("dropout",)),
    )
    history: int = setting(
        10,
        "History",
        "How many past steps L-BFGS remembers. The paper's minFunc keeps 100.",
        low=1,
        high=1000,
        advanced=True,
    )

    @property
    def method(self) -> Autoencoder:
        title = MODELS[self.model].label
        return Autoencoder(title, self.recipe, self.retraining_iterations, self._facts)

    @property
    def recipe(self) -> TrainingRecipe:
        return TrainingRecipe(self.loss, self.fast, self.nonnegative, self.history, self.seed)

    @property
    def _facts(self) -> dict[str, Any]:
        return {"model": self.model, "sparsity_target": self.sparsity_target, "decay": self.alpha}

    @property
    def fast(self) -> bool:
        return self.optimizer == "fast"

    @property
    def alpha(self) -> float:
        return PAPER_DECAY if self.decay is None else self.decay

    @property
    def nonnegative(self) -> bool:
        return MODELS[self.model].nonnegative

    @property
    def retraining_iterations(self) -> int:
        return FAST_ITERATIONS // 2 if self.fast else PAPER_ITERATIONS

    @property
    def planned_iterations(self) -> int:
        if self.iterations is not None:
            return self.iterations
        return FAST_ITERATIONS if self.fast else PAPER_ITERATIONS

    @property
    def loss(self) -> Loss:
        model = MODELS[self.model]
        dropout = self.dropout if model.drops_out else 0.0
        return Loss(
            "squared", model.penalty(self), self.sparsity_target, self.sparsity_weight, dropout
        )


@dataclass(frozen=True)
class TrainSettings(SparseSettings):
    """These settings of `train` are the flags of `fieldlab train`, with underscores."""

    hidden: int = setting(
        200, "Filters", "How many hidden units, each with one filter (n′).", low=1, high=MOST_UNITS
    )


# On whitened 8×8 patches of photographs, these give the textbook's edge detectors.
EDGE_DETECTORS = TrainSettings(hidden=64, decay=1e-4, sparsity_target=0.01, iterations=400)
