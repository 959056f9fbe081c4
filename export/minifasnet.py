"""The MiniFASNet liveness networks as ONNX graphs: "image", (1, 3, side, side) BGR 0-255, to logits."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import onnx

from doorsight.edge.arrays import Floats
from doorsight.export.builder import ACTIVATIONS, Activation, Layer, Writer, batch_norm, written_variants
from doorsight.export.onnx_io import float_graph
from doorsight.export.torch_checkpoint import read_state_dict

SIDE = 80
CLASSES = 3
CLOSEUP_SIDE = 128
CLOSEUP_CLASSES = 2
EPSILON = 1e-5
CHANNEL_STEP = 4  # onnxruntime's blocked layout takes only multiples of it


@cache
def minifasnet_graphs(role: str, checkpoint: bytes) -> Mapping[str, bytes]:
    """Either variant: channel counts, block counts and squeeze-and-excitation follow from the weights."""
    weights = {name.removeprefix("module."): value for name, value in read_state_dict(checkpoint).items()}
    return written_variants(role, {variant: _MiniFASNet(variant, weights) for variant in ACTIVATIONS}, SIDE, CLASSES)


@cache
def closeup_graphs(role: str, published: bytes) -> Mapping[str, bytes]:
    """The MiniFASNet that was trained on CelebA-Spoof. It is published as ONNX, for RGB from 0 to 1."""
    nodes, values = float_graph(onnx.load_from_string(published))
    variants: dict[str, Writer] = {variant: _Rewritten(variant, nodes, values) for variant in ACTIVATIONS}
    return written_variants(role, variants, CLOSEUP_SIDE, CLOSEUP_CLASSES)


class _Rewritten(Writer):
    def __init__(self, activation: Activation, nodes: list[onnx.NodeProto], values: dict[str, Floats]) -> None:
        super().__init__(activation)
        slopes = {node.input[0]: values[node.input[1]].ravel() for node in nodes if node.op_type == "PRelu"}
        names = {nodes[0].input[0]: "image"}
        *body, linear, norm, logits = nodes
        for node in body:
            x = names.get(node.input[0], "")
            if node.op_type == "Conv":
                weights, bias = (values[name] for name in node.input[1:])
                weights = weights[:, ::-1] / 255 if x == "image" else weights
                stride = next(attribute.ints[0] for attribute in node.attribute if attribute.name == "strides")
                layer = Layer(weights, bias, slopes.get(node.output[0]), stride)
                x = self.layer(x, _widened(layer, keep_inputs=x == "image"))
            elif node.op_type in ("Add", "Mul", "Relu", "Sigmoid", "GlobalAveragePool"):
                x = self.node(node.op_type, *(names[name] for name in node.input))
            names[node.output[0]] = x  # a PRelu went with its convolution, and the other nodes only flatten
        scale, shift = batch_norm([values[name] for name in norm.input[1:]], EPSILON)
        first = values[linear.input[1]]
        second = values[logits.input[1]]
        x = self.node("Flatten", names[linear.input[0]])
        self.node("Gemm", x, self.constant(first * scale @ second), self.constant(shift @ second))


class _MiniFASNet(Writer):
    def __init__(self, activation: Activation, weights: dict[str, Floats]) -> None:
        super().__init__(activation)
        self._weights = weights
        x = self._unit(self._unit("image", "conv1", stride=2), "conv2_dw")
        for shrinking, repeated in (("conv_23", "conv_3"), ("conv_34", "conv_4"), ("conv_45", "conv_5")):
            x = self._block(x, shrinking, stride=2)
            for name in self._blocks_of(repeated):
                x = self.node("Add", self._block(x, name), x)
        x = self.node("Flatten", self._unit(self._unit(x, "conv_6_sep"), "conv_6_dw"))
        # Nothing bends between the two linear layers, so they are one.
        scale, shift = self._norm("bn")
        matrix = weights["prob.weight"] * scale @ weights["linear.weight"]
        bias = weights["prob.weight"] @ shift
        self.node("Gemm", x, self.constant(matrix), self.constant(bias), transB=1)

    def _norm(self, name: str) -> tuple[Floats, Floats]:
        parts = ("weight", "bias", "running_mean", "running_var")
        return batch_norm([self._weights[f"{name}.{part}"] for part in parts], EPSILON)

    def _convolve(self, x: str, conv: str, norm: str, slope: Floats | None = None, stride: int = 1) -> str:
        scale, shift = self._norm(norm)
        weights = self._weights[f"{conv}.weight"] * scale.reshape(-1, 1, 1, 1)
        return self.layer(x, _widened(Layer(weights, shift, slope, stride), keep_inputs=x == "image"))

    def _unit(self, x: str, name: str, stride: int = 1) -> str:
        return self._convolve(x, f"{name}.conv", f"{name}.bn", self._weights.get(f"{name}.prelu.weight"), stride)

    def _block(self, x: str, name: str, stride: int = 1) -> str:
        x = self._unit(self._unit(self._unit(x, f"{name}.conv"), f"{name}.conv_dw", stride), f"{name}.project")
        if f"{name}.se_module.fc1.weight" not in self._weights:
            return x
        gate = self.node("GlobalAveragePool", x)
        for step, bend in ((1, "Relu"), (2, "Sigmoid")):
            gate = self.node(bend, self._convolve(gate, f"{name}.se_module.fc{step}", f"{name}.se_module.bn{step}"))
        return self.node("Mul", x, gate)

    def _blocks_of(self, name: str) -> list[str]:
        end = ".project.conv.weight"
        return [key.removesuffix(end) for key in self._weights if key.startswith(f"{name}.") and key.endswith(end)]


def _widened(layer: Layer, *, keep_inputs: bool) -> Layer:
    """With channels of zeros added, which change no result. Pruning has left the networks with odd numbers of them."""
    outputs, inputs = (-count % CHANNEL_STEP for count in layer.weights.shape[:2])
    weights = np.pad(
        layer.weights, [(0, outputs), (0, 0 if keep_inputs or layer.depthwise else inputs), (0, 0), (0, 0)]
    )
    slope = None if layer.slope is None else np.pad(layer.slope, (0, outputs))
    return Layer(weights, np.pad(layer.bias, (0, outputs)), slope, layer.stride)
