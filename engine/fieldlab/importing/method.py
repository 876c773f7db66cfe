"""How a run of imported weights is judged and sums itself up."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fieldlab.core.arrays import Samples
from fieldlab.core.errors import FieldlabError
from fieldlab.nn.metrics import near_chance
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.method import Method

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage


def has_answers(network: Network, data: "Dataset") -> bool:
    return network.reconstructs or (
        network.classifies and len(data.classes) == network.output_units
    )


class Imported(Method["AnyRun"]):
    name = command = "import"
    title = "Imported"

    def __init__(
        self, file: str, layer: str | None, activation: str, filter_shape: tuple[int, ...] | None
    ) -> None:
        self.file = file
        self.knows_activations = activation != "auto"
        self._layer = layer
        self._activation = activation
        self._filter_shape = filter_shape

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        from fieldlab.runs.scoring import measured

        if stage.planned:
            raise FieldlabError("Only a network that was trained here can be retrained.")
        yield measured(stage, data)

    def judged(self, run: "AnyRun", data: "Dataset") -> "Dataset":
        """Return the data with the answers that the run's outputs are compared with.

        Where the data has none, the network's own first outputs stand in. The error is then how far
        merging has moved them.
        """
        from fieldlab.runs.reload import as_the_run_read_it

        first = run.stages[0].network
        if data.train.targets is not None:
            return data
        data = as_the_run_read_it(run, data)
        if has_answers(first, data):
            return data

        def answered(samples: Samples) -> Samples:
            outputs = forward_all(first.layers, samples.rows)
            targets = None if first.classifies else outputs
            return Samples(samples.rows, outputs.argmax(axis=1), targets)

        return replace(data, train=answered(data.train), test=answered(data.test), classes=())

    def input_shape(self) -> tuple[int, ...] | None:
        return self._filter_shape

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        network = run.network
        is_labelled = run.preparation and run.preparation.classes
        return {
            "activations": network.activation_names if self.knows_activations else None,
            "layer": self._layer,
            "layers_in_file": [layer.name for layer in run.stored.layers] if run.stored else None,
            "accuracy": run.stages[-1].accuracy if is_labelled else None,
        }

    def remarks(self, run: "AnyRun") -> list[str]:
        from fieldlab.importing.finding_layers import why_no_chain

        if self._activation == "stated" or len(run.stages) > 1:
            return []
        if self._layer:
            obstacle = run.stored and why_no_chain(run.stored, self.file)
            rest = "If it is a plain chain, import it again with --activation to take it whole."
            if obstacle or not run.stored:
                rest = "To shrink the whole network, export it to ONNX."
            return [
                f"A file of weights does not say what it computes, so this is its layer "
                f"{self._layer} alone. {rest}"
            ]
        if not self.knows_activations:
            return ["The file does not say what the hidden units are. Give the activation."]
        accuracy = self.figures(run)["accuracy"]
        doubt = [] if accuracy is None else near_chance(accuracy, run.network.output_units)
        units = ", ".join(run.network.activation_names)
        return [f"Taken as a plain chain ({units}). A shortcut would not show in the file.", *doubt]
