"""Reading the published ONNX graphs, and putting together ones that every board's onnxruntime loads."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from doorsight.edge.arrays import Floats

# What onnxruntime 1.23, the last for JetPack 6, accepts.
IR_VERSION = 10
OPSET = 17


def assemble(
    nodes: Iterable[onnx.NodeProto],
    values: dict[str, Floats],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[onnx.ValueInfoProto],
) -> onnx.ModelProto:
    """A model of `nodes`, with only those constants that they use."""
    nodes = list(nodes)
    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "doorsight",
        [value for value in inputs if value.name in used - values.keys()],
        list(outputs),
        [numpy_helper.from_array(value, name) for name, value in values.items() if name in used],
    )
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def float_graph(model: onnx.ModelProto) -> tuple[list[onnx.NodeProto], dict[str, Floats]]:
    """The nodes and constants, with each blockwise DequantizeLinear and its Reshape turned into a float constant."""
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear":
            stored, scale, zero = (values[name] for name in node.input)
            # The published files' blocks run along the last axis.
            block = next(attribute.i for attribute in node.attribute if attribute.name == "block_size")
            scale, zero = (part.repeat(block, axis=-1)[..., : stored.shape[-1]] for part in (scale, zero))
            values[node.output[0]] = np.subtract(stored, zero, dtype=np.float32) * scale
        elif node.op_type == "Reshape" and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]].reshape(values[node.input[1]].tolist())
        else:
            nodes.append(node)
    return nodes, values
