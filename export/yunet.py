"""YuNet, from its published file to a graph that takes any size and has one head for each stride."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from doorsight.edge.vision.detector import CELL_PARTS, STRIDES
from doorsight.export.builder import CHANNELS_LAST
from doorsight.export.onnx_io import assemble, float_graph


def yunet_graph(published: bytes) -> bytes:
    """From "input", (1, 3, height, width) BGR 0-255, to (1, rows, columns, 16) for each stride.

    The four published heads of a stride read the same features and have 16 channels in all. Side by side they cost
    what one does, since onnxruntime pads channels to whole vectors.
    """
    nodes, values = float_graph(onnx.load_from_string(published))
    maker = {node.output[0]: node for node in nodes}
    heads = []
    outputs = []
    for stride in STRIDES:
        depthwise = [_last_convolution(maker, f"{part}_{stride}") for part in CELL_PARTS]
        pointwise = [maker[node.input[0]] for node in depthwise]
        mixed, spread, cells = (f"{name}_{stride}" for name in ("mixed", "spread", "cells"))
        for name, parts in ((mixed, pointwise), (spread, depthwise)):
            values[f"{name}_weights"] = np.concatenate([values[part.input[1]] for part in parts])
            values[f"{name}_bias"] = np.concatenate([values[part.input[2]] for part in parts])
        channels = len(values[f"{mixed}_bias"])
        heads += [
            helper.make_node("Conv", [pointwise[0].input[0], f"{mixed}_weights", f"{mixed}_bias"], [mixed]),
            helper.make_node(
                "Conv", [mixed, f"{spread}_weights", f"{spread}_bias"], [spread], group=channels, pads=[1] * 4
            ),
            helper.make_node("Transpose", [spread], [cells], perm=CHANNELS_LAST),
        ]
        outputs.append(helper.make_tensor_value_info(cells, TensorProto.FLOAT, [1, None, None, channels]))
    trunk = nodes[: max(index for index, node in enumerate(nodes) if node.op_type == "Relu") + 1]
    image = helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, "height", "width"])
    return bytes(assemble(trunk + heads, values, [image], outputs).SerializeToString())


def _last_convolution(maker: dict[str, onnx.NodeProto], output: str) -> onnx.NodeProto:
    while maker[output].op_type != "Conv":
        output = maker[output].input[0]
    return maker[output]
