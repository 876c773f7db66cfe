"""Drives L-BFGS over a schedule of samples, and records what it does as a `Stage`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from fieldlab.clustering.similarity import nearest_correlation
from fieldlab.compute.pool import serial_blas, workers
from fieldlab.compute.skip_zeros import MOST_DENSITY
from fieldlab.core.arrays import Samples
from fieldlab.core.control import stopwatch
from fieldlab.core.errors import require_memory
from fieldlab.data.dataset import Dataset
from fieldlab.nn.backprop import Evaluation, Objective, skips_zeros
from fieldlab.nn.lbfgs import Lbfgs, Preconditioner
from fieldlab.nn.loss import Loss
from fieldlab.nn.network import Network
from fieldlab.runs.scoring import scores_of
from fieldlab.runs.stage import HistoryPoint, Scores, Stage

# (samples, share of the iterations, most iterations): a small subset is soon learnt by heart.
SMALL_SUBSETS = ((2500, 0.45, 25), (10_000, 0.37, 60))
SMALLEST_SUBSET = 500
ITERATIONS_PER_MASK = 5


@dataclass(frozen=True, eq=False)
class TrainingStep:
    network: Network
    evaluation: Evaluation
    samples: int


@dataclass(frozen=True)
class Conditioning:
    """This says how to make a preconditioner, and for how many iterations it stays good."""

    make: Callable[[Network], Preconditioner]
    lifetime: int


class Trainer:
    def __init__(
        self,
        network: Network,
        loss: Loss,
        history: int,
        conditioning: Conditioning | None = None,
        seed: int = 0,
    ) -> None:
        self.network = network
        self._loss = loss
        self._conditioning = conditioning
        self._seed = seed
        self._lbfgs = Lbfgs(history)
        self._iterations = 0

    def steps(self, rounds: Iterable[tuple[Samples, int]]) -> Iterator[TrainingStep]:
        """Yield the start, and then each iteration of each round of (samples, iterations)."""
        number = 0
        for samples, iterations in rounds:
            objective = Objective(self.network, samples, self._loss)
            for count in self._stretches(iterations):
                objective.mask_seed = (self._seed, number)
                start = objective(self.network.vector())
                if number == 0:
                    yield TrainingStep(self.network, start, len(samples))
                    self._condition()
                descent = self._lbfgs.descend(objective, start)
                del start  # it holds two copies of the weights
                for evaluation in islice(descent, count):
                    self.network = self.network.with_vector(evaluation.vector)
                    self._iterations += 1
                    yield TrainingStep(self.network, evaluation, len(samples))
                    self._condition()
                del descent
                number += 1

    def _condition(self) -> None:
        if self._conditioning and self._iterations % self._conditioning.lifetime == 0:
            self._lbfgs.precondition = self._conditioning.make(self.network)

    def _stretches(self, iterations: int) -> Iterator[int]:
        """Yield the number of iterations that share each dropout mask."""
        while self._loss.dropout and iterations > ITERATIONS_PER_MASK:
            yield ITERATIONS_PER_MASK
            iterations -= ITERATIONS_PER_MASK
        yield iterations


def require_training_memory(samples: Samples, parameters: int, units: int, history: int) -> None:
    vectors = 2 * history + 12 + workers()  # L-BFGS's pairs, its line search, the blocks' gradients
    nonzeros = 4 * MOST_DENSITY * samples.rows.size if skips_zeros(samples.rows, units) else 0
    require_memory(
        4 * (vectors * parameters + 2 * len(samples) * units) + nonzeros,
        "Training at this size",
        "Use fewer filters, fewer or smaller images, or a shorter history.",
    )


def growing_subsets(samples: Samples, iterations: int, warm: bool) -> Iterator[tuple[Samples, int]]:
    """Yield (samples, iterations): small subsets for most iterations, and everything last.

    A trained (`warm`) network skips the smallest subset, which would only make it forget.
    """
    left = iterations
    for size, share, most in SMALL_SUBSETS[1:] if warm else SMALL_SUBSETS:
        count = min(int(iterations * share * (2 if warm else 1)), most)
        if size == SMALL_SUBSETS[0][0]:
            size = max(min(size, len(samples) // 3), SMALLEST_SUBSET)
        if count and 1.5 * size < len(samples):
            yield samples.subset(size), count
            left -= count
    if len(samples) > 4 * SMALL_SUBSETS[-1][0] and (count := left * 2 // 3):
        yield samples.subset(len(samples) // 2), count
        left -= count
    yield samples, left


def record(
    stage: Stage, steps: Iterable[TrainingStep], data: Dataset, loss: Loss
) -> Iterator[Stage]:
    """Yield the stage after each step. The last one has its scores."""
    clock = stopwatch()
    known = None
    probe = Objective(stage.network, data.probe, loss)
    for iteration, step in enumerate(steps):
        at = step.evaluation
        test_error = probe.error(step.network) if len(data.test) else None
        figures = (at.objective, at.error, at.sparsity, test_error, _correlation(step.network))
        point = HistoryPoint(iteration, clock(), step.samples, *figures)
        stage = replace(stage, network=step.network, history=(*stage.history, point))
        known = at if step.samples == len(data.train) and not loss.dropout else None
        yield stage
    yield replace(stage, scores=score(stage.network, data, loss, known))


@serial_blas()
def _correlation(network: Network) -> float | None:
    is_plain = network.reconstructs and network.depth == 1
    return nearest_correlation(network.layers[0].weight) if is_plain else None


@serial_blas()
def score(network: Network, data: Dataset, loss: Loss, known: Evaluation | None = None) -> Scores:
    at = known or Objective(network, data.train, replace(loss, dropout=0.0))(network.vector())
    return scores_of(network, data, at.error, at.objective, at.sparsity)
