"""How a run of imported weights is judged and sums itself up."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fieldlab.core.arrays import Samples
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.method import Method

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.exchange.settings import ImportSettings
    from fieldlab.runs.run import AnyRun


def has_answers(network: Network, data: "Dataset") -> bool:
    return network.reconstructs or (
        network.classifies and len(data.classes) == network.output_units
    )


class Imported(Method):
    name = command = "import"
    title = "Imported"

    def __init__(self, settings: "ImportSettings") -> None:
        self._settings = settings
        self.file = settings.file
        self.knows_activations = settings.activation != "auto"

    def judged(self, run: "AnyRun", data: "Dataset") -> "Dataset":
        """Where the data has nothing to compare the outputs with, the network's own first outputs
        stand in. The error is then how far merging has moved them."""
        first = run.stages[0].network
        if has_answers(first, data):
            return data

        def answered(samples: Samples) -> Samples:
            outputs = forward_all(first.layers, samples.rows)
            targets = None if first.classifies else outputs
            return Samples(samples.rows, outputs.argmax(axis=1), targets)

        return replace(data, train=answered(data.train), test=answered(data.test), classes=())

    def input_shape(self) -> tuple[int, ...] | None:
        return self._settings.filter_shape

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        return {"activations": run.network.activation_names if self.knows_activations else None}

    def remarks(self, run: "AnyRun") -> list[str]:
        if self.knows_activations or not run.network.decoder:
            return []
        return [
            "The file does not say what the hidden units are. Give its data, or the activation."
        ]
