"""The papers' pixel features, as an ONNX graph."""

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from doorsight.edge.arrays import Floats
from doorsight.edge.vision.models import Extractor
from doorsight.export.onnx_io import IR_VERSION, OPSET

INPUT_SIDE = 96  # a multiple of both papers' sizes, 32 and 48
SIDE = 48
LUMA = (0.299, 0.587, 0.114)
NARROW = 0.5  # pixels; this and WIDE are the sigmas of the difference of Gaussians
WIDE = 1.2
CELL = 3  # pixels between the cells that edges are averaged over
CELL_BLUR = 1.5  # the reach of a cell
DIRECTIONS = CELL**2  # so that normalizing keeps the number of values


def pixel_extractor(side: int = SIDE) -> Extractor:
    return Extractor("pixels", INPUT_SIDE, INPUT_SIDE, side * side)


def pixel_graph(side: int = SIDE, *, normalize: bool = True) -> bytes:
    """From "image", (1, 3, 96, 96) RGB 0-255, to side x side values in a row, none of them negative.

    `side` must divide 96. The values are the gray pixels themselves unless `normalize` removes lighting,
    for which `side` must also be a multiple of 3.
    """
    step = INPUT_SIDE // side
    bilinear = np.maximum(1 - np.abs(np.arange(step) - (step - 1) / 2), 0)
    values: dict[str, Floats] = {"shrink": np.reshape(LUMA, (1, 3, 1, 1)) * np.outer(bilinear, bilinear)}
    nodes = [helper.make_node("Conv", ["image", "shrink"], ["gray"], strides=[step, step])]
    if normalize:
        nodes += _normalizing_nodes()
        values |= _normalizing_constants(side)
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


def _normalizing_nodes() -> list[NodeProto]:
    steps = [
        # The logarithm turns lighting into an added term, and a difference of Gaussians removes its slow part.
        ("Add", ["gray", "one"], "positive"),
        ("Log", ["positive"], "log"),
        ("MatMul", ["narrow", "log"], "narrow_columns"),
        ("MatMul", ["narrow_columns", "narrow_t"], "sharp"),
        ("MatMul", ["wide", "log"], "wide_columns"),
        ("MatMul", ["wide_columns", "wide_t"], "blurred"),
        ("Sub", ["sharp", "blurred"], "band"),
        # Keeping the direction of each edge but little of its strength tames the borders of shadows.
        ("MatMul", ["band", "derivative_t"], "across"),
        ("MatMul", ["derivative", "band"], "down"),
        ("Concat", ["across", "down"], "gradient"),
        ("ReduceL2", ["gradient"], "strength"),
        ("ReduceMean", ["strength"], "contrast"),
        ("Mul", ["contrast", "half"], "damping"),
        ("Sum", ["strength", "damping", "floor"], "scale"),
        ("Div", ["gradient", "scale"], "edge"),
        ("Conv", ["edge", "directions", "noise"], "facing"),
        ("Relu", ["facing"], "aligned"),
        ("Mul", ["aligned", "aligned"], "votes"),
        # Averaging over cells forgives a face that is a pixel or two out of place.
        ("MatMul", ["cells", "votes"], "cell_rows"),
        ("MatMul", ["cell_rows", "cells_t"], "even"),
    ]
    nodes = {output: helper.make_node(operator, inputs, [output]) for operator, inputs, output in steps}
    nodes["gradient"].attribute.append(helper.make_attribute("axis", 1))
    nodes["strength"].attribute.append(helper.make_attribute("axes", [1]))
    return list(nodes.values())


def _normalizing_constants(side: int) -> dict[str, Floats]:
    filters: dict[str, Floats] = {
        "narrow": _blur(side, NARROW),
        "wide": _blur(side, WIDE),
        "derivative": np.asarray(np.gradient(np.eye(side), axis=0)),
        "cells": _blur(side, CELL_BLUR)[CELL // 2 :: CELL],
    }
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    return {
        **filters,
        **{f"{name}_t": matrix.T for name, matrix in filters.items()},
        "one": np.ones(1),
        "half": np.full(1, 0.5),
        "floor": np.full(1, 1e-4),
        "directions": np.stack([np.cos(angles), np.sin(angles)], axis=1)[..., None, None],
        "noise": np.full(DIRECTIONS, -0.03),  # so that a blank picture gives zeros, not its rounding errors
    }


def _blur(side: int, sigma: float) -> Floats:
    """A Gaussian blur along one axis, as a matrix. Its rows sum to 1, so borders need no padding."""
    distance = np.arange(side)[:, None] - np.arange(side)
    weights: Floats = np.exp(-0.5 * (distance / sigma) ** 2) * (np.abs(distance) <= 4 * sigma + 1)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
