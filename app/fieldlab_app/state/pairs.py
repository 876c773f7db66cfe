"""Two pinned networks, with the filters of one layer matched one to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

import fieldlab
from fieldlab.core.arrays import Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.figures import mosaic
from fieldlab.figures.filters import layer_tiles
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.pins import Pin

if TYPE_CHECKING:  # these load onnxruntime, which would slow the launch
    from fieldlab.graphs.looking.matching import FilterMatching
    from fieldlab.graphs.looking.model import InspectedModel

USUAL_THRESHOLD = 0.7  # the similarity above which the merging paper joins filters
PAIRS_IN_FIGURE = 24
DRAWN_AT_ONCE = 4
NO_PARTNER = -1

TilesByFilter = dict[int, mosaic.Pixels]
PairTiles = tuple[TilesByFilter, TilesByFilter]


@dataclass(frozen=True, eq=False)
class OpenedPins:
    """These are two pinned networks, opened to be looked at, and the layers that both have."""

    models: tuple["InspectedModel", "InspectedModel"]
    layers: dict[str, str | int]  # by its name in the first, what finds the layer in both


@dataclass(frozen=True, eq=False)
class Pairing:
    """A pairing lists a matching's pairs, and after them the filters that have no partner."""

    models: tuple["InspectedModel", "InspectedModel"]
    matching: "FilterMatching"
    filters: Ints  # entries × 2: the filter of each network, or NO_PARTNER
    # The ideal pictures so far. Only the thread that draws them uses this.
    drawn: PairTiles = field(default_factory=lambda: ({}, {}))

    @property
    def live(self) -> Ints:
        """Return the pairs in which both filters vary, the most alike first."""
        return np.flatnonzero(self.matching.similarities != 0)

    @property
    def in_figure(self) -> Ints:
        """Return a figure's worth of pairs, at even steps from the most alike to the least."""
        count = len(self.matching.similarities)
        return np.linspace(0, count - 1, min(count, PAIRS_IN_FIGURE)).round().astype(np.intp)

    @property
    def is_first_layer(self) -> bool:
        return self.matching.layers[0] == self.models[0].layers[0].name

    def shows_weights(self, side: int) -> bool:
        """Return whether a network's filters can be read as pictures from their weights."""
        model = self.models[side]
        return not model.run.graphs or self.matching.layers[side] == model.layers[0].name

    def weight_tiles(self, side: int, colour_map: str) -> TilesByFilter:
        from fieldlab.graphs.looking.pictures import kernel_pictures

        model = self.models[side]
        run = model.run
        index = [layer.name for layer in model.layers].index(self.matching.layers[side])
        if not run.graphs:
            return dict(enumerate(layer_tiles(run.network, index, run.shape, colour_map)))
        rows, shape = kernel_pictures(model.graph, index, run.data)
        return dict(enumerate(mosaic.filter_tiles(rows, shape, colour_map)))


class PairsState:
    """This holds which two pins are matched, in which layer, and what has been found."""

    def __init__(self) -> None:
        self.pins: tuple[Pin, Pin] | None = None
        self.layer = ""  # the first one, until the user chooses
        self.measure = "auto"
        self.threshold = USUAL_THRESHOLD
        self.in_view: tuple[int, ...] = ()  # the entries whose pictures are wanted first
        self._selection: tuple[Pairing | None, int] = None, -1
        self.opened = BackgroundValue(_open, lambda: self.pins)
        self.matched = BackgroundValue(_match, lambda: (self.pins, self.layer, self.measure))
        self.tiles = BackgroundValue[PairTiles](_draw, lambda: self.pairing, leisurely=True)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self.opened, self.matched, self.tiles]

    @property
    def layers(self) -> list[str]:
        opened = self.opened.value
        return list(opened.layers) if isinstance(opened, OpenedPins) else []

    @property
    def pairing(self) -> Pairing | None:
        found = self.matched.value
        return found if isinstance(found, Pairing) else None

    @property
    def obstacle(self) -> str:
        """Return why the two networks cannot be matched, or nothing if they can."""
        found = self.opened.value, self.matched.value
        return next((reason for reason in found if isinstance(reason, str)), "")

    @property
    def selected(self) -> int:
        """Return the entry that the user has picked in the pairing on show, or −1."""
        pairing, entry = self._selection
        return entry if pairing is self.pairing else -1

    def select(self, entry: int) -> None:
        self._selection = self.pairing, entry

    def choose(self, side: int, pin: Pin) -> None:
        """Put a pin on one side. If it is on the other side now, the two change places."""
        if self.pins and pin is not self.pins[side]:
            other = self.pins[side] if pin in self.pins else self.pins[1 - side]
            self.pins = (other, pin) if side else (pin, other)

    def choose_newest(self, pins: Sequence[Pin]) -> None:
        """Match the newest pin with the earlier one that is most like it."""
        self.pins = None
        self.measure = "auto"
        self._selection = None, -1
        if len(pins) > 1:
            self.pins = max(reversed(pins[:-1]), key=pins[-1].kinship), pins[-1]

    def poll(self, colour_map: str) -> None:
        if self.pins is None:
            return
        self.opened.want(self.pins, interrupt=True)
        opened = self.opened.value
        if isinstance(opened, OpenedPins):
            if self.layer not in opened.layers:
                self.layer = next(iter(opened.layers))
            self.matched.want(opened, self.layer, self.measure, interrupt=True)
        if pairing := self.pairing:
            is_instant = pairing.shows_weights(0) and pairing.shows_weights(1)
            wanted = () if is_instant else self.in_view
            self.tiles.want(pairing, wanted, colour_map, interrupt=True)


