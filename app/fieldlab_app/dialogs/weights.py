"""Opening a network that was trained elsewhere, and saying how it takes its data."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QWidget

import fieldlab
from fieldlab.core.errors import flag_name
from fieldlab.core.unused import given
from fieldlab.data.catalog import CATALOG
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.for_model import left_to_model
from fieldlab.figures import mosaic
from fieldlab.graphs.settings import FeedSettings
from fieldlab.importing import resnet18
from fieldlab.importing.models import import_again, kind_of
from fieldlab.importing.settings import ImportSettings
from fieldlab.runs.run import AnyRun
from fieldlab.runs.summary import remarks
from fieldlab_app.dialogs import files
from fieldlab_app.dialogs.reading import ReadingDialog
from fieldlab_app.state.data_cache import DataChoice
from fieldlab_app.state.layer import draw
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import box, button, label, row
from fieldlab_app.widgets.form import Form, combo, with_labels
from fieldlab_app.widgets.tiles import TileView

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
IMAGENET_CROP = 224 / 256
THE_MODELS = ("crop", "fit")  # how it takes pictures, whichever they are
USUAL_OPTIONS = ("shape", "fit", "crop", "scale", "samples", "label")


class WeightsDialog(ReadingDialog):
    """A dialog that imports a network from a file, or gives an ONNX model's run its data.

    `source` is that file or run, and `own` is the data that the user has open.
    """

    def __init__(
        self,
        parent: QWidget,
        source: Path | AnyRun,
        own: DataChoice,
        use_own: bool,
        then: Callable[[AnyRun], object],
    ) -> None:
        self._source = source
        self._own = own
        is_model = not isinstance(source, Path) or kind_of(source) == "onnx"
        self._is_model = is_model
        fields = [n for n in ImportSettings.specs() if is_model == (n in FeedSettings.specs())]
        settings = ImportSettings()
        options = ReadOptions()
        if not isinstance(source, Path):
            settings = ImportSettings(**vars(source.settings))
            if source.data:
                options = ReadOptions(**{n: getattr(source.data.options, n) for n in THE_MODELS})
        self.grid = TileView("The first layer's filters will appear here.")
        names = {"": "No data"} | {name: entry.label for name, entry in CATALOG.items()}
        names.setdefault(own.location, Path(own.location).name)
        tip = "With data, a merge is refitted and measured. A few hundred samples will do."
        fields_of_data = list(dict.fromkeys([*USUAL_OPTIONS, *ReadOptions.specs()]))
        self.options = Form(options, fields_of_data, prefix="import_")
        self.data = combo("import_data", "Data", tip, names, self._choose)
        self.data.setCurrentIndex(self.data.findData(own.location) if use_own else 0)
        choosers = [
            self._chooser("browse", "A file…", "file-outline", self._add),
            self._chooser("browse_folder", "A folder…", "folder-open-outline", self._add),
        ]
        super().__init__(
            parent,
            f"Network: {Path(source if isinstance(source, Path) else settings.file).name}",
            settings,
            self._read,
            self.grid,
            [box(row(label("Data"), (self.data, 1))), box(row(*choosers)), self.options],
            then,
            list(dict.fromkeys([*fields, "classes"])),
        )
        tip = "Fill in the mean, the deviation and the crop of most ImageNet models."
        usual = button("imagenet", "As for ImageNet", tip, self._as_for_imagenet)
        names_file = self._chooser(
            "browse_classes", "A file of class names…", "", lambda p: self._fill(classes=str(p))
        )
        for extra in (usual, names_file)[not is_model :]:
            self.form_column.insertWidget(self.form_column.count() - 1, extra)
        self.options.edited.connect(self.refresh)
        self._offer()
        self.refresh()

    def _chooser(self, name: str, text: str, symbol: str, then: Callable[[Path], None]) -> QWidget:
        def ask() -> None:
            files.ask_to_open(self, text.rstrip("…"), then, folder="folder" in name)

        return button(name, text, text, ask, symbol=symbol)

    def _fill(self, **values: object) -> None:
        self.form.show_settings(replace(self.form.settings, **values))

    def _as_for_imagenet(self) -> None:
        self._fill(**IMAGENET)
        self.options.show_settings(replace(self.options.settings, crop=IMAGENET_CROP))

    def _choose(self, location: str) -> None:
        is_own = location == self._own.location
        options = left_to_model(self._own.options) if is_own else ReadOptions()
        kept = {n: value for n, value in given(self.options.settings).items() if n in THE_MODELS}
        file = self._source if isinstance(self._source, Path) else self._source.settings.file
        usual = given(resnet18.usual_options(file, location or None))
        self.options.show_settings(replace(options, **(usual | kept)))

    def _offer(self) -> None:
        """Show the usual options, and any other that a failure names."""
        message = str(self.reader.error)
        named = [name for name in self.options.fields if flag_name(name) in message]
        without_data = ["shape"] if self._is_model else []
        usual = USUAL_OPTIONS if self.data.currentData() else without_data
        self.options.offer_only([*usual, *named])

    def _add(self, path: Path) -> None:
        self.data.addItem(path.name, str(path))
        self.data.setCurrentIndex(self.data.count() - 1)

    def _read(self, location: str, options: ReadOptions, settings: ImportSettings) -> AnyRun:
        if isinstance(self._source, Path):
            return fieldlab.import_weights(self._source, location or None, settings, options)
        return import_again(self._source, location or None, settings, options)

    def inputs(self) -> tuple[str, ReadOptions, ImportSettings]:
        location = self.data.currentData()
        options = self.options.settings
        if not location:  # the other options wait for the data
            options = ReadOptions(shape=options.shape)
        return location, options, self.form.settings

    def present(self, run: AnyRun | None) -> None:
        self._offer()
        self.notes.setPlainText("\n".join(map(with_labels, remarks(run))) if run else "")
        if run is None:
            self.grid.set_tiles(None)
        elif run.graphs:
            self._present_model(run)
        else:
            network = run.network
            self.grid.set_tiles(draw(network, 0, False, run.shape, theme.colour_map).tiles)
            sizes = "-".join(map(str, (network.inputs, *(units for _, units, _ in network.shapes))))
            known = run.method.knows_activations and network.decoder
            units = f" · {', '.join(network.activation_names)}" if known else ""
            self.summary.say(sizes + units)

    def _present_model(self, run: AnyRun) -> None:
        from fieldlab.graphs.importing import graph_of
        from fieldlab.graphs.looking.pictures import kernel_pictures

        stage = run.graphs[0]
        layers = graph_of(stage).structure.layers
        tiles = None
        if layers:
            tiles = mosaic.filter_tiles(
                *kernel_pictures(graph_of(stage), 0, run.data), theme.colour_map
            )
        self.grid.set_tiles(tiles)
        accuracy = "" if stage.accuracy is None else f" · accuracy {stage.accuracy:.1%}"
        self.summary.say(f"{len(layers)} layers, {len(stage.sizes)} can shrink{accuracy}")
