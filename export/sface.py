"""SFace, from its published file to the variants that a bundle carries.

It is a chain of 27 convolutions, depthwise and 1 x 1 by turns, and a linear head. The head is always in 8 bits, as its
6.4 million weights are bound by memory. The "-int8" variants also compute the larger 1 x 1 convolutions in 8 bits.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import onnx

from doorsight.edge.arrays import Floats
from doorsight.edge.vision.models import Extractor
from doorsight.export.builder import ACTIVATIONS, Activation, Layer, Quantized, Writer, batch_norm, written_variants
from doorsight.export.onnx_io import float_graph

EXTRACTOR = Extractor("sface", 112, 112, 128)
INTEGER_LAYERS = range(6, 27, 2)  # earlier ones gain no time in 8 bits, and lose the most accuracy
REACH = 6  # standard deviations that a channel is expected to span on each side


@cache  # The page trains again and again, and there is one pinned file.
def sface_graphs(published: bytes) -> Mapping[str, bytes]:
    layers, spans, head, bias = _read(published)
    _flip_steep_channels(layers)
    for index in INTEGER_LAYERS:
        _even_out_inputs(layers, index, spans[index - 1])
    matrices = {index: Quantized.of(layers[index].weights[:, :, 0, 0]) for index in INTEGER_LAYERS}
    for index in INTEGER_LAYERS:  # half precision keeps all that was published, which is 8 bits
        layers[index] = replace(layers[index], weights=layers[index].weights.astype(np.float16))

    def write(activation: Activation, integer: dict[int, Quantized]) -> Writer:
        writer = Writer(activation)
        x = writer.node("Sub", "image", writer.constant(127.5))
        for index, layer in enumerate(layers):
            x = writer.integer_layer(x, layer, integer[index]) if index in integer else writer.layer(x, layer)
        writer.integer_product(writer.node("Flatten", x), head, bias)
        return writer

    variants: dict[str, Writer] = {activation: write(activation, {}) for activation in ACTIVATIONS}
    variants |= {"max-int8": write("max", matrices), "split-int8": write("split", matrices)}
    return written_variants("embedder", variants, EXTRACTOR.width, EXTRACTOR.dimensions)


def _read(published: bytes) -> tuple[list[Layer], list[Floats], Quantized, Floats]:
    """The layers, the largest size to expect of each one's channels, and the head with its bias."""
    nodes, values = float_graph(onnx.load_from_string(published))

    def nodes_of(operator: str) -> list[tuple[list[Floats], dict[str, onnx.AttributeProto]]]:
        return [
            ([values[name] for name in node.input[1:]], {attribute.name: attribute for attribute in node.attribute})
            for node in nodes
            if node.op_type == operator
        ]

    *norms, before, after = ((parts, settings["epsilon"].f) for parts, settings in nodes_of("BatchNormalization"))
    layers = []
    spans = []
    for ([weights], settings), norm, ([slope], _) in zip(nodes_of("Conv"), norms, nodes_of("PRelu"), strict=True):
        scale, shift = batch_norm(*norm)
        layers.append(Layer(weights * scale.reshape(-1, 1, 1, 1), shift, slope.ravel(), settings["strides"].ints[0]))
        deviation, mean, *_ = norm[0]  # batch norm has recorded them, so no sample faces are needed
        reach = REACH * np.abs(deviation)
        spans.append(np.maximum(mean + reach, np.abs(slope.ravel() * (mean - reach))))
    layers[0] = layers[0].scaled_inputs(np.full(3, 1 / 128, np.float32))

    (([weights, bias], _),) = nodes_of("Gemm")
    scale, shift = (part.repeat(weights.shape[1] // len(part)) for part in batch_norm(*before))
    last_scale, last_shift = batch_norm(*after)
    head = Quantized.of(weights * scale)
    bias = (bias + np.einsum("ij,j", weights, shift)) * last_scale + last_shift
    return layers, spans, replace(head, scales=head.scales * last_scale), bias


def _flip_steep_channels(layers: list[Layer]) -> None:
    """PRelu(x; a) = -a PRelu(-x; 1 / a), so every slope can be under 1, as the fast variants want."""
    for index in range(len(layers) - 1):
        layer = layers[index]
        if layer.slope is not None and (layer.slope > 1).any():
            steep = layer.slope > 1
            flipped = layer.scaled_outputs(np.where(steep, np.float32(-1), 1))
            layers[index] = replace(flipped, slope=np.where(steep, 1 / layer.slope, layer.slope))
            layers[index + 1] = layers[index + 1].scaled_inputs(np.where(steep, -layer.slope, 1))


def _even_out_inputs(layers: list[Layer], index: int, spans: Floats) -> None:
    """Share the spread between channels among a layer's inputs and its weights, since both get rounded.

    This changes no result, as PRelu(c x) = c PRelu(x) for any positive c.
    """
    weights = layers[index].weights[:, :, 0, 0]
    demand = np.linalg.norm(weights / np.abs(weights).max(axis=1, keepdims=True), axis=0)
    factors = demand**0.4 / spans**0.6
    layers[index - 1] = layers[index - 1].scaled_outputs(factors)
    layers[index] = layers[index].scaled_inputs(1 / factors)
