"""Writing one network in several variants, since the fastest differs by processor.

onnxruntime's PRelu is slower than the convolutions around it, so each variant spells it differently, and exactly:

    prelu   the operator itself, which GPUs fuse
    max     max(x, a x), two vectorized passes
    split   a x + (1 - a) relu(x), in the channel-blocked layout that x86 convolutions use
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Literal

import msgspec
import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from doorsight.edge.arrays import Floats
from doorsight.edge.vision.autotune import REFERENCE, Variant, variant_role
from doorsight.export.onnx_io import assemble

Activation = Literal["prelu", "max", "split"]
ACTIVATIONS: tuple[Activation, ...] = ("prelu", "max", "split")
CHANNELS_LAST = [0, 2, 3, 1]
CHANNELS_FIRST = [0, 3, 1, 2]


@dataclass(frozen=True)
class Layer:
    """A convolution with its batch norm folded in, and then PRelu if there is a slope. 3 x 3 kernels are padded."""

    weights: Floats  # (outputs, inputs, size, size), or (channels, 1, size, size) if depthwise
    bias: Floats
    slope: Floats | None = None
    stride: int = 1

    @property
    def depthwise(self) -> bool:
        return bool(self.weights.shape[1] == 1)

    def scaled_outputs(self, factors: Floats) -> "Layer":
        return replace(self, weights=self.weights * factors.reshape(-1, 1, 1, 1), bias=self.bias * factors)

    def scaled_inputs(self, factors: Floats) -> "Layer":
        return replace(self, weights=self.weights * factors.reshape((-1, 1, 1, 1) if self.depthwise else (-1, 1, 1)))


def batch_norm(parts: Sequence[Floats], epsilon: float) -> tuple[Floats, Floats]:
    """From gain, offset, mean and variance to the scale and shift that they come to."""
    gain, offset, mean, variance = parts
    scale = gain / np.sqrt(variance + np.float32(epsilon))
    return scale, offset - mean * scale


@dataclass(frozen=True)
class Quantized:
    """A matrix (inputs, outputs) in 8 bits, with a scale for each output."""

    values: NDArray[np.int8]
    scales: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Quantized":
        scales = np.maximum(np.abs(rows).max(axis=1), 1e-20) / 127
        return cls(np.rint(rows / scales[:, None]).astype(np.int8).T.copy(), scales)


class Writer:
    """Collects the nodes of one variant. Each method takes the name of its input and returns that of its output."""

    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        """Named after its content, so that variants share what they have in common."""
        array = np.ascontiguousarray(value, dtype)
        name = f"{hashlib.sha256(array.data).hexdigest()[:12]}{array.shape}"
        self.constants[name] = array
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def layer(self, x: str, layer: Layer) -> str:
        gain = self._gain(layer)
        if layer.weights.dtype == np.float16:  # stored once for all variants; onnxruntime computes the rest on loading
            weights = self.node("Cast", self.constant(layer.weights, np.float16), to=TensorProto.FLOAT)
            if (gain != 1).any():
                weights = self.node("Mul", weights, self.constant(gain.reshape(-1, 1, 1, 1)))
        else:
            weights = self.constant(layer.scaled_outputs(gain).weights)
        shape = {"strides": [layer.stride] * 2, "pads": [int(layer.weights.shape[2] == 3)] * 4}
        group = len(gain) if layer.depthwise else 1
        x = self.node("Conv", x, weights, self.constant(layer.bias * gain), group=group, **shape)
        return self._activate(x, layer)

    def integer_layer(self, x: str, layer: Layer, matrix: Quantized) -> str:
        """A 1 x 1 `layer`, computed with its weights as `matrix`."""
        gain = self._gain(layer)
        x = self.node("Transpose", x, perm=CHANNELS_LAST)
        x = self.integer_product(x, replace(matrix, scales=matrix.scales * gain), layer.bias * gain)
        x = self.node("Transpose", x, perm=CHANNELS_FIRST)
        if self.activation == "split":  # only a lone convolution takes a tensor straight into the blocked layout
            x = self._per_channel(x, np.ones_like(gain))
        return self._activate(x, layer)

    def integer_product(self, x: str, matrix: Quantized, bias: Floats) -> str:
        """x @ matrix + bias, with x rounded to 8 bits over its own range. onnxruntime makes it one operator."""
        rounded, step, zero = (f"{part}{len(self.nodes)}" for part in ("rounded", "step", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], [rounded, step, zero]))
        x = self.node("MatMulInteger", rounded, self.constant(matrix.values, np.int8), zero)
        scales = self.node("Mul", step, self.constant(matrix.scales))
        x = self.node("Mul", self.node("Cast", x, to=TensorProto.FLOAT), scales)
        return self.node("Add", x, self.constant(bias))

    def _gain(self, layer: Layer) -> Floats:
        """The split variant wants (1 - a) x from the convolution, which saves it a pass."""
        if self.activation == "split" and layer.slope is not None and (layer.slope < 1).all():
            return 1 - layer.slope
        return np.ones_like(layer.bias)

    def _activate(self, x: str, layer: Layer) -> str:
        slope = layer.slope
        if slope is None:
            return x
        if self.activation == "split":
            bent = self.node("Relu", x) if (slope < 1).all() else self._per_channel(self.node("Relu", x), 1 - slope)
            return self.node("Add", self._per_channel(x, slope / self._gain(layer)), bent)
        slopes = self.constant(slope.reshape(-1, 1, 1))
        if self.activation == "max" and (slope <= 1).all():
            return self.node("Max", x, self.node("Mul", x, slopes))
        return self.node("PRelu", x, slopes)

    def _per_channel(self, x: str, factors: Floats) -> str:
        return self.node("Conv", x, self.constant(factors.reshape(-1, 1, 1, 1)), group=len(factors))


def written_variants(role: str, variants: dict[str, Writer], side: int, outputs: int) -> dict[str, bytes]:
    """A network's graphs, as `autotune` reads them. Each variant goes from "image" to its last node's output."""
    constants = {name: value for writer in variants.values() for name, value in writer.constants.items()}
    weights = [
        onnx.ModelProto(graph=onnx.GraphProto(initializer=[numpy_helper.from_array(value, name)])).SerializeToString()
        for name, value in constants.items()
    ]
    places = dict(zip(constants, pairwise(accumulate(map(len, weights), initial=0)), strict=True))
    graphs = {}
    for variant, writer in variants.items():
        nodes = assemble(
            writer.nodes,
            {},
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, side, side])],
            [helper.make_tensor_value_info(writer.nodes[-1].output[0], TensorProto.FLOAT, [1, outputs])],
        ).SerializeToString()
        graphs[variant_role(role, variant)] = msgspec.msgpack.encode(
            Variant([places[name] for name in writer.constants], nodes)
        )
        if variant == REFERENCE:
            graphs[role] = b"".join([*weights, nodes])
    return graphs
