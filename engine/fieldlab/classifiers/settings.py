"""The settings of the deep classifier."""

from dataclasses import dataclass

from fieldlab.autoencoders.settings import (
    MODELS,
    MOST_UNITS,
    SIGNED_MODELS,
    SparseSettings,
    TrainSettings,
)
from fieldlab.classifiers.method import Classifier, Guessing
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import MOST_ITERATIONS, setting
from fieldlab.nn.loss import Loss, TrainingRecipe
from fieldlab.nn.penalties import both, weight_decay

FAST_FINETUNING = 60
PAPER_FINETUNING = 400
PICTURE_DECAY = 3e-5


@dataclass(frozen=True)
class ClassifySettings(SparseSettings):
    """These settings of `classify` are the flags of `fieldlab classify`, with underscores.

    Other Parameters
    ----------------
    guessing : Guessing, optional
        The score of guessing the commonest class. `classify` fills it in from the data.
    """

    sparsity_target: float | None = setting(  # type: ignore[assignment]
        None,
        "Activity p",
        "How active each unit should be, on average over the samples (p). Unless set: "
        f"{SparseSettings.sparsity_target}, or 0.5 for a small table with the fast optimiser.",
        kind=float,
        low=0.001,
        high=0.999,
        unset="auto",
        advanced=True,
    )
    history: int | None = setting(  # type: ignore[assignment]
        None,
        "History",
        f"How many past steps L-BFGS remembers. Unless set: {SparseSettings.history}, or fewer for "
        "a table with more columns than rows. The paper's minFunc keeps 100.",
        low=1,
        high=1000,
        unset="auto",
        advanced=True,
    )
    layers: tuple[int, ...] = setting(
        (200, 20), "Layers", "The hidden units of each stacked layer.", low=1, high=MOST_UNITS
    )
    tau: tuple[float, ...] | None = setting(
        None,
        "Merge at τ",
        "Merge each layer at its own τ before the next is trained. One value serves every layer; "
        "1 leaves a layer whole.",
        kind=float,
        many=True,
        low=-1,
        high=1,
        unset="no merging",
    )
    keep: tuple[int, ...] | None = setting(
        None,
        "Merge to",
        "In place of τ: merge each layer down to this many filters.",
        many=True,
        low=1,
        high=MOST_UNITS,
        unset="no merging",
        advanced=True,
    )
    auto: bool = setting(False, "Choose τ", "Let Algorithm 2 choose each layer's τ.")
    finetune_iterations: int | None = setting(
        None,
        "Fine-tuning",
        "Iterations on the whole network, with the labels. Unless set: "
        f"{FAST_FINETUNING} with the fast optimiser (twice that for the nonnegative models), "
        f"{PAPER_FINETUNING} with the paper's. For a table, the fast optimiser takes the number "
        "that does best on training rows which it holds out.",
        high=MOST_ITERATIONS,
        unset="auto",
    )
    softmax_iterations: int = setting(
        100,
        "Softmax",
        "L-BFGS iterations on the softmax layer alone.",
        high=MOST_ITERATIONS,
        advanced=True,
    )
    deep_decay: float = setting(
        1e-4,
        "Deep decay α",
        "α for the layers above the first. Their inputs vary a tenth as much as pixels do, and the "
        "first layer's α would kill all their units.",
        high=100,
        advanced=True,
        only_with=("model", SIGNED_MODELS),
    )
    finetune_decay: float | None = setting(
        None,
        "Final decay",
        "Weight decay while training with the labels. The nonnegative models keep their own "
        f"penalty too. Unless set: {PICTURE_DECAY:.5f}. For a table, the fast optimiser takes less "
        "the more rows there are.",
        kind=float,
        unset="auto",
        high=100,
        advanced=True,
    )
    finetune_rate: float = setting(
        0.02,
        "Final rate",
        "The learning rate that fine-tuning starts with. It matters only to the fast optimiser "
        "with 5,000 samples or more, which it takes in small batches.",
        low=1e-6,
        high=1,
        advanced=True,
        only_with=("model", SIGNED_MODELS),
    )
    guessing: Guessing | None = None  # no flag: `classify` fills it in from the data

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values in (("tau", self.tau), ("keep", self.keep)):
            if values and len(values) not in (1, len(self.layers)):
                raise FieldlabError(
                    f"{name} has {len(values)} values for {len(self.layers)} layers: "
                    "give one for all, or one for each."
                )
        if sum(map(bool, (self.tau, self.keep, self.auto))) > 1:
            raise FieldlabError("Choose one way to merge: tau, keep or auto.")

    @property
    def method(self) -> Classifier:
        title = MODELS[self.model].label
        return Classifier(title, self.recipe, self.planned_finetuning, self._facts, self.guessing)

    @property
    def recipe(self) -> TrainingRecipe:
        """Return the recipe for training with the labels. `for_layer` has those for pretraining."""
        loss = self.supervised_loss
        return TrainingRecipe(
            loss, self.fast, self.nonnegative, self.steps_kept, self.seed, self.finetune_rate
        )

    def for_layer(self, index: int) -> TrainSettings:
        shared = {name: getattr(self, name) for name in SparseSettings.specs()}
        shared["sparsity_target"] = self.activity
        shared["history"] = self.steps_kept
        if index:
            shared["decay"] = self.deep_decay
        return TrainSettings(**shared, hidden=self.layers[index])

    def cut_for_layer(self, index: int) -> Cut | None:
        if self.keep:
            return Cut(keep=self.keep[index % len(self.keep)])
        tau = self.tau[index % len(self.tau)] if self.tau else 1.0
        return Cut(tau) if tau < 1 else None

    @property
    def activity(self) -> float:
        return self.sparsity_target or SparseSettings.sparsity_target

    @property
    def steps_kept(self) -> int:
        return self.history or SparseSettings.history

    @property
    def final_decay(self) -> float:
        return PICTURE_DECAY if self.finetune_decay is None else self.finetune_decay

    @property
    def planned_finetuning(self) -> int:
        if self.finetune_iterations is not None:
            return self.finetune_iterations
        if not self.fast:
            return PAPER_FINETUNING
        return 2 * FAST_FINETUNING if self.nonnegative else FAST_FINETUNING

    @property
    def supervised_loss(self) -> Loss:
        decay = weight_decay(self.final_decay)
        return Loss(
            "softmax", both(MODELS[self.model].penalty(self), decay) if self.nonnegative else decay
        )
