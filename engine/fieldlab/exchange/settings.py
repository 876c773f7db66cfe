"""The settings of importing weights."""

from dataclasses import dataclass

from fieldlab.core.settings import setting
from fieldlab.exchange.method import Imported
from fieldlab.runs.method import Method, MethodSettings


@dataclass(frozen=True)
class ImportSettings(MethodSettings):
    """Of a network that was trained elsewhere."""

    layer: str | None = setting(
        None,
        "Layer",
        "Explore this one dense or convolutional layer. Unless set, a chain of dense layers is "
        "taken whole.",
        kind=str,
        unset="whole network",
    )
    activation: str = setting(
        "auto",
        "Hidden units",
        "The hidden layers' activation, where the file does not say.",
        choices={
            "auto": "Auto",
            "stated": "As in the file",
            "sigmoid": "Sigmoid",
            "relu": "ReLU",
            "tanh": "Tanh",
            "linear": "Linear",
        },
    )
    last_activation: str = setting(
        "auto",
        "Output units",
        "The last layer's activation, where the file does not say. Auto: sigmoid if there are as "
        "many outputs as inputs, else softmax.",
        choices={"auto": "Auto", "sigmoid": "Sigmoid", "softmax": "Softmax", "linear": "Linear"},
    )
    filter_shape: tuple[int, ...] | None = setting(
        None,
        "Filter shape",
        "HEIGHTxWIDTH of the first layer's filters, where neither the file nor the data says.",
        many=True,
        low=1,
        high=2**20,
        unset="auto",
    )
    file: str = ""

    @property
    def method(self) -> Method:
        return Imported(self)
