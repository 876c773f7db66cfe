"""The settings of growth, and its two presets."""

from dataclasses import dataclass

from fieldlab.core.settings import MOST_ITERATIONS, seed_setting, setting
from fieldlab.growth.method import Growing
from fieldlab.runs.method import MethodSettings

# The leave-one-out takes time as the cube of this.
MOST_NODES = 4000


@dataclass(frozen=True)
class GrowSettings(MethodSettings):
    """These settings of `grow` are the flags of `fieldlab grow`, with underscores.

    The defaults are the paper's, but for a quicker search, and centring where it is needed.
    """

    threshold: float = setting(
        0.65,
        "Threshold",
        "A layer stops growing when its most redundant nodes correlate with the rest above this "
        "(TH).",
        high=1,
    )
    search: str = setting(
        "scout",
        "Search",
        "Step tries every size in turn, as in the paper. Scout aims at the same crossing, and "
        "stops within about a step of it. Bracket trains both sides of it; it uses the sizes tried "
        "for earlier thresholds too, which can move its result by a step.",
        choices={"scout": "Scout", "bracket": "Bracket", "step": "Step"},
    )
    epochs: int = setting(
        300, "RBM epochs", "Passes over the images for each RBM.", low=1, high=MOST_ITERATIONS
    )
    first_layer: int = setting(
        1000,
        "First layer",
        "The first layer's nodes; its limit, if it grows.",
        low=1,
        high=MOST_NODES,
    )
    grow_first: bool = setting(
        False, "Grow layer 1", "Let the first layer grow as well, which the paper leaves for later."
    )
    starts: tuple[int, ...] = setting(
        (200, 50),
        "Start sizes",
        "One number for each layer that grows above the first: the nodes it starts with (n2, n3).",
        low=1,
        high=MOST_NODES,
    )
    seed: int = seed_setting()
    step: int = setting(
        25, "Step", "Nodes added at a time (nInc).", low=1, high=MOST_NODES, advanced=True
    )
    code: int = setting(
        30, "Code", "The linear units at the top.", low=1, high=MOST_NODES, advanced=True
    )
    finetune_epochs: int = setting(
        20,
        "Fine-tuning",
        "Epochs of backpropagation through the unrolled network.",
        high=MOST_ITERATIONS,
        advanced=True,
    )
    rate: float = setting(
        0.1,
        "RBM rate",
        "The binary RBMs' learning rate (ε). The linear one takes a hundredth of it.",
        low=1e-6,
        high=100,
        advanced=True,
    )
    weight_cost: float = setting(
        2e-4, "Weight cost", "The RBMs' weight decay.", high=1, advanced=True
    )
    batch: int = setting(
        100, "Batch", "Images in each RBM update.", low=1, high=100_000, advanced=True
    )
    centring: str = setting(
        "auto",
        "Centring",
        "Let each RBM learn from its inputs less their mean. Without this, bright or large images "
        "kill most units. Auto turns it on for such data; the paper has it off.",
        choices={"auto": "Auto", "on": "On", "off": "Off"},
        advanced=True,
    )

    @property
    def method(self) -> Growing:
        return Growing(self.finetune_epochs, self.seed)


@dataclass(frozen=True)
class Preset:
    label: str
    settings: GrowSettings


PRESETS = {
    "classroom": Preset(
        "Classroom",
        GrowSettings(
            search="step",
            epochs=60,
            first_layer=400,
            starts=(80, 20),
            step=20,
            code=20,
            finetune_epochs=15,
        ),
    ),
    "paper": Preset("Paper", GrowSettings()),
}
