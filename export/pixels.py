"""The papers' pixel features, as an ONNX graph."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edge.arrays import Floats
from edge.models import Extractor
from export.graphs import IR_VERSION, OPSET

INPUT_SIDE = 96  # a multiple of both papers' sizes, 32 and 48
SIDE = 48
LUMA = (0.299, 0.587, 0.114)
SIGMAS = (0.5, 1.2)  # of the difference of Gaussians, in pixels of a 48 x 48 face


def pixel_extractor(side: int = SIDE) -> Extractor:
    return Extractor("pixels", INPUT_SIDE, INPUT_SIDE, side * side)


def pixel_graph(side: int = SIDE, *, normalize: bool = True, sigmas: tuple[float, float] = SIGMAS) -> bytes:
    """From "image", (1, 3, 96, 96) RGB 0-255, to side x side gray values in a row. `side` must divide 96.

    `normalize` removes lighting: the logarithm turns it into an added term, a difference of Gaussians
    takes out its slow part, and tanh tames the edges of shadows.
    """
    step = INPUT_SIDE // side
    values: dict[str, Floats] = {"average": np.tile(np.reshape(LUMA, (1, 3, 1, 1)), (step, step)) / step**2}
    nodes = [helper.make_node("Conv", ["image", "average"], ["gray"], strides=[step, step])]
    if normalize:
        narrow, wide = (_blur(side, sigma * side / SIDE) for sigma in sigmas)
        values |= {"one": np.ones(1), "floor": np.full(1, 1e-3), "narrow": narrow, "wide": wide}
        values |= {"narrow_t": narrow.T, "wide_t": wide.T}
        steps = [
            ("Add", ["gray", "one"], "positive"),
            ("Log", ["positive"], "log"),
            ("MatMul", ["narrow", "log"], "narrow_columns"),
            ("MatMul", ["narrow_columns", "narrow_t"], "sharp"),
            ("MatMul", ["wide", "log"], "wide_columns"),
            ("MatMul", ["wide_columns", "wide_t"], "blurred"),
            ("Sub", ["sharp", "blurred"], "band"),
            ("Abs", ["band"], "strength"),
            ("ReduceMean", ["strength"], "contrast"),
            ("Max", ["contrast", "floor"], "scale"),
            ("Div", ["band", "scale"], "scaled"),
            ("Tanh", ["scaled"], "even"),
        ]
        nodes += [helper.make_node(operator, inputs, [output]) for operator, inputs, output in steps]
    nodes.append(helper.make_node("Flatten", nodes[-1].output, ["feature"]))
    graph = helper.make_graph(
        nodes,
        "pixels",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, INPUT_SIDE, INPUT_SIDE])],
        [helper.make_tensor_value_info("feature", TensorProto.FLOAT, [1, side * side])],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in values.items()],
    )
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    return bytes(model.SerializeToString())


def _blur(side: int, sigma: float) -> Floats:
    """A Gaussian blur along one axis, as a matrix. Its rows sum to 1, so borders need no padding."""
    distance = np.arange(side)[:, None] - np.arange(side)
    weights: Floats = np.exp(-0.5 * (distance / sigma) ** 2) * (np.abs(distance) <= 4 * sigma + 1)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
