"""Every gradient rule, against finite differences of onnxruntime's own forward pass."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import NETWORKS, Builder

from fieldlab.graphs.gradient.backward import RULES, BackwardPass, MissingRule
from fieldlab.graphs.gradient.forward import forward_part
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.sessions import OnnxSession

SHAPE = (4, 6, 8)


def op(kind, *constants, **attributes):
    def build(b):
        inputs = [c if isinstance(c, str) else b.constant(c) for c in constants]
        return b.op(kind, "x", *inputs, **attributes)

    return build


def positive(kind, *constants):
    return lambda b: b.op(kind, b.op("Exp", "x"), *map(b.constant, constants))


def gated(kind):
    """Both inputs vary, and the second is broadcast."""
    return lambda b: b.op(kind, "x", b.op("Exp", b.op("GlobalAveragePool", "x")))


def conv(kind, *shape, **attributes):
    return lambda b: b.op(kind, "x", b.normal(*shape), **attributes)


def split(b):
    b.nodes.append(helper.make_node("Split", ["x", b.constant([1, 2, 1])], list("pqr"), axis=1))
    return b.op("Mul", "p", "q")


SIMPLE = "Relu LeakyRelu Elu Sigmoid HardSigmoid HardSwish Tanh Softplus Gelu Mish Erf Exp Abs Neg"
SIMPLE += " Identity Dropout Flatten GlobalAveragePool GlobalMaxPool Softmax LogSoftmax"
POOLS = [
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [5, 5], "pads": [2, 2, 2, 2]},
    {"kernel_shape": [2, 3], "strides": [2, 3]},
]
CASES = [
    *map(op, SIMPLE.split()),
    *map(positive, ["Log", "Sqrt", "Reciprocal"]),
    *map(gated, ["Add", "Sum", "Sub", "Mul", "Div", "Max", "Min"]),
    *(op(kind, **pool) for kind in ("MaxPool", "AveragePool") for pool in POOLS),
    op("AveragePool", count_include_pad=1, **POOLS[0]),
    positive("Pow", 1.5),
    op("Clip", 0.0, 1.0),
    op("Clip", "", 0.5),
    op("PRelu", np.linspace(0.1, 0.4, 4).reshape(4, 1, 1)),
    op("Cast", to=TensorProto.FLOAT),
    op("CastLike", 1.0),
    op("Softmax", axis=1),
    op("Reshape", [0, 8, -1]),
    op("Transpose", perm=[0, 2, 3, 1]),
    op("Slice", [1, 0], [6, 8], [2, 3], [2, 3]),
    op("Gather", [2, 0, 2], axis=1),
    op("Gather", 0, axis=2),
    op("Tile", [1, 2, 1, 1]),
    op("DepthToSpace", blocksize=2, mode="CRD"),
    op("SpaceToDepth", blocksize=2),
    op("Pad", [0, 1, 2, 0, 0, 0, 1, 3], 0.5),
    op("Pad", [0, 0, 2, 1, 0, 0, 1, 3], mode="reflect"),
    op("Resize", "", [1.0, 1, 2, 2]),
    op("Resize", "", [1.0, 1, 1.7, 2], mode="linear"),
    op("Resize", "", "", [9, 5], axes=[2, 3], mode="cubic"),
    op("Resize", "", [1.0, 1, 2, 2], mode="linear", coordinate_transformation_mode="align_corners"),
    op("ReduceMean", [-1, 2], keepdims=0),
    op("ReduceSum", [1]),
    op("ReduceMin", [2, 3]),
    op("ReduceMax", [1], keepdims=0),
    op("LayerNormalization", np.linspace(-1, 2, 8), np.ones(8)),
    op("InstanceNormalization", np.linspace(-1, 2, 4), np.ones(4)),
    conv("Conv", 6, 4, 3, 3, pads=[1, 0, 2, 1]),
    conv("Conv", 6, 2, 3, 2, group=2, dilations=[2, 1]),
    conv("Conv", 4, 1, 3, 3, group=4, strides=[2, 2], auto_pad="SAME_UPPER"),
    conv("Conv", 6, 4, 1, 1, strides=[2, 2]),
    conv("Conv", 6, 4, 1, 1, pads=[1, 1, 1, 1]),
    conv("Conv", 6, 4, 5, 5, strides=[2, 3], pads=[2, 2, 2, 2]),
    conv("ConvTranspose", 4, 3, 2, 2, strides=[2, 2]),
    conv("ConvTranspose", 4, 3, 3, 3, strides=[2, 2], pads=[1] * 4, output_padding=[1, 1], group=2),
    conv("MatMul", 8, 3),
    split,
    lambda b: b.norm("x", "norm", 4),
    lambda b: b.dense(b.op("Flatten", "x"), "dense", 192, 5),
    lambda b: b.op("MatMul", "x", b.op("Transpose", "x", perm=[0, 1, 3, 2])),
    lambda b: b.op("Concat", b.op("Tanh", "x"), "x", axis=-1),
    lambda b: b.op("Squeeze", b.op("Unsqueeze", "x", b.constant([2])), b.constant([2])),
    lambda b: b.op("Expand", b.op("GlobalAveragePool", "x"), b.op("Shape", "x")),
    lambda b: b.op("Where", b.op("Less", "x", b.constant(0.0)), b.op("Tanh", "x"), "x"),
]


def graph_of(build, shape=SHAPE, opset=20, **options):
    builder = Builder(shape, **options)
    model = builder.model(build(builder))
    model.ir_version = 9
    model.opset_import[0].version = opset
    return Graph(model.SerializeToString())


def gradient_of(graph, x, seed=None):
    backward = BackwardPass(forward_part(graph.wiring, x.shape, graph.wiring.outputs), ["x"])
    if seed is None:
        seed = np.random.default_rng(1).normal(size=backward.target_shape).astype(np.float32)
    return backward.run(x, seed)[1]["x"], seed


def assert_matches_differences(graph):
    random = np.random.default_rng(0)
    # The values lie well apart, so that no step changes which is the largest.
    values = np.linspace(-4, 4, 2 * np.prod(graph.sample_shape), dtype=np.float32)
    x = random.permutation(values).reshape(2, *graph.sample_shape)
    gradient, seed = gradient_of(graph, x)
    session = OnnxSession(graph.content)

    def value(at):
        return np.sum(session.run(graph.wiring.outputs, {"x": at})[0] * seed, dtype=np.float64)

    places = random.permutation(x.size)[:96]
    steps = 0.004 * np.eye(x.size, dtype=np.float32)[places].reshape(-1, *x.shape)
    ahead = np.array([value(x + step) - value(x) for step in steps]) / 0.004
    behind = np.array([value(x) - value(x - step) for step in steps]) / 0.004
    expected = (ahead + behind) / 2
    # Where a step crosses a kink, such as ReLU's, the two sides disagree and tell nothing.
    tolerance = 0.01 * np.abs(expected).max()
    is_smooth = np.abs(ahead - behind) < 2 * tolerance
    assert is_smooth.mean() > 0.7
    errors = np.abs(gradient.flat[places] - expected)
    assert errors[is_smooth].max() < 1.5 * tolerance


@pytest.mark.parametrize("build", CASES)
def test_a_rule_matches_finite_differences(build):
    assert_matches_differences(graph_of(build))


def test_every_rule_has_a_case():
    builder = Builder(SHAPE)
    for build in CASES:
        build(builder)
    assert set(RULES) <= {node.op_type for node in builder.nodes}


@pytest.mark.parametrize("network", NETWORKS)
def test_a_whole_network_matches_finite_differences(network):
    assert_matches_differences(graph_of(network, (3, 8, 8), opset=17))


def test_an_old_opset_keeps_its_meaning():
    """Before opset 13, a softmax spans all the axes from its own on."""
    assert_matches_differences(
        graph_of(lambda b: b.op("Softmax", op("Clip", min=-1.0)(b)), opset=9)
    )


def test_half_precision_is_widened():
    x = np.random.default_rng(0).normal(size=(2, *SHAPE)).astype(np.float32)
    build = conv("Conv", 6, 4, 3, 3)
    expected, seed = gradient_of(graph_of(build), x)
    found, _ = gradient_of(graph_of(build, dtype=np.float16), x, seed)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_missing_rule_is_named_and_never_gives_half_a_gradient():
    graph = graph_of(lambda b: b.op("Add", "x", b.op("Cos", b.op("LRN", "x", size=3))))
    with pytest.raises(MissingRule, match=r"Cos.*LRN"):
        gradient_of(graph, np.zeros((2, *SHAPE), np.float32))
