"""Preparing the networks that go into a bundle."""

from pathlib import Path

import onnx

from edge.models import Extractor, Models
from export import graphs


def prepare_models(features: str, *, cropped: bool, liveness: bool, folder: Path | None) -> Models:
    assert folder is not None and features == "sface"
    embedder = graphs.fold_quantized_weights(onnx.load(folder / "face_recognition_sface_2021dec_int8bq.onnx"))
    roles = {"embedder": graphs.rewrite_prelu(embedder)}
    if not cropped:
        detector = graphs.fold_quantized_weights(onnx.load(folder / "face_detection_yunet_2023mar_int8bq.onnx"))
        roles["detector"] = graphs.free_input_size(detector)
    return Models(Extractor("sface", 112, 112, 128), {role: model.SerializeToString() for role, model in roles.items()})
