"""Reverse-mode differentiation: the chain rule, from a model's last node to its first."""

from collections import defaultdict
from collections.abc import Sequence

from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from fieldlab.core.arrays import Floats
from fieldlab.core.control import checkpoint
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed
from fieldlab.graphs.gradient import elementwise, linear, moving, normalising
from fieldlab.graphs.gradient.tape import NoRule, Tape
from fieldlab.graphs.reading.nodes import attribute, needed_nodes, operator, reads
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.sessions import OnnxSession

RULES = elementwise.RULES | linear.RULES | moving.RULES | normalising.RULES
# A small change of their input leaves these operators' results as they are.
STEPWISE = {"Shape", "Size", "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "IsNaN"}
STEPWISE |= {"ArgMax", "ArgMin", "Sign", "Floor", "Ceil"}
SEED = "fieldlab/seed"


class MissingRule(FieldlabError):
    """A gradient would have to pass through operators that have no rule."""

    def __init__(self, operators: Sequence[str]) -> None:
        super().__init__(f"Fieldlab has no rule for the gradient of {listed(list(operators))}.")
        self.operators = tuple(operators)


class BackwardPass:
    """A backward pass gives the gradients of Σ seed · target. Several threads may run it at once.

    Parameters
    ----------
    forward : the result of `forward_part`, which is used up. Its first output is the target.
    sources : the tensors whose gradients are wanted.

    Attributes
    ----------
    reached : the sources that have a gradient.
    missing : the operators without a rule, which cut other sources off.
    """

    def __init__(self, forward: Wiring, sources: Sequence[str]) -> None:
        self._input = forward.input.ports[0].name
        self._outputs = forward.outputs
        self.target_shape = forward.shapes[forward.outputs[0]]
        self.batch_shape = forward.shapes[self._input]
        tape = Tape(forward)
        gradients, self.missing = _differentiate(tape, sources)
        if not gradients and self.missing:
            raise MissingRule(self.missing)
        if not gradients:
            raise FieldlabError("These values do not change smoothly with the model's input.")
        self.reached = list(gradients)
        # Each needs a name of its own, though an Add passes one gradient to both of its inputs.
        self._gradients = [tape.op("Identity", name) for name in gradients.values()]
        checkpoint()
        self._session = OnnxSession(self._model(tape))

    def run(self, samples: Floats, seed: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Return the forward part's outputs and the sources' gradients, by the tensors' names."""
        wanted = self._outputs + self._gradients
        results = self._session.run(wanted, {self._input: samples, SEED: seed})
        count = len(self._outputs)
        values = dict(zip(self._outputs, results[:count], strict=True))
        return values, dict(zip(self.reached, results[count:], strict=True))

    def _model(self, tape: Tape) -> bytes:
        extra = ModelProto()
        graph = extra.graph
        graph.node.extend(needed_nodes(tape.nodes, self._gradients))
        graph.initializer.extend(tape.constants)
        seed = helper.make_tensor_value_info(SEED, TensorProto.FLOAT, self.target_shape)
        graph.input.append(seed)
        graph.output.extend(ValueInfoProto(name=name) for name in self._gradients)
        # Protocol buffers that are written one after the other are read as one.
        return bytes(tape.wiring.model.SerializeToString() + extra.SerializeToString())


def _differentiate(tape: Tape, sources: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the name of each source's gradient, and the operators that had no rule."""
    wiring = tape.wiring
    smooth = _smooth_in(wiring, sources)
    terms: dict[str, list[str]] = defaultdict(list, {wiring.outputs[0]: [SEED]})
    cut_off: set[str] = set()  # a part of their gradient is unknown
    missing = []

    def total(name: str) -> str:
        if len(terms[name]) > 1:
            terms[name] = [tape.op("Sum", *terms[name])]
        return terms[name][0] if terms[name] else tape.zeros(tape.shape(name))

    for node in reversed(wiring.nodes):
        inputs = [name for name in reads(node) if name in smooth]
        is_cut_off = not cut_off.isdisjoint(node.output)
        is_used = is_cut_off or any(terms[name] for name in node.output)
        if not (inputs and is_used) or _is_stepwise(node):
            continue
        if operator(node) not in RULES:
            missing.append(operator(node))
        if operator(node) not in RULES or is_cut_off:
            cut_off.update(inputs)
            continue
        try:
            gradient = total(node.output[0])
            if node.op_type == "Split":
                parts = map(total, node.output)
                gradient = tape.op("Concat", *parts, axis=attribute(node, "axis", 0))
            for place, name in enumerate(node.input):
                if name in smooth:
                    terms[name].append(RULES[node.op_type](tape, node, gradient, place))
        except NoRule as use:
            missing.append(str(use))
            cut_off.update(inputs)
        checkpoint()
    reached = [name for name in sources if terms[name] and name not in cut_off]
    return {name: total(name) for name in reached}, list(dict.fromkeys(missing))


def _smooth_in(wiring: Wiring, sources: Sequence[str]) -> set[str]:
    """Return the tensors that change when the sources change a little."""
    smooth = set(sources)
    for node in wiring.nodes:
        if not smooth.isdisjoint(reads(node)) and not _is_stepwise(node):
            smooth.update(name for name in node.output if name)
    return smooth


def _is_stepwise(node: NodeProto) -> bool:
    if node.op_type == "Cast":
        return bool(attribute(node, "to") != TensorProto.FLOAT)
    return node.op_type in STEPWISE