def _open(pins: tuple[Pin, Pin]) -> OpenedPins | str:
    """Return the opened networks, or the reason why they have nothing to compare."""
    models = fieldlab.InspectedModel(pins[0].run), fieldlab.InspectedModel(pins[1].run)
    try:
        first, second = map(_layer_names, models)
    except FieldlabError as error:
        return str(error)
    layers: dict[str, str | int] = {name: name for name in first if name in second}
    if len(layers) < min(len(first), len(second)) / 2:  # they name their layers differently
        layers = {name: place for place, name in enumerate(first[: len(second)])}
    return OpenedPins(models, layers) if layers else "One of the two has no layer of filters."


def _layer_names(model: "InspectedModel") -> list[str]:
    """Return the names of the layers that hold filters, which a decoder's do not."""
    names = [layer.name for layer in model.layers]
    return names if model.run.graphs else names[: len(model.run.network.sizes)]


def _match(opened: OpenedPins, layer: str, measure: str) -> Pairing | str:
    """Return the pairs, or the reason why these layers do not compare."""
    if measure == "activations" and not any(model.run.data for model in opened.models):
        return "Comparing responses needs data. Give a model its data in Network, and pin it again."
    try:
        matching = fieldlab.match_filters(*opened.models, opened.layers[layer], measure)
    except FieldlabError as error:
        return str(error)
    pairs = np.column_stack([matching.first, matching.second])
    entries = [pairs]
    for side, model in enumerate(opened.models):
        spare = np.setdiff1d(np.arange(model.layer(matching.layers[side]).units), pairs[:, side])
        entries.append(np.full((len(spare), 2), NO_PARTNER))
        entries[-1][:, side] = spare
    return Pairing(opened.models, matching, np.vstack(entries))


def _draw(pairing: Pairing, in_view: tuple[int, ...], colour_map: str) -> Iterator[PairTiles]:
    """Yield the pictures as they come. Ideal ones are slow, so only those in use are made."""
    from fieldlab.figures.looking_files import filter_pictures

    drawn = pairing.drawn
    for side in (0, 1):
        if pairing.shows_weights(side):
            drawn[side].update(pairing.weight_tiles(side, colour_map))
    yield dict(drawn[0]), dict(drawn[1])
    wanted = [entry for entry in in_view if entry < len(pairing.filters)]
    wanted += [entry for entry in pairing.in_figure.tolist() if entry not in wanted]
    for start in range(0, len(wanted), DRAWN_AT_ONCE):
        for side, model in enumerate(pairing.models):
            units = pairing.filters[wanted[start : start + DRAWN_AT_ONCE], side].tolist()
            units = [unit for unit in units if unit != NO_PARTNER and unit not in drawn[side]]
            if not units:
                continue
            try:
                tiles = filter_pictures(model, pairing.matching.layers[side], units)
            except FieldlabError as error:
                raise FieldlabError(f"The pairs have no pictures. {error}") from error
            drawn[side].update(zip(units, tiles, strict=True))
            yield dict(drawn[0]), dict(drawn[1])
