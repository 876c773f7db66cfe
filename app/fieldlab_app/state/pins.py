"""A run that is pinned in Compare, and the figures by which it is compared."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fieldlab.data.catalog import CATALOG
from fieldlab.experiments.rows import Row
from fieldlab.runs.run import AnyRun


@dataclass(frozen=True, eq=False)
class Pin:
    run: AnyRun

    @property
    def title(self) -> str:
        run = self.run
        kind = run.method.title
        if run.graphs:
            last_graph = run.graphs[-1]
            merged = "Merged " if last_graph.cut else ""
            name = Path(run.method.file).name or kind
            return f"{merged}{name}, {sum(last_graph.sizes.values()):,} filters"
        last = run.stages[-1]
        merged = "Merged " if any(stage.merged for stage in run.stages) else ""
        if run.network.classifies:
            kind += " classifier"
        title = f"{merged}{kind}, {' + '.join(map(str, run.network.sizes))} filters"
        if last.history and not last.scores:
            title += f", step {last.iterations} of {last.planned}"
        return title

    @property
    def seed(self) -> int | None:
        """Return the seed that the run was trained from. An imported network has none."""
        is_trained = any(stage.history for stage in self.run.stages)
        return getattr(self.run.settings, "seed", None) if is_trained else None

    def is_another_seed_of(self, other: "Pin") -> bool:
        """Return whether the two runs were made alike, but for their seeds."""
        if self.seed is None or other.seed is None or self.seed == other.seed:
            return False
        is_set_alike = replace(self.run.settings, seed=other.seed) == other.run.settings
        return is_set_alike and self.title == other.title and self.run.data == other.run.data

    def kinship(self, other: "Pin") -> tuple[bool, ...]:
        """Return a key that is larger for runs that are more worth matching with this one."""
        return (
            bool(self.run.graphs) == bool(other.run.graphs),
            self.run.shape == other.run.shape,
            self.data_key == other.data_key,
            self.run.method.name == other.run.method.name,
        )

    @property
    def figures(self) -> Row:
        run = self.run
        size = run.graphs[-1] if run.graphs else run.network
        train, error, sparsity = (None, None, None) if run.graphs else self._errors()
        accuracy = run.graphs[-1].accuracy if run.graphs else None
        if not run.graphs and run.network.classifies:
            accuracy = None if error is None else 1 - error
            train = error = None
        return {
            "run": self.title,
            "data": run.data.name if run.data else None,
            "test error": error,
            "accuracy %": None if accuracy is None else 100 * accuracy,
            "samples": run.data.training_samples if run.data else None,
            "parameters": size.parameters,
            "multiply-adds": size.multiply_adds,
            "train error": train,
            "sparsity": sparsity or None,
            "seed": self.seed,
            "seconds": round(run.seconds, 1),
        }

    def _errors(self) -> tuple[float | None, float | None, float | None]:
        last = self.run.stages[-1]
        if scores := last.scores:
            return scores.train_error, scores.test_error, scores.sparsity
        if last.history:  # a moment of training has only the curves' figures
            point = last.history[-1]
            return point.error, point.test_error, point.sparsity
        return None, None, None

    @property
    def data_key(self) -> Hashable:
        """Return a key that is equal for runs whose errors mean the same."""
        data = self.run.data
        if data is None:
            return self
        if data.location in CATALOG:  # these never change, so fewer samples are of the same set
            return data.location, replace(data.options, samples=None, per_class=None)
        return data.fingerprint


def titles_of(pins: Sequence[Pin]) -> list[str]:
    """Return the pins' numbered titles, with the seed where only that tells two apart."""
    titles = []
    for number, pin in enumerate(pins, 1):
        seeds = {other.seed for other in pins if other.title == pin.title} - {None}
        seed = f", seed {pin.seed}" if len(seeds) > 1 and pin.seed in seeds else ""
        titles.append(f"Run {number}: {pin.title}{seed}")
    return titles


def by_data(pins: Sequence[Pin]) -> dict[str, list[Pin]]:
    """Group the pins that have curves, under a name for each data set."""
    groups: dict[Hashable, list[Pin]] = {}
    for pin in pins:
        if any(stage.history for stage in pin.run.stages):
            groups.setdefault(pin.data_key, []).append(pin)
    named: dict[str, list[Pin]] = {}
    for own in groups.values():
        name = own[0].run.data.name if own[0].run.data else "No data"
        if name in named:  # such as one file, read in two ways
            name += f", as in run {pins.index(own[0]) + 1}"
        named[name] = own
    return named
