"""How the papers' experiments are run."""

from dataclasses import dataclass

from fieldlab.core.settings import Settings, setting


@dataclass(frozen=True)
class ReproduceSettings(Settings):
    """These settings of `reproduce` are the flags of `fieldlab reproduce`."""

    scale: str = setting(
        "quick",
        "Scale",
        "Quick uses fewer images, smaller layers and two seeds. Full is the paper's.",
        choices={"quick": "Quick", "full": "Full"},
    )
    seeds: int | None = setting(
        None,
        "Seeds",
        "Trials for each figure. Unless set: the paper's, or 2 if quick.",
        low=1,
        high=100,
        unset="auto",
    )
    optimizer: str = setting(
        "fast",
        "Optimiser",
        "For the merging paper. Its own takes dozens of times as long.",
        choices={"fast": "Fast", "paper": "Paper"},
    )

    @property
    def full(self) -> bool:
        return self.scale == "full"

    @property
    def scale_in_words(self) -> str:
        return "full" if self.full else "quick (reduced)"
