"""A run's answers for new data: a preview, and saving them."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

import fieldlab
from fieldlab.applying import ENDINGS, Answers
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted
from fieldlab.data.source import NEW_DATA_OPTIONS, ReadOptions
from fieldlab.runs.run import AnyRun
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.reading import ReadingDialog, all_notes
from fieldlab_app.widgets.basics import button, label
from fieldlab_app.widgets.table import ReadOnlyTable

ROWS_SHOWN = 200
COLUMNS_SHOWN = 12


class ApplyDialog(ReadingDialog):
    """A dialog that previews a run's answers for new data, and saves them."""

    def __init__(self, parent: QWidget, run: AnyRun) -> None:
        self._run = run
        self._path: Path | None = None
        self.table = ReadOnlyTable("answers", "The answers")
        self.chosen = label("", "title", wrap=True)
        about = "New data is prepared exactly as the run's own was. Columns are matched by name."
        choosers = [
            button("choose_file", "Choose a file…", "A table, arrays or a zip.", self._ask),
            button("choose_folder", "Choose a folder…", "Of pictures.", lambda: self._ask(True)),
        ]
        super().__init__(
            parent,
            "Apply to new data",
            ReadOptions(),
            self._read,
            self.table,
            [label(about, "muted", wrap=True), *choosers, self.chosen],
            lambda _: None,
            NEW_DATA_OPTIONS,
        )
        self.use.setText("Save answers…")
        self.form.offer_only(())
        self.refresh()
        self._ask()

    def _ask(self, folder: bool = False) -> None:
        files.ask_to_open(self, "New data", self._choose, folder)

    def _choose(self, path: Path) -> None:
        self._path = path
        self.chosen.setText(path.name)
        self.form.show_settings(ReadOptions())

    def _read(self, path: Path | None, options: ReadOptions) -> Answers | None:
        return fieldlab.apply(self._run, path, options) if path else None

    def inputs(self) -> tuple[Path | None, ReadOptions]:
        return self._path, self.form.settings

    def present(self, answers: Answers | None) -> None:
        self.notes.setPlainText(all_notes(answers.notes, answers.skipped) if answers else "")
        if answers is None:
            self.table.show_lines([])
            self.offer_remedies()
            if self._path is None:
                self.summary.say("Choose the new data")
            return
        self.form.offer_only(["invert"] if "--invert" in " ".join(answers.notes) else [])
        summary = counted(len(answers.samples), "sample")
        if answers.skipped:
            summary += f" · {len(answers.skipped):,} left out"
        if answers.accuracy is not None:
            summary += f" · {answers.accuracy:.1%} of those with labels right"
        if answers.errors is not None:
            summary += f" · mean error {answers.errors.mean():.3g}"
        self.summary.say(summary)
        columns = answers.columns()
        names = sorted(columns, key=lambda name: name not in ("sample", "class", "error"))
        shown = {name: columns[name][:ROWS_SHOWN].tolist() for name in names[:COLUMNS_SHOWN]}
        rows = zip(*shown.values(), strict=True)
        self.table.show_lines([dict(zip(shown, row, strict=True)) for row in rows])

    def accept(self) -> None:
        files.ask_to_save(self, "answers.csv", ENDINGS, self._save)

    def _save(self, path: Path) -> None:
        assert self.reader.value
        try:
            self.reader.value.save(path)
        except FieldlabError as error:
            self.question.setText(str(error))
            self.asking.show()
        else:
            super().accept()
