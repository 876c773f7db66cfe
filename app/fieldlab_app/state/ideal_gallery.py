"""A model's ideal pictures, drawn a few at a time, those that can be seen first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import CORES
from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.figures.looking import as_tiles
from fieldlab.figures.mosaic import Pixels
from fieldlab.graphs.looking.ascent import FLAT_IN_BATCH, PICTURES_IN_BATCH
from fieldlab.graphs.looking.ideal import ideal, keep_ideal, kept_pictures
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab.runs.ideal_record import IdealPictures
from fieldlab_app.state.background_value import BackgroundValue

FilterAddress = tuple[str, int]  # a layer's name, and a filter counted from 0
BLANK = 128  # the grey from which every picture forms


@dataclass(frozen=True, eq=False)
class Wave:
    """A wave holds some pictures of one layer as they form, or the reason why none can."""

    layer: str
    pictures: IdealPictures | None = None
    failure: str = ""


class IdealGallery:
    """The gallery draws the pictures that are wished for. The run keeps each finished one."""

    def __init__(self, subject: Callable[[], object]) -> None:
        self.wave: BackgroundValue[Wave] = BackgroundValue(_draw, subject, leisurely=True)
        self.is_stopped = False
        self.revision = 0  # it rises whenever a picture changes
        self._adopt(None)

    def _adopt(self, model: InspectedModel | None) -> None:
        self.wave.forget()
        self.failures: dict[str, str] = {}  # by layer
        self._model = model
        self._latest: Wave | None = None
        self._asked: set[FilterAddress] = set()
        self._sheet: tuple[str, Pixels] | None = None

    def finished(self, layer: str) -> set[int]:
        kept = self._kept(layer)
        return set(kept.filters.tolist()) if kept else set()

    def begun(self, layer: str) -> set[int]:
        """Return the filters whose pictures are finished or forming."""
        forming = self._forming(layer)
        return self.finished(layer).union(forming.filters.tolist() if forming else ())

    def _forming(self, layer: str) -> IdealPictures | None:
        return self._latest.pictures if self._latest and self._latest.layer == layer else None

    def tile(self, layer: str, unit: int) -> Pixels | None:
        """Return a filter's picture as far as it has formed, or None if it is not begun."""
        for pictures in filter(None, (self._kept(layer), self._forming(layer))):
            for place in np.flatnonzero(pictures.filters == unit):
                return np.asarray(_tiles(pictures.pixels[place : place + 1])[0])
        return None

    def sheet(self, layer: str, units: int) -> Pixels:
        """Return a tile for each of a layer's filters. They are filled in place as they form."""
        if not (self._sheet and self._sheet[0] == layer):
            self._sheet = layer, np.full((units, 1, 1, 3), BLANK, np.uint8)
            self._paste(self._forming(layer))
            self._paste(self._kept(layer))
        return self._sheet[1]

    def follow(
        self,
        model: InspectedModel | None,
        seen: Sequence[FilterAddress],
        unseen: Sequence[FilterAddress],
        is_pool_busy: bool,
    ) -> None:
        """Take what has formed, and ask for the next wave: of the `seen`, or else the `unseen`."""
        if model is not self._model:
            self._adopt(model)
        is_free = self.wave.settled  # read before the value, so that the last one is not missed
        self._take(self.wave.value)
        urgent = self.missing(seen)
        if self.is_stopped or not (seen or unseen):
            self.wave.pause()
        elif model and (is_free or (urgent and self._asked.isdisjoint(urgent))):
            self._ask(model, urgent or self.missing(unseen), is_pool_busy)

    def missing(self, wishes: Sequence[FilterAddress]) -> list[FilterAddress]:
        """Return those of the wishes that can be drawn, and are not yet."""
        layers = {layer for layer, _ in wishes} - self.failures.keys()
        done = {layer: self.finished(layer) for layer in layers}
        return [
            (layer, unit) for layer, unit in wishes if layer in done and unit not in done[layer]
        ]

    def _ask(self, model: InspectedModel, wishes: list[FilterAddress], is_pool_busy: bool) -> None:
        if not wishes:
            return
        layer = wishes[0][0]
        graph = model.graph
        batch = FLAT_IN_BATCH if graph.input.layout == "flat" else PICTURES_IN_BATCH
        # One batch runs on its own thread. More would wait, at every step, in the pool's queue.
        most = (graph.fixed_batch or batch) if is_pool_busy else batch * max(2, CORES // 2)
        units = tuple(dict.fromkeys(unit for name, unit in wishes if name == layer))[:most]
        self._asked = {(layer, unit) for unit in units}
        self.wave.want(model, layer, units, interrupt=True)

    def _take(self, wave: Wave | None) -> None:
        if wave is None or wave is self._latest:
            return
        self._latest = wave
        self.revision += 1
        if wave.failure:
            self.failures[wave.layer] = wave.failure
        self._paste(wave.pictures)

    def _kept(self, layer: str) -> IdealPictures | None:
        return kept_pictures(self._model, layer) if self._model else None

    def _paste(self, pictures: IdealPictures | None) -> None:
        if not (pictures and self._sheet and self._sheet[0] == pictures.layer):
            return
        tiles = _tiles(pictures.pixels)
        sheet = self._sheet[1]
        if sheet.shape[1:] != tiles.shape[1:]:  # only the first picture tells the canvas's size
            sheet = np.full((len(sheet), *tiles.shape[1:]), BLANK, np.uint8)
            self._sheet = pictures.layer, sheet
        sheet[pictures.filters] = tiles


def _tiles(pixels: Array) -> Pixels:
    is_rgb = pixels.shape[1] > 1 and pixels.shape[3] == 3
    return pixels if is_rgb else as_tiles(pixels)


def _draw(model: InspectedModel, layer: str, units: tuple[int, ...]) -> Iterator[Wave]:
    try:
        for pictures in ideal(model, layer, units):
            if pictures.finished:
                # The pictures follow from the weights, so keeping them is no edit. A new run would
                # count as unsaved, and would have all of its previews made again.
                object.__setattr__(model.run, "ideal", keep_ideal(model.run, pictures).ideal)
            yield Wave(layer, pictures)
    except FieldlabError as error:
        yield Wave(layer, failure=str(error))
