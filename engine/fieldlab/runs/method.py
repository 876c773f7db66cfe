"""What each kind of run does in its own way. A new kind of run is one more `Method`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from fieldlab.core.settings import Settings

if TYPE_CHECKING:  # the command line reads the settings, and must not wait for these
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.stage import Stage

RunT = TypeVar("RunT")  # a run knows its method, so this file does not know `Run`


class Method(Generic[RunT]):
    """A method knows how its kind of run retrains and sums itself up.

    The settings build it from plain values, so it never imports them. It imports the kernels only
    when it trains, so looking at a run never waits for a compiler.
    """

    name: ClassVar[str]  # in the run file
    command: ClassVar[str]  # that makes such a run
    title = ""  # for people
    nonnegative = False  # whether a refit must keep the weights from going negative
    is_literal = False  # whether it takes the paper's own steps, and not our faster ones
    knows_activations = True
    retraining = 0  # iterations after a merge, unless the user says; 0 if it cannot retrain
    can_carry_on = False  # whether it can train further, and be rivalled from scratch
    dead_remedy = "Merging removes them at no cost."
    file = ""  # that it was imported from

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        """Yield the stage after each of the iterations that it plans. The last one has scores."""
        raise NotImplementedError

    def can_score(self, stage: "Stage") -> bool:
        """Return whether a stage that was stopped part-way can be given scores."""
        return True

    def judged(self, run: RunT, data: "Dataset") -> "Dataset":
        """Return the data with the answers that the run's outputs are compared with."""
        return data

    def input_shape(self) -> tuple[int, ...] | None:
        """Return the shape of a sample, for a run that has no data to tell it."""
        return None

    def figures(self, run: RunT) -> dict[str, Any]:
        """Return the headline figures beyond those that every run has."""
        return {}

    def facts(self) -> dict[str, Any]:
        """Return the settings that a lesson may quote."""
        return {}

    def explains_little(self, run: RunT) -> bool:
        """Return whether to suggest more faithful settings."""
        return False

    def remarks(self, run: RunT) -> list[str]:
        """Return what a user should know of an unusual result."""
        return []


@dataclass(frozen=True)
class MethodSettings(Settings):
    @property
    def method(self) -> Method[Any]:
        raise NotImplementedError
