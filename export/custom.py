"""The user's own extractor: FILE.onnx, with its preprocessing declared in FILE.toml and built into the graph."""

from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from doorsight.edge.errors import ModelError
from doorsight.edge.vision.models import Extractor
from doorsight.edge.vision.runtime import Network
from doorsight.export.onnx_io import IR_VERSION, assemble
from doorsight.export.pixels import LUMA

MAX_BYTES = 500 << 20  # a bundle holds 512 MB in one graph
MAX_OPSET = 23  # the newest that onnxruntime 1.23 runs
MAX_SIDE = 1024
MAX_DIMENSIONS = 8192
MIXINGS = {"rgb": np.eye(3), "bgr": np.eye(3)[::-1], "gray": np.array([LUMA])}
PREFIX = "doorsight/"
EXAMPLE = 'for an ArcFace model, the three lines channels = "rgb", mean = 127.5 and std = 127.5'


class Declaration(msgspec.Struct, forbid_unknown_fields=True):
    """The model is given (pixel - mean) / std, with pixels from 0 to 255."""

    channels: str
    mean: float | tuple[float, float, float]
    std: float | tuple[float, float, float]
    layout: str = "nchw"
    size: tuple[int, int] | None = None  # width and height, where the model leaves them open
    output: str | None = None  # where the model has several

    def __post_init__(self) -> None:
        self.channels = self.channels.lower()
        self.layout = self.layout.lower()
        if self.channels not in MIXINGS or self.layout not in ("nchw", "nhwc"):
            raise ValueError('`channels` is "rgb", "bgr" or "gray", and `layout` is "nchw" or "nhwc"')
        if np.min(self.std) <= 0:  # not as msgspec.Meta, which corrupts memory in a union with a tuple
            raise ValueError("`std` must be above 0")
        if self.channels == "gray" and np.size(self.mean) * np.size(self.std) > 1:
            raise ValueError("A gray model takes one `mean` and one `std`")


def own_model(path: Path) -> tuple[Extractor, bytes]:
    """The model as a graph that takes what every embedder takes, tried on sample pictures."""
    model = _load(path)
    declared = _read_declaration(path.with_suffix(".toml"))
    _keep_one_output(model, declared, path)
    width, height = _input_size(model, declared, path)
    _prepend_preprocessing(model, declared, width, height)
    graph = model.SerializeToString()
    return Extractor(path.name, width, height, _try_out(graph, width, height, path)), graph


