"""The settings of merging and of Algorithm 2."""

from dataclasses import dataclass

from fieldlab.clustering.similarity import MEASURES
from fieldlab.core.settings import MOST_ITERATIONS, Settings, setting


@dataclass(frozen=True)
class Budget(Settings):
    """A budget is the window's form of `fieldlab merge --within` and `--flops`."""

    goal: str = setting(
        "within",
        "Goal",
        "The smallest network within a loss, or the best one for a share of the multiply-adds.",
        choices={"within": "Within a loss", "flops": "Share of work"},
    )
    within: float = setting(
        5.0,
        "Within %",
        "How much the error may rise; for a classifier, the points of accuracy that may be lost.",
        high=1000,
        only_with=("goal", ("within",)),
    )
    flops: float = setting(
        0.7,
        "Share",
        "Of the multiply-adds, at most.",
        low=0.001,
        high=1,
        only_with=("goal", ("flops",)),
    )

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """Return the `flops` and `within` of `merge_to`."""
        return (None, self.within) if self.goal == "within" else (self.flops, None)


@dataclass(frozen=True)
class MergeSettings(Settings):
    """These settings say how filters are merged, and how the network is then retrained."""

    measure: str = setting(
        "ngc",
        "Similarity",
        "What τ is compared with. NGC, the paper's normalised greyscale correlation, says how "
        "alike two filters are; Cosine leaves their means in; Activations correlates two units' "
        "answers to the images.",
        choices={name: measure.label for name, measure in MEASURES.items()},
    )
    outgoing: str = setting(
        "refit",
        "Outgoing",
        "The weights that leave a merged unit. Refit changes the next layer least; Sum and Mean "
        "combine the members' weights.",
        choices={"refit": "Refit", "sum": "Sum", "mean": "Mean"},
    )
    iterations: int | None = setting(
        None,
        "Retraining",
        "Iterations after a merge (max_iter); 0 for none. Unless set: 20 with the fast optimiser, "
        "200 with the paper's (150 after Algorithm 2), and a fine-tuned network's own length.",
        high=MOST_ITERATIONS,
        unset="auto",
    )
    ridge: float = setting(
        1e-3,
        "Ridge",
        "How firmly the refit is tied to the summed weights, relative to the units' variance.",
        low=1e-6,
        high=100,
        advanced=True,
        only_with=("outgoing", ("refit",)),
    )
    scan_start: float = setting(
        0.1, "Auto from τ", "Algorithm 2's first τ.", low=-1, high=1, advanced=True
    )
    scan_step: float = setting(
        0.05, "Auto step Δτ", "How far Algorithm 2 raises τ.", low=0.005, high=1, advanced=True
    )
    scan_iterations: int | None = setting(
        None,
        "Auto retrain",
        "Iterations at each τ of Algorithm 2 (scan_iter). Unless set: 10 with the fast optimiser, "
        "50 with the paper's.",
        high=MOST_ITERATIONS,
        unset="auto",
        advanced=True,
    )
    scan_tolerance: float = setting(
        0.01,
        "Auto gain",
        "Algorithm 2 stops when a step lowers the error by less than this share.",
        high=1,
        advanced=True,
    )
    objective: str = setting(
        "members",
        "Retrain as",
        "Members: a merged unit pays the penalties that its members paid, so that retraining "
        "keeps what the preview showed. Paper: it pays as one unit, as Algorithm 1 is printed.",
        choices={"members": "Members", "paper": "Paper"},
    )
    rule: str = setting(
        "auto",
        "Survivors",
        "For an ONNX model. Centroids are the paper's. Chosen keeps the filters that the others "
        "explain worst, loses less, and is the default where there is data.",
        choices={"auto": "Best", "chosen": "Chosen", "centroids": "Centroids"},
    )


AS_PRINTED = MergeSettings(objective="paper")
