"""The MiniFASNet liveness networks as ONNX graphs: "image", (1, 3, 80, 80) BGR 0-255, to three logits."""

from typing import Any

import onnx
from onnx import TensorProto, helper

from edge.arrays import Floats
from export.checkpoints import read_state_dict
from export.graphs import assemble

SIDE = 80
STATISTICS = ("weight", "bias", "running_mean", "running_var")


def minifasnet(checkpoint: bytes) -> onnx.ModelProto:
    """Either variant: channel counts, block counts and squeeze-and-excitation follow from the weights."""
    net = _Layers({name.removeprefix("module."): value for name, value in read_state_dict(checkpoint).items()})
    x = net.unit(net.unit("image", "conv1", stride=2), "conv2_dw")
    for shrinking, repeated in (("conv_23", "conv_3"), ("conv_34", "conv_4"), ("conv_45", "conv_5")):
        x = net.block(x, shrinking, stride=2)
        for name in net.blocks_of(repeated):
            x = net.add("Add", [net.block(x, name), x])
    x = net.add("Flatten", [net.unit(net.unit(x, "conv_6_sep"), "conv_6_dw")])
    x = net.norm(net.add("Gemm", [x, "linear.weight"], transB=1), "bn")
    net.nodes.append(helper.make_node("Gemm", [x, "prob.weight"], ["logits"], transB=1))
    return assemble(
        net.nodes,
        net.weights,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 3])],
    )


class _Layers:
    """Collects nodes. Each method takes the name of its input and returns that of its output."""

    def __init__(self, weights: dict[str, Floats]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def norm(self, x: str, name: str) -> str:
        return self.add("BatchNormalization", [x, *(f"{name}.{part}" for part in STATISTICS)], epsilon=1e-5)

    def unit(self, x: str, name: str, stride: int = 1) -> str:
        channels, _, size, _ = self.weights[f"{name}.conv.weight"].shape
        group = channels if name.endswith("_dw") else 1
        x = self.add("Conv", [x, f"{name}.conv.weight"], group=group, strides=[stride] * 2, pads=[int(size == 3)] * 4)
        x = self.norm(x, f"{name}.bn")
        if (slope := f"{name}.prelu.weight") not in self.weights:
            return x
        self.weights[slope] = self.weights[slope].reshape(-1, 1, 1)
        return self.add("PRelu", [x, slope])

    def block(self, x: str, name: str, stride: int = 1) -> str:
        x = self.unit(self.unit(self.unit(x, f"{name}.conv"), f"{name}.conv_dw", stride), f"{name}.project")
        if f"{name}.se_module.fc1.weight" not in self.weights:
            return x
        gate = self.add("GlobalAveragePool", [x])
        for layer, activation in ((1, "Relu"), (2, "Sigmoid")):
            gate = self.add("Conv", [gate, f"{name}.se_module.fc{layer}.weight"])
            gate = self.add(activation, [self.norm(gate, f"{name}.se_module.bn{layer}")])
        return self.add("Mul", [x, gate])

    def blocks_of(self, name: str) -> list[str]:
        suffix = ".project.conv.weight"
        return [key.removesuffix(suffix) for key in self.weights if key.startswith(f"{name}.") and key.endswith(suffix)]
