"""Figure 4: grow each layer until some nodes add nothing; then unroll and fine-tune."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from fieldlab.core.control import stopwatch
from fieldlab.data.dataset import Dataset
from fieldlab.growth.coefficient import redundancy
from fieldlab.growth.finetuning import HISTORY, fit_autoencoder
from fieldlab.growth.rbm import needs_centring, train_rbm
from fieldlab.growth.search import SizeEstimate, early_epoch, read_layer
from fieldlab.growth.settings import GrowSettings
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.growth_record import Growth, Measurement, Path, Rbm
from fieldlab.runs.run import Run
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import require_training_memory

GrowthRun = Run[GrowSettings]
# Spare RBMs are dropped past this, the oldest first.
MOST_SPARE_BYTES = 60e6
# CD-1 goes up, down and up again, and its gradient has two halves.
PRODUCTS_IN_UPDATE = 5


def grow(
    data: Dataset, settings: GrowSettings | None = None, earlier: GrowthRun | None = None
) -> Iterator[GrowthRun]:
    """Grow a deep autoencoder layer by layer (Figure 4's ArchitectureOptimization).

    Parameters
    ----------
    data : Dataset
        It is trained on `data.train`. `load_for_growth` reads as many samples as the paper uses.
    settings : GrowSettings, optional
        The threshold, the search and the RBMs' training.
    earlier : Run, optional
        A run with another threshold or search. Only the RBMs that it lacks are trained.

    Yields
    ------
    Run
        The run after each epoch. `run.growth.chosen` has the sizes that are settled so far.
    """
    grower = Grower(data, settings or GrowSettings(), earlier)
    settings = grower.settings
    optimize = optimize_layer if settings.search == "step" else jump_to_crossing
    for _ in range(1 + len(settings.starts)):
        size = yield from optimize(grower, settings)
        yield from grower.settle(size)  # its activations are the next layer's inputs
    yield from grower.finish()


def optimize_layer(grower: "Grower", settings: GrowSettings) -> Generator[GrowthRun, None, int]:
    """Add nodes until the most redundant ones add nothing (Figure 4's OptimizeLayer)."""
    layer = grower.reading()
    size = layer.start
    while size + settings.step <= layer.limit:
        coefficient = yield from grower.coefficient_at(size + settings.step)
        if coefficient > settings.threshold:
            break  # the nodes just added are taken back
        size += settings.step
    return size


def jump_to_crossing(grower: "Grower", settings: GrowSettings) -> Generator[GrowthRun, None, int]:
    """Find the crossing from the few sizes that the scout or the bracket search asks for."""
    while True:
        layer = grower.reading()
        if layer.next_size is None:
            return layer.size
        if layer.next_is_early:
            yield from grower.judge_early(layer.next_size)
        else:
            yield from grower.coefficient_at(layer.next_size)


def standard_sizes(settings: GrowSettings) -> Path:
    """Return Hinton and Salakhutdinov's 1000-500-250, or like halves of another first layer."""
    return tuple(max(1, settings.first_layer >> i) for i in range(1 + len(settings.starts)))


def standard_rival(run: GrowthRun, data: Dataset) -> Iterator[GrowthRun]:
    """Train the standard network, whose layers halve in size, as a grown network's rival.

    Parameters
    ----------
    run : Run
        A run of `grow`. The rival is pretrained and fine-tuned with its settings.
    data : Dataset
        The run's own data.

    Yields
    ------
    Run
        The run after each epoch. `run.rival` is the standard network's stage, once it is unrolled.
    """
    for other in Grower(data, run.settings, run).build(standard_sizes(run.settings)):
        activity = other.activity and f"Rival: {other.activity}"
        rival = other.stages[-1] if other.stages else None
        yield replace(run, rival=rival, activity=activity, progress=other.progress)


def shares_measurements(run: GrowthRun, data: Dataset, settings: GrowSettings) -> bool:
    """Tell whether the run's RBMs are the ones that these settings would train."""
    if run.data is None or run.data.fingerprint != data.source.fingerprint:
        return False
    if settings.centring not in ("auto", _centring_of(run)):
        return False
    free = {name: getattr(settings, name) for name in ("threshold", "search", "centring")}
    return replace(run.settings, **free) == settings


def suited(settings: GrowSettings, data: Dataset, earlier: GrowthRun | None) -> GrowSettings:
    """Return the settings with the centring decided. A run that is carried on keeps its own."""
    if settings.centring != "auto":
        return settings
    if earlier:
        return replace(settings, centring=_centring_of(earlier))
    return replace(settings, centring="on" if needs_centring(data.train.rows) else "off")


def _centring_of(run: GrowthRun) -> str:
    """Return "on" or "off". A run that still says "auto" was saved before there was centring."""
    return "on" if run.settings.centring == "on" else "off"


class Grower:
    """A grower trains, scores and stacks the RBMs of one network, and reuses those it knows."""

    def __init__(
        self, data: Dataset, settings: GrowSettings, earlier: GrowthRun | None = None
    ) -> None:
        widest = max(settings.first_layer, settings.code)
        parameters = 2 * widest * (data.inputs + widest * len(settings.starts))
        require_training_memory(data.train, parameters, 2 * widest, HISTORY)
        self._data = data
        self._clock = stopwatch()
        self._earlier = (
            earlier if earlier and shares_measurements(earlier, data, settings) else None
        )
        self.settings = suited(settings, data, self._earlier)
        known = self._earlier.growth if self._earlier else None
        self.growth = replace(known or Growth(), chosen=(), live=None)
        self._seconds_before = self.growth.seconds
        self._inputs = data.train.rows
        self._stack: list[Rbm] = []
        # The epochs still to come of the RBM that was last judged early.
        self._paused: dict[Path, Iterator[Rbm]] = {}

    def reading(self) -> SizeEstimate:
        """Return what is known so far of the layer that is growing."""
        return read_layer(self.settings, self.growth, self.growth.chosen, self._data.inputs)

    def coefficient_at(self, size: int) -> Generator[GrowthRun, None, float]:
        """Train the growing layer at this size, and score its most redundant nodes."""
        if size in (known := self.growth.curve(self.growth.chosen)):
            return known[size]
        rbm = yield from self._rbm(size)
        value, selected = redundancy(rbm.up.weight, self.settings.step)
        marked = replace(rbm, redundant=selected)
        rbms = tuple(marked if other is rbm else other for other in self.growth.rbms)
        measurements = (*self.growth.measurements, Measurement(rbm.path, value))
        self.growth = replace(self.growth, measurements=measurements, rbms=rbms, live=marked)
        yield self._snapshot(f"Layer {len(rbm.path)}: {size} nodes score {value:.3f}", rbm.epoch)
        return value

    def judge_early(self, size: int) -> Iterator[GrowthRun]:
        """Score the growing layer at this size after only the first of its epochs."""
        path = (*self.growth.chosen, size)
        epochs = train_rbm(self._inputs, path, self.settings)
        self._paused = {path: epochs}
        rbm = yield from self._watch(islice(epochs, early_epoch(self.settings)))
        value, selected = redundancy(rbm.up.weight, self.settings.step)
        early = (*self.growth.early, Measurement(path, value))
        self.growth = replace(self.growth, early=early, live=replace(rbm, redundant=selected))
        yield self._snapshot(f"Layer {len(path)}: {size} nodes score {value:.3f} so far", rbm.epoch)

    def settle(self, size: int, linear: bool = False) -> Iterator[GrowthRun]:
        """Fix the growing layer at this size, and make its activations the next layer's inputs."""
        rbm = yield from self._rbm(size, linear)
        self._stack.append(rbm)
        self._inputs = forward_all([rbm.up], self._inputs)
        self.growth = replace(self.growth, chosen=rbm.path)

    def build(self, sizes: Sequence[int]) -> Iterator[GrowthRun]:
        """Train a network with the given sizes below its code, with no search."""
        for size in sizes:
            yield from self.settle(size)
        yield from self.finish()

    def finish(self) -> Iterator[GrowthRun]:
        """Add the code layer, unroll the stack and fine-tune it."""
        yield from self.settle(self.settings.code, linear=True)
        self.growth = replace(self.growth, live=None)
        run = self._snapshot("", 0)
        earlier = self._earlier
        if earlier and earlier.growth and earlier.stages and earlier.stages[0].scores:
            if earlier.growth.chosen == self.growth.chosen:
                yield replace(earlier, settings=self.settings, growth=self.growth, activity="")
                return
            run = replace(run, rival=earlier.rival)
        start = Stage("finetune", unroll(self._stack), self.settings.finetune_epochs)
        for stage in fit_autoencoder(start, self._data, self.settings.seed):
            yield run.working_on(stage, "Fine-tuning")

    def _rbm(self, size: int, linear: bool = False) -> Generator[GrowthRun, None, Rbm]:
        path = (*self.growth.chosen, size)
        if known := self.growth.rbm(path, linear):
            return known
        epochs = self._paused.get(path) or train_rbm(self._inputs, path, self.settings, linear)
        self._paused = {}
        rbm = yield from self._watch(epochs)
        rbms = [*self.growth.rbms, rbm]
        spares = [other for other in rbms[:-1] if other not in self._stack]
        while sum(spare.up.weight.nbytes for spare in spares) > MOST_SPARE_BYTES:
            rbms.remove(spares.pop(0))
        self.growth = replace(self.growth, rbms=tuple(rbms))
        return rbm

    def _watch(self, epochs: Iterator[Rbm]) -> Generator[GrowthRun, None, Rbm]:
        """Yield the run after each of an RBM's epochs, and return the RBM after the last."""
        for rbm in epochs:
            work = PRODUCTS_IN_UPDATE * rbm.nodes.size * len(self._inputs)
            total = self.growth.multiply_adds + work
            self.growth = replace(self.growth, live=rbm, multiply_adds=total)
            name = "Code layer" if rbm.up.activation == "linear" else f"Layer {len(rbm.path)}"
            yield self._snapshot(f"{name}: {rbm.up.units} nodes", rbm.epoch)
        return rbm

    def _snapshot(self, activity: str, epoch: int) -> GrowthRun:
        self.growth = replace(self.growth, seconds=self._seconds_before + self._clock())
        progress = (epoch, self.settings.epochs)
        return Run(
            self.settings,
            self._data.source,
            growth=self.growth,
            activity=activity,
            progress=progress,
        )


def unroll(stack: Sequence[Rbm]) -> Network:
    """Return the autoencoder whose decoder is the stack transposed, with its weights untied."""
    return Network((*(rbm.up for rbm in stack), *(rbm.down for rbm in reversed(stack))), len(stack))
