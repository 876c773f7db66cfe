"""What a growth run has measured and trained so far."""

from dataclasses import dataclass, replace

from fieldlab.core.arrays import Floats, Ints
from fieldlab.nn.network import Layer, in_pixels

# A layer is known by the sizes of the layers up to it, such as (1000, 750).
Path = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Rbm:
    path: Path
    up: Layer
    visible_bias: Floats
    epoch: int
    error: float  # of the last epoch's one-step reconstructions
    redundant: Ints | None = None  # SltedNodes, once it has been measured

    @property
    def nodes(self) -> Floats:
        """Return each node's weights: nodes × inputs."""
        return self.up.weight

    def filters(self, below: tuple[Layer, ...]) -> Floats:
        """Return the nodes as images, seen through the layers below."""
        return in_pixels(self.nodes, below)

    @property
    def down(self) -> Layer:
        return Layer(self.up.weight.T, self.visible_bias)


@dataclass(frozen=True)
class Measurement:
    path: Path
    coefficient: float


@dataclass(frozen=True, eq=False)
class Growth:
    measurements: tuple[Measurement, ...] = ()
    # Every finished RBM, so that a new threshold trains only what is missing.
    rbms: tuple[Rbm, ...] = ()
    chosen: Path = ()  # the sizes settled so far
    live: Rbm | None = None
    seconds: float = 0.0
    early: tuple[Measurement, ...] = ()  # of RBMs before their last epoch
    multiply_adds: int = 0  # in the matrix products of every RBM epoch so far

    def curve(self, below: Path) -> dict[int, float]:
        """Return the coefficient by the number of nodes, for the layer that sits on `below`."""
        return _curve(self.measurements, below)

    def early_curve(self, below: Path) -> dict[int, float]:
        """Return the coefficient by the nodes, for RBMs judged before their last epoch."""
        return _curve(self.early, below)

    def rbm(self, path: Path, linear: bool = False) -> Rbm | None:
        wanted = (path, "linear" if linear else "sigmoid")
        return next((rbm for rbm in self.rbms if (rbm.path, rbm.up.activation) == wanted), None)

    def without_spares(self) -> "Growth":
        """Return the record with only the chosen RBMs. Their seeds can make the others again."""
        kept = tuple(rbm for rbm in self.rbms if self.chosen[: len(rbm.path)] == rbm.path)
        return replace(self, rbms=kept)


def _curve(measurements: tuple[Measurement, ...], below: Path) -> dict[int, float]:
    found = {m.path[-1]: m.coefficient for m in measurements if m.path[:-1] == below}
    return dict(sorted(found.items()))
