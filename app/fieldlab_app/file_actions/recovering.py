"""Offering back the runs that were autosaved before a crash."""

from dataclasses import dataclass

from fieldlab.core.errors import explain
from fieldlab.core.text import counted
from fieldlab.methods import open_run
from fieldlab_app.file_actions.base import FileTask
from fieldlab_app.state import recovery
from fieldlab_app.state.session import workspace_for
from fieldlab_app.widgets.notice import Notice


@dataclass
class Recovering(FileTask):
    """The banner that offers autosaved runs back, or says that autosave has failed."""

    def __post_init__(self) -> None:
        self.banner = Notice(persistent=True)  # of its own, so that it hides no other message
        self._autosave_failed = False

    def poll(self) -> None:
        writer = self.session.autosave.writer
        failure = writer.error
        if failure and not self._autosave_failed:
            self.banner.say(f"Autosave is not working. {explain(failure)}")
        if writer.settled:
            self._autosave_failed = failure is not None

    def offer(self) -> None:
        if not (found := recovery.abandoned()):
            self.banner.say("")
            return

        def discard() -> None:
            for path in found:
                path.unlink(missing_ok=True)
            self.offer()

        def recover() -> None:
            for path in found:
                with self.explained():
                    run = open_run(path)
                    self.session.current = workspace_for(run)
                    self.session.state(self.session.current).open(run)
                    self.session.autosave.adopt(path, self.session.unsaved)
            self.offer()

        earlier = " Undo will reach the earlier ones." if len(found) > 1 else ""
        self.banner.say(
            f"Fieldlab did not close properly, and has kept {counted(len(found), 'unsaved run')}."
            + earlier,
            {"Recover": recover, "Discard": discard},
        )
