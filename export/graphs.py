"""Rewriting ONNX graphs so that onnxruntime loads them and runs them fast."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge.arrays import Floats

# What onnxruntime 1.23, the last for JetPack 6, accepts.
IR_VERSION = 10
OPSET = 17


def constants(model: onnx.ModelProto) -> dict[str, Floats]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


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


def rebuilt(model: onnx.ModelProto, nodes: Iterable[onnx.NodeProto], values: dict[str, Floats]) -> onnx.ModelProto:
    return assemble(nodes, values, model.graph.input, model.graph.output)


def fold_quantized_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Turn each blockwise DequantizeLinear, and the Reshape after it, into a float constant."""
    values, nodes = constants(model), []
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear":
            settings = {attribute.name: attribute.i for attribute in node.attribute}
            stored, *per_block = (values[name].astype(np.float32) for name in node.input)
            axis, kept = settings["axis"], range(stored.shape[settings["axis"]])
            scale, zero = (part.repeat(settings["block_size"], axis).take(kept, axis) for part in per_block)
            values[node.output[0]] = (stored - zero) * scale
        elif node.op_type == "Reshape" and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]].reshape(values[node.input[1]].tolist())
        else:
            nodes.append(node)
    return rebuilt(model, nodes, values)


def free_input_size(model: onnx.ModelProto) -> onnx.ModelProto:
    """Let the fully convolutional detector take any height and width."""
    model = rebuilt(model, model.graph.node, constants(model))
    _, _, height, width = model.graph.input[0].type.tensor_type.shape.dim
    height.dim_param, width.dim_param = "height", "width"
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[1].dim_param = f"{output.name}_cells"
    return model


def rewrite_prelu(model: onnx.ModelProto) -> onnx.ModelProto:
    """PRelu(x) = (1 - a) Relu(x) + a x, as depthwise convolutions, which stay in onnxruntime's fast layout."""
    values, nodes = constants(model), []
    for node in model.graph.node:
        if node.op_type != "PRelu":
            nodes.append(node)
            continue
        x, y, slope = node.input[0], node.output[0], values[node.input[1]].reshape(-1, 1, 1, 1)
        values[f"{y}/slope"], values[f"{y}/rest"] = slope, 1 - slope
        nodes += [
            helper.make_node("Relu", [x], [f"{y}/relu"]),
            helper.make_node("Conv", [f"{y}/relu", f"{y}/rest"], [f"{y}/bent"], group=len(slope)),
            helper.make_node("Conv", [x, f"{y}/slope"], [f"{y}/straight"], group=len(slope)),
            helper.make_node("Add", [f"{y}/bent", f"{y}/straight"], [y]),
        ]
    return rebuilt(model, nodes, values)
