"""What each kind of run does in its own way. A new kind of run is one more `Method`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Settings

if TYPE_CHECKING:  # the command line reads the settings, and must not wait for these
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage


class Method:
    """Its methods import the kernels only when they train, so looking at a run never waits."""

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
        """The stage after each of the iterations that it plans. The last one has scores."""
        from fieldlab.runs.scoring import measured

        if stage.planned:
            raise FieldlabError("Only a network that was trained here can be retrained.")
        yield measured(stage, data)

    def can_score(self, stage: "Stage") -> bool:
        """For a stage that was stopped part-way."""
        return True

    def judged(self, run: "AnyRun", data: "Dataset") -> "Dataset":
        """The data, with the answers that the run's outputs are compared with."""
        return data

    def input_shape(self) -> tuple[int, ...] | None:
        """Of a run that has no data to tell it."""
        return None

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        """Headline figures beyond those that every run has."""
        return {}

    def facts(self) -> dict[str, Any]:
        """Settings that a lesson may quote."""
        return {}

    def explains_little(self, run: "AnyRun") -> bool:
        """Whether to suggest more faithful settings."""
        return False

    def remarks(self, run: "AnyRun") -> list[str]:
        """What a user should know of an unusual result."""
        return []


@dataclass(frozen=True)
class MethodSettings(Settings):
    @property
    def method(self) -> Method:
        raise NotImplementedError
