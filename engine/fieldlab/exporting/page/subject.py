"""The layer that a page is about, and what merging it to any size would do."""

from dataclasses import dataclass
from functools import cached_property

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.figures import mosaic
from fieldlab.figures.run_figures import require_layer
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.interface import MergePlan, MergePreview, Quality
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.run import AnyRun

SAMPLES_SHOWN = 4
MOST_FILTERS = 8192


@dataclass(frozen=True)
class Verdict:
    """A verdict says what a merge costs."""

    sentence: str
    cost: float  # which rises as the results get worse
    label: str  # for the cost's curve


class PageSubject:
    """This is one layer of a run, counted from 0, with the data that its merges are judged on."""

    def __init__(self, run: AnyRun, data: Dataset | None, layer: int) -> None:
        self.run = run
        self.data = data
        self.layer = layer
        # The cards show centroids, so those are what is measured.
        self._network = as_mergeable(run, data, MergeSettings(rule="centroids"))
        require_layer(self._network, layer)
        self.filters, self.shape, self.dead, self.input_names = self._network.filter_pictures(layer)
        if len(self.filters) > MOST_FILTERS:
            raise FieldlabError(
                f"A page holds at most {MOST_FILTERS:,} filters, and this layer has "
                f"{len(self.filters):,}."
            )
        self._info = self._network.layers[layer]
        self.tree = self._network.filters(layer).tree
        self.noun = "row" if len(run.shape) == 1 else "picture"

    @property
    def title(self) -> str:
        names = [self.run.data.name] if self.run.data else []
        if len(self._network.layers) > 1:
            names.append(f"layer {self._info.name}")
        return " · ".join(names) or "Filters"

    @property
    def is_measured(self) -> bool:
        if self.data is None or self._info.left_whole:
            return False
        if self.run.graphs or self.run.network.reconstructs:
            return True
        return self.run.network.classifies and self.data.probe.labels is not None

    @property
    def note(self) -> str:
        """Return how the cost was measured, or why it was not."""
        if self._info.left_whole:
            return f"A merge leaves this layer whole, because {self._info.left_whole}."
        if not (self.data and self.is_measured):
            return "There was no data to measure the cost of merging on."
        kind = "test " if self.data.test else ""
        if self.run.graphs:
            return f"Measured on the {kind}{self.noun}s, with each card merged into its centroid."
        return f"Measured on {len(self.data.probe):,} {kind}{self.noun}s, before any retraining."

    def preview(self, count: int) -> MergePreview:
        return self._network.preview(MergePlan(cuts={self.layer: Cut(keep=count)}))

    def verdict(self, preview: MergePreview) -> Verdict:
        assert preview.quality
        before = self._unmerged.value
        measure, after = preview.quality
        if measure == "error":
            rise = 100 * (after / before - 1) if before else 0.0
            size = f"{abs(rise):.1f}%" if abs(rise) < 10 else f"{abs(rise):,.0f}%"
            change = f"{size} {'worse' if rise > 0 else 'better'}"
            if size == "0.0%":
                change = "as good as before"
            return Verdict(f"The rebuilt {self.noun}s are {change}.", rise, f"+{size} error")
        new = f"{after:.1f}%"
        lost = preview.quality.loss(self._unmerged)
        if measure not in ("accuracy", "same answers"):
            return Verdict(preview.quality.in_words(), lost, f"{lost:.1f}% off")
        if measure == "same answers":
            return Verdict(f"{new} of the answers stay the same.", lost, f"−{lost:.1f} points")
        old = f"{before:.1f}%"
        change = f"{'falls' if after < before else 'rises'} from {old} to {new}"
        if old == new:
            change = f"stays at {old}"
        return Verdict(f"Accuracy {change}.", lost, f"−{lost:.1f} points")

    def rebuilt(self, preview: MergePreview) -> mosaic.Pixels | None:
        """Return an autoencoder's reconstructions of the samples on show."""
        if preview.outputs is None or not self.run.network.reconstructs:
            return None
        return mosaic.sample_tiles(preview.outputs[:SAMPLES_SHOWN], self.run.shape)

    def answers(self, preview: MergePreview) -> list[str]:
        """Return a classifier's answers for the samples on show."""
        assert self.data
        if self._unmerged.measure not in ("accuracy", "same answers"):
            return []
        if preview.outputs is not None:
            return [self.data.classes[i] for i in preview.outputs[:SAMPLES_SHOWN].argmax(axis=1)]
        from fieldlab.graphs.looking.previews import class_name

        assert isinstance(preview.stage, GraphStage)
        assert preview.stage.answers is not None
        return [class_name(self.run, int(i)) for i in preview.stage.answers[:SAMPLES_SHOWN]]

    def samples(self) -> mosaic.Pixels:
        """Return the samples on show, which are the first that a merge is measured on."""
        assert self.data
        measured = (self.data.test or self.data.train) if self.run.graphs else self.data.probe
        return mosaic.sample_tiles(measured.rows[:SAMPLES_SHOWN], self.data.shape)

    @cached_property
    def _unmerged(self) -> Quality:
        quality = self.preview(self.tree.units).quality
        assert quality
        return quality