def _load(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        raise ModelError(f"There is no model file {path}; --features takes sface, pixels or an .onnx file.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        model = onnx.load(path, format="protobuf")
        opset = {entry.domain or "ai.onnx": entry.version for entry in model.opset_import}.get("ai.onnx")
        if opset is None:
            raise ValueError("it holds no graph")
    except Exception as error:  # protobuf's and onnx's errors share no narrower base
        raise ModelError(f"Can't use {path} as an ONNX model ({error}); export or download it again.") from error
    if not 7 <= opset <= MAX_OPSET:
        raise ModelError(f"{path} has opset {opset}, and boards run 7 to {MAX_OPSET}; export it with one of those.")
    model.ir_version = IR_VERSION
    # Old exporters list weights as inputs, which stops onnxruntime from optimizing them. Quantizing such a file, as
    # OpenCV did with SFace, leaves inputs that nothing reads.
    weights = {tensor.name for tensor in model.graph.initializer}
    read = {name for node in model.graph.node for name in node.input}
    inputs = [value for value in model.graph.input if value.name in read and value.name not in weights]
    if len(inputs) != 1:
        raise ModelError(f"{path} has {len(inputs)} inputs; export it with the picture as its only one.")
    del model.graph.input[:], model.graph.value_info[:]
    model.graph.input.extend(inputs)
    return model


def _read_declaration(path: Path) -> Declaration:
    if not path.is_file():
        raise ModelError(f"A model's preprocessing can't be guessed, so declare it in {path}: {EXAMPLE}.")
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Declaration)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ModelError(f"{path} is not a valid declaration ({error}); it holds, {EXAMPLE}.") from error


def _keep_one_output(model: onnx.ModelProto, declared: Declaration, path: Path) -> None:
    outputs = [value for value in model.graph.output if declared.output in (None, value.name)]
    if len(outputs) != 1:
        names = [value.name for value in model.graph.output]
        raise ModelError(f"{path} has the outputs {names}; name the embedding as `output` in its .toml file.")
    del model.graph.output[:]
    model.graph.output.extend(outputs)


def _input_size(model: onnx.ModelProto, declared: Declaration, path: Path) -> tuple[int, int]:
    shape = [max(dim.dim_value, 0) for dim in model.graph.input[0].type.tensor_type.shape.dim] or [0] * 4  # 0: open
    found = dict(zip(declared.layout, shape, strict=False))
    width, height = declared.size or (found.get("w", 0), found.get("h", 0))
    wanted = {"n": 1, "c": 1 if declared.channels == "gray" else 3, "h": height, "w": width}
    if len(shape) != 4 or any(length not in (0, wanted[axis]) for axis, length in found.items()):
        raise ModelError(
            f"{path} takes the shape {[length or 'any' for length in shape]}, which is not one {declared.channels} "
            f"picture in {declared.layout} layout; check `channels`, `layout` and `size` in its .toml file."
        )
    if not all(8 <= side <= MAX_SIDE for side in (width, height)):
        raise ModelError(f"{path} needs `size = [WIDTH, HEIGHT]` in its .toml file, each from 8 to {MAX_SIDE}.")
    return width, height


def _prepend_preprocessing(model: onnx.ModelProto, declared: Declaration, width: int, height: int) -> None:
    """Channel order, mean and scale are together one 1 x 1 convolution."""
    mixing = MIXINGS[declared.channels]
    mean, std = (np.broadcast_to(value, len(mixing)) for value in (declared.mean, declared.std))
    values = {f"{PREFIX}mixing": (mixing / std[:, None])[..., None, None], f"{PREFIX}offset": -mean / std}
    image = f"{PREFIX}image"
    scaled = f"{PREFIX}scaled"
    ordered = f"{PREFIX}ordered"
    (original,) = model.graph.input
    kind = original.type.tensor_type.elem_type
    typed = f"{PREFIX}typed"
    nodes = [
        helper.make_node("Conv", [image, *values], [scaled]),
        helper.make_node("Transpose", [scaled], [ordered], perm=["nchw".index(axis) for axis in declared.layout]),
        helper.make_node("Cast", [ordered], [typed], to=kind),
    ]
    preprocessing = assemble(
        nodes,
        {name: value.astype(np.float32) for name, value in values.items()},
        [helper.make_tensor_value_info(image, TensorProto.FLOAT, [1, 3, height, width])],
        [helper.make_tensor_value_info(typed, kind, None)],
    )
    model.graph.CopyFrom(compose.merge_graphs(preprocessing.graph, model.graph, [(typed, original.name)]))


def _try_out(graph: bytes, width: int, height: int, path: Path) -> int:
    """Check that the graph gives a usable embedding, and return its length."""
    one, other = np.random.default_rng(0).uniform(0, 255, (2, 1, 3, height, width)).astype(np.float32)
    try:
        network = Network(graph)
        first, again, second = (np.asarray(network(x)[0], np.float32) for x in (one, one, other / 2))
    except Exception as error:  # onnxruntime's errors share no narrower base
        cause = " ".join(str(error.__cause__ or error).split())
        raise ModelError(f"onnxruntime can't run {path} ({cause}); check the model and its .toml file.") from error
    if not 2 <= first.size <= MAX_DIMENSIONS:
        fault = f"{first.size} values a face, not 2 to {MAX_DIMENSIONS}"
    elif not np.isfinite([first, second]).all():
        fault = "values that are not finite"
    elif not np.allclose(first, again, rtol=1e-3, atol=1e-5):
        fault = "different values for the same picture"
    elif np.array_equal(first, second):
        fault = "the same values for different pictures"
    else:
        return first.size
    raise ModelError(f"{path} gives {fault}; export its embedding layer in inference mode, and check its .toml file.")
