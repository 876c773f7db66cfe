"""Past snapshots of a run, to scrub back through."""

from fieldlab.runs.run import AnyRun

MOST_FRAMES = 200
MOST_BYTES = 80e6


class Timeline:
    """The snapshots of a run. When it is full every other one goes, so it spans the whole run."""

    def __init__(self) -> None:
        self.frames: list[AnyRun] = []
        self._seen = 0
        self._stride = 1

    def add(self, run: AnyRun) -> None:
        self._seen += 1
        if (self._seen - 1) % self._stride == 0:
            self.frames.append(run)
        while len(self.frames) > 2 and (len(self.frames) > MOST_FRAMES or self.bytes > MOST_BYTES):
            self.frames = self.frames[::2]
            self._stride = 2 * self._stride

    @property
    def bytes(self) -> int:
        return sum(map(_own_bytes, self.frames))


def _own_bytes(run: AnyRun) -> int:
    networks = [
        stage.network for stage in (*run.stages[-1:], run.rival) if stage and not stage.scores
    ]
    live = run.growth.live.nodes.nbytes if run.growth and run.growth.live else 0
    return live + 4 * sum(network.parameters for network in networks)
