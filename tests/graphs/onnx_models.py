"""Small ONNX models for the tests, and onnxruntime as the independent reference."""

import numpy as np
import onnxruntime
from onnx import ValueInfoProto, helper, numpy_helper

from fieldlab.graphs.running.graph import Graph


class Builder:
    """Each method adds a node and returns the name of its result. The input is "x"."""

    def __init__(self, shape, batch="n", dtype=np.float32):
        self.shape = (batch, *shape)
        self.dtype = np.dtype(dtype)
        self.nodes = []
        self.weights = {}
        self.inputs = {"x": (self.shape, self.dtype)}
        self.random = np.random.default_rng(0)

    def constant(self, value, name=None):
        value = np.asarray(value)
        name = name or f"constant{len(self.weights)}"
        self.weights[name] = value.astype(self.dtype) if value.dtype.kind == "f" else value
        return name

    def normal(self, *shape, name=None):
        return self.constant(self.random.normal(size=shape) / np.prod(shape[1:]) ** 0.5, name)

    def input(self, name, shape, dtype=np.float32):
        """Add an input, or declare "x" anew. The shape has the samples' axis, if there is one."""
        self.inputs[name] = shape, np.dtype(dtype)
        return name

    def op(self, kind, *inputs, **attributes):
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def conv(self, x, name, inputs, units, side=3, **attributes):
        weights = self.normal(units, inputs, side, side, name=f"{name}.weight")
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [side // 2] * 4)
        return self.op("Conv", x, weights, self._bias(name, units), **attributes)

    def dense(self, x, name, inputs, units):
        weights = self.normal(units, inputs, name=f"{name}.weight")
        return self.op("Gemm", x, weights, self._bias(name, units), transB=1)

    def linear(self, x, name, inputs, units):
        """As PyTorch writes a Linear on tokens, with its weights behind a Transpose."""
        weights = self.op("Transpose", self.normal(units, inputs, name=f"{name}.weight"))
        return self.op("Add", self._bias(name, units), self.op("MatMul", x, weights))

    def norm(self, x, name, units):
        parts = ("scale", "shift", "mean", "variance")
        values = self.random.uniform(0.5, 1.5, (4, units)) - [[0], [1], [1], [0]]
        names = [self.constant(row, f"{name}.{p}") for p, row in zip(parts, values, strict=True)]
        return self.op("BatchNormalization", x, *names)

    def relu(self, x):
        return self.op("Relu", x)

    def head(self, x, inputs, classes=5):
        return self.dense(
            self.op("Flatten", self.op("GlobalAveragePool", x)), "head", inputs, classes
        )

    def plant(self, prefix, source, twin, scale=1):
        """Make unit `twin` a copy of unit `source` in all the constants named `prefix`.…"""
        for name, value in self.weights.items():
            if name.startswith(f"{prefix}."):
                value[twin] = scale * value[source]

    def _bias(self, name, units):
        return self.constant(self.random.normal(0, 0.2, units), f"{name}.bias")

    def model(self, *outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
            for name, (shape, dtype) in self.inputs.items()
        ]
        graph = helper.make_graph(
            self.nodes,
            "test",
            inputs,
            [ValueInfoProto(name=name) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in self.weights.items()],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])

    def saved(self, path, *outputs):
        path.write_bytes(self.model(*outputs).SerializeToString())
        return path

    def graph(self, *outputs):
        return Graph(self.model(*outputs).SerializeToString())


def samples(graph, count, seed=1):
    return np.random.default_rng(seed).normal(size=(count, *graph.sample_shape)).astype(np.float32)


def reference(content, x, output=0):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options)
    given = x if isinstance(x, dict) else {session.get_inputs()[0].name: x}
    return session.run(None, given)[output]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


# Each of these builds a network in which the layer "a" has 8 units and can shrink.


def plain(b):
    x = b.op("MaxPool", b.relu(b.conv("x", "a", 3, 8)), kernel_shape=[2, 2], strides=[2, 2])
    return b.head(b.relu(b.conv(x, "b", 8, 6)), 6)


def residual(b):
    stem = b.relu(b.conv("x", "stem", 3, 4))
    inner = b.relu(b.norm(b.conv(stem, "a", 4, 8), "a.norm", 8))
    return b.head(b.relu(b.op("Add", b.conv(inner, "b", 8, 4), stem)), 4)


def flattened(b):
    x = b.op("Reshape", b.relu(b.conv("x", "a", 3, 8, strides=[2, 2])), b.constant([-1, 128]))
    return b.dense(x, "b", 128, 5)


def flattened_channels_last(b):
    x = b.op("Transpose", b.relu(b.conv("x", "a", 3, 8, strides=[2, 2])), perm=[0, 2, 3, 1])
    return b.dense(b.op("Flatten", x), "b", 128, 5)


def computed_shape(b):
    x = b.relu(b.conv("x", "a", 3, 8))
    count = b.op("Shape", x, end=1)
    x = b.op("Reshape", x, b.op("Concat", count, b.constant([8, 64]), axis=0))
    return b.dense(b.op("ReduceMean", x, axes=[2], keepdims=0), "b", 8, 5)


def concatenated(b):
    sides = [b.relu(b.conv("x", name, 3, units)) for name, units in [("side", 4), ("a", 8)]]
    return b.head(b.conv(b.op("Concat", "x", *sides, axis=1), "b", 15, 6), 6)


def depthwise(b):
    x = b.op("Clip", b.conv("x", "a", 3, 8, 1), b.constant(0.0), b.constant(6.0))
    x = b.relu(b.conv(x, "a.depthwise", 1, 8, group=8))
    return b.head(b.conv(x, "b", 8, 6, 1), 6)


def norm_after_activation(b):
    x = b.op("PRelu", b.conv("x", "a", 3, 8), b.normal(8, 1, 1, name="a.slope"))
    return b.head(b.conv(b.norm(x, "a.norm", 8), "b", 8, 6), 6)


def transformer(b):
    tokens = b.op("Reshape", "x", b.constant([0, 16, 12]))
    x = b.linear(tokens, "a", 12, 8)
    gate = b.op("Add", b.op("Erf", b.op("Div", x, b.constant(2**0.5))), b.constant(1.0))
    x = b.linear(b.op("Mul", b.op("Mul", x, gate), b.constant(0.5)), "b", 8, 12)
    return b.op("ReduceMean", b.op("Add", tokens, x), axes=[1], keepdims=0)


def perceptron(b):
    return b.dense(b.relu(b.dense(b.op("Flatten", "x"), "a", 192, 8)), "b", 8, 5)


SCALE_FREE = [plain, flattened, flattened_channels_last, computed_shape, concatenated, perceptron]
NETWORKS = [*SCALE_FREE, residual, depthwise, norm_after_activation, transformer]


def built(network, twin_scale=None, **options):
    """With `twin_scale`, unit 5 of "a" is that multiple of unit 2."""
    builder = Builder((3, 8, 8), **options)
    output = network(builder)
    if twin_scale:
        builder.plant("a", 2, 5, twin_scale)
    return builder.graph(output)
