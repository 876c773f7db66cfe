"""One image on its way through a network, with the arithmetic of one unit laid out."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Floats, as_floats
from fieldlab.nn.network import Layer, Network, forward
from fieldlab_app.state.dense import DenseState


@dataclass(frozen=True, eq=False)
class ForwardPass:
    """The values that one image gives in a layer, and in one `unit` of it."""

    image: Floats
    layer: Layer
    inputs: Floats  # of that layer: the pixels, or the activations of the layer below
    activations: Floats
    outputs: Floats
    unit: int

    @property
    def weights(self) -> Floats:
        return np.asarray(self.layer.weight[self.unit])

    @property
    def products(self) -> Floats:
        return self.inputs * self.weights

    @property
    def weighted_sum(self) -> float:
        return float(self.products.sum())

    @property
    def bias(self) -> float:
        return float(self.layer.bias[self.unit])

    @property
    def activation(self) -> float:
        return float(self.activations[self.unit])


def follow(network: Network, index: int, image: Floats, unit: int | None) -> ForwardPass:
    """Send an image through the network, and follow `unit`, or else the most active unit."""
    inputs = forward(network.layers[:index], image[None])
    activations = forward(network.layers[index : index + 1], inputs)
    outputs = network.outputs_from(index, activations)
    if unit is None or unit >= activations.size:
        unit = int(activations.argmax())
    return ForwardPass(image, network.layers[index], inputs[0], activations[0], outputs[0], unit)


def forward_pass_in(model: DenseState) -> ForwardPass | None:
    """Return the forward pass of the image on the pad, or else of the first test image."""
    network = model.shown.network
    image = model.sketch
    if image is None and (data := model.data):
        image = as_floats(data.probe.rows[0])
    layer = model.layer
    if image is None or len(image) != network.inputs or layer.index >= network.depth:
        return None
    return follow(network, layer.index, image, next(iter(layer.selection), None))
