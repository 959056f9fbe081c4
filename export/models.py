"""Preparing the networks that go into a bundle."""

import os
from pathlib import Path

import onnx

from edge.models import Extractor, Models
from export import graphs
from export.downloads import MINIFASNETS, SFACE, YUNET, fetch
from export.minifasnet import minifasnet
from export.own_model import own_model
from export.pixels import pixel_extractor, pixel_graph


def prepare_models(features: str, *, cropped: bool, liveness: bool, folder: Path | None) -> Models:
    """`features` is "sface", "pixels" or an ONNX file. Crops get neither a detector nor liveness.

    The pinned files come from `folder`, else from the one that DOORSIGHT_MODELS names, else from their makers.
    """
    if folder is None and (named := os.environ.get("DOORSIGHT_MODELS")):
        folder = Path(named)
    checks = MINIFASNETS if liveness and not cropped else {}
    files = fetch([SFACE] * (features == "sface") + [YUNET] * (not cropped) + list(checks.values()), folder)

    if features == "sface":
        extractor = Extractor("sface", 112, 112, 128)
        embedder = graphs.rewrite_prelu(
            graphs.fold_quantized_weights(onnx.load_from_string(files[SFACE]))
        ).SerializeToString()
    elif features == "pixels":
        extractor, embedder = pixel_extractor(), pixel_graph()
    else:
        extractor, embedder = own_model(Path(features))
    roles = {"embedder": embedder}
    if not cropped:
        roles["detector"] = graphs.free_input_size(
            graphs.fold_quantized_weights(onnx.load_from_string(files[YUNET]))
        ).SerializeToString()
    for growth, file in checks.items():
        roles[f"liveness-{growth}"] = graphs.rewrite_prelu(minifasnet(files[file])).SerializeToString()
    return Models(extractor, roles)
