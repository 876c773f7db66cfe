"""The runs that Undo and Redo walk through, each with its own file and its own τ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fieldlab.clustering.dendrogram import Cut
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import saved_runs

MOST_UNDOS = 50


@dataclass(frozen=True)
class Cuts:
    """Where the user has cut the dendrograms of a run's layers."""

    tau: float | None = None  # for the layers that have no cut of their own
    own: Mapping[int, Cut] = field(default_factory=dict)  # by the layer's index
    after: object = None  # the merge that was on show when the user last moved a cut


@dataclass(eq=False)
class HistoryEntry:
    """One step of the history. A job that is under way replaces `run` with each snapshot."""

    run: AnyRun
    origin: AnyRun  # the run that this one was built on, whose data it shares
    path: Path | None = None  # where Save writes without asking
    cuts: Cuts = field(default_factory=Cuts)

    @property
    def is_saved(self) -> bool:
        return saved_runs.is_saved(self.run)


class History:
    """A list of entries, one of which is the present. Only `discard_others` can lose a run."""

    def __init__(self, first: HistoryEntry) -> None:
        self.present = first
        self.undos: list[HistoryEntry] = []  # the nearest is last, here and in `redos`
        self.redos: list[HistoryEntry] = []

    @property
    def entries(self) -> list[HistoryEntry]:
        """Return the present entry, then those of Redo, then those of Undo, the nearest first."""
        return [self.present, *reversed(self.redos), *reversed(self.undos)]

    @property
    def unsaved_runs(self) -> list[AnyRun]:
        """Return the runs that closing would lose."""
        return saved_runs.would_be_lost(entry.run for entry in self.entries)

    def add(self, entry: HistoryEntry) -> None:
        """Make an entry the present. Unsaved entries move from Redo to Undo, and none expires."""
        undone = [old for old in reversed(self.redos) if not old.is_saved]
        self.undos += [*undone, self.present]
        self.redos = []
        self.present = entry
        if len(self.undos) > MOST_UNDOS:
            unsaved = self.unsaved_runs
            recent = self.undos[-MOST_UNDOS:]
            # Of several entries with one run, the latest is enough.
            older = {old.run: old for old in self.undos[:-MOST_UNDOS] if old.run in unsaved}
            self.undos = [*older.values(), *recent]

    def undo(self) -> None:
        if self.undos:
            self.redos.append(self.present)
            self.present = self.undos.pop()

    def redo(self) -> None:
        if self.redos:
            self.undos.append(self.present)
            self.present = self.redos.pop()

    def discard_others(self) -> None:
        """Keep only the present entry. The user must have been asked about `unsaved_runs`."""
        self.undos = []
        self.redos = []

    def save(self, run: AnyRun, path: Path) -> None:
        """Write a run to a file, which becomes the file of that run's entries and of no others."""
        saved_runs.write(run, path)
        for entry in self.entries:
            if entry.run is run:
                entry.path = path
            elif entry.path and entry.path.resolve() == path.resolve():
                entry.path = None
