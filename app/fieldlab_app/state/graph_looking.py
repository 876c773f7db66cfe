"""All that the Network workspace finds out about a model, apart from what merging costs."""

from typing import TYPE_CHECKING, Any

from fieldlab.graphs.looking.inspecting import inspect, inspect_filter
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab_app.state import graph_findings
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.graph_findings import FilterFindings
from fieldlab_app.state.graph_picture import PictureAnswers
from fieldlab_app.state.ideal_gallery import FilterAddress, IdealGallery

if TYPE_CHECKING:
    from fieldlab_app.state.network import NetworkModel

# The titles of the side pages. A page's findings are worked out only while it is open.
FILTER_PAGE = "Filter"
PICTURE_PAGE = "Picture"
MISTAKES_PAGE = "Mistakes"
SPARE_PAGE = "Spare"
MAP_VIEWS = ("maps", "overlay")


class ModelFindings:
    """These are the background values behind the grid and the side pages."""

    def __init__(self, state: "NetworkModel") -> None:
        self._state = state
        subject = state.subject
        self.model = BackgroundValue(graph_findings.opened, subject)
        self.gallery = IdealGallery(subject)
        self.answers = PictureAnswers(lambda: (subject(), state.picture), lambda: state.result)
        self.filter: BackgroundValue[FilterFindings] = BackgroundValue(
            graph_findings.filter_findings, self._filter_on_show, leisurely=True
        )
        self.stand_ins = BackgroundValue(inspect_filter, self._filter_on_show, leisurely=True)
        self.dead = BackgroundValue(graph_findings.dead_filters, subject, leisurely=True)
        self.mistakes = BackgroundValue(graph_findings.mistake_list, subject)
        self.report = BackgroundValue(inspect, subject, leisurely=True)
        # The view says which ideal pictures can be seen.
        self.in_grid: list[FilterAddress] = []
        self.in_page: list[FilterAddress] = []

    def _filter_on_show(self) -> object:
        state = self._state
        return state.subject(), state.index, state.layer.inspected

    def parts(self) -> list[BackgroundValue[Any]]:
        of_filter = self.filter, self.stand_ins
        of_model = self.model, self.dead, self.mistakes, self.report
        return [*of_model, *of_filter, self.gallery.wave, *self.answers.parts()]

    def open_model(self) -> InspectedModel | None:
        """Ask for the model to be opened once its data has come, and return it if it is."""
        state = self._state
        if state.data or state.run.data is None or state.data_problem:
            self.model.want(state.run, state.data)
        return self.model.value

    @property
    def has_labels(self) -> bool:
        data = self._state.data
        model = self.model.value
        if not (data and model and model.labels):
            return False
        return (data.test or data.train).labels is not None

    def tile_kind(self) -> str:
        """Return what the grid shows: the view that was asked for, or the nearest that can be."""
        state = self._state
        name = state.layer_name
        if state.view in MAP_VIEWS:
            found = self.answers.explained.value
            if found and name in found.explanation.maps:
                return state.view
        if state.view == "weights" or (state.index == 0 and state.view == "filters"):
            return "weights"
        can_crop = state.data is not None and state.has_maps
        if state.view == "crops" or name in self.gallery.failures:
            return "crops" if can_crop else "weights"
        return "weights" if state.view in MAP_VIEWS else "ideal"

    def follow(self, model: InspectedModel, is_idle: bool) -> None:
        """Ask for what is on show. What is not waits until the rest of the workspace `is_idle`."""
        state = self._state
        has_data = state.data is not None
        wants_picture = state.view in MAP_VIEWS or state.closer == PICTURE_PAGE
        if wants_picture and (has_data or not isinstance(state.picture, int)):
            self.answers.follow(model, state.picture, state.explained_class)
        if state.closer == MISTAKES_PAGE and self.has_labels:
            self.mistakes.want(model)
        if state.plot == SPARE_PAGE:
            self.report.want(model)
        if has_data and is_idle:
            self.dead.want(model)
        if state.closer in ("", FILTER_PAGE) or state.picked:
            self._follow_filter(model, has_data)
        self._follow_gallery(model, is_idle)

    def _follow_filter(self, model: InspectedModel, has_data: bool) -> None:
        state = self._state
        name = state.layer_name
        unit = state.layer.inspected
        if unit is None:
            return
        is_chosen = bool(state.layer.selection)
        self.filter.want(model, name, unit, has_data, is_chosen, interrupt=True)
        kept = state.survivors
        if has_data and is_chosen and kept is not None and unit not in kept:
            self.stand_ins.want(model, name, unit, kept.tolist())

    def _follow_gallery(self, model: InspectedModel, is_idle: bool) -> None:
        state = self._state
        name = state.layer_name
        is_ideal = self.tile_kind() == "ideal"
        grid = [address for address in self.in_grid if is_ideal and address[0] == name]
        names = {layer.name: layer.units for layer in model.layers}
        page = [(layer, unit) for layer, unit in self.in_page if unit < names.get(layer, 0)]
        seen = page + grid if state.layer.selection else page[:1] + grid + page
        unseen = []
        # A class takes many times as long as a filter, so it is drawn only when it can be seen.
        if grid and is_idle and not state.shows_classes:
            unseen = [(name, unit) for unit in range(state.layer.units)]
        if state.job:
            seen = unseen = []
        others = (part for part in state.parts() if part is not self.gallery.wave)
        self.gallery.follow(model, seen, unseen, not all(part.settled for part in others))
