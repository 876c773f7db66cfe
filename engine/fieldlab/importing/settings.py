"""The settings of importing weights."""

from dataclasses import dataclass

from fieldlab.core.settings import setting
from fieldlab.graphs.settings import FeedSettings
from fieldlab.importing.method import Imported
from fieldlab.nn.activations import ACTIVATIONS


@dataclass(frozen=True)
class ImportSettings(FeedSettings):
    """These settings say how to read and feed a network that was trained elsewhere.

    Other Parameters
    ----------------
    file : str
        The file that was imported. `import_weights` fills it in.
    """

    layer: str | None = setting(
        None,
        "Layer",
        "In a file of weights alone, explore this one dense or convolutional layer.",
        kind=str,
        unset="auto",
    )
    activation: str = setting(
        "auto",
        "Hidden units",
        "Says that a file of weights is a plain chain of dense layers, with these hidden units.",
        choices={
            "auto": "Unknown",
            "stated": "As in the file",
            **{name: row.label for name, row in ACTIVATIONS.items() if name != "softmax"},
        },
    )
    last_activation: str = setting(
        "auto",
        "Output units",
        "The last layer's activation, where the file does not say.",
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

    @property
    def method(self) -> Imported:
        return Imported(self.file, self.layer, self.activation, self.filter_shape)
