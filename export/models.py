"""Preparing the networks that go into a bundle."""

import os
from pathlib import Path

from doorsight.edge.vision.models import Models
from doorsight.export import sface
from doorsight.export.custom import own_model
from doorsight.export.downloads import MINIFASNETS, SFACE, YUNET, fetch
from doorsight.export.minifasnet import minifasnet_graphs
from doorsight.export.pixels import pixel_extractor, pixel_graph
from doorsight.export.yunet import yunet_graph


def prepare_models(features: str, *, cropped: bool, liveness: bool, folder: Path | None) -> Models:
    """`features` is "sface", "pixels" or an ONNX file. Crops get neither a detector nor liveness.

    The pinned files come from `folder`, else from the one that DOORSIGHT_MODELS names, else from their makers.
    """
    if folder is None and (named := os.environ.get("DOORSIGHT_MODELS")):
        folder = Path(named)
    checks = MINIFASNETS if liveness and not cropped else {}
    files = fetch([SFACE] * (features == "sface") + [YUNET] * (not cropped) + list(checks.values()), folder)

    if features == "sface":
        extractor, graphs = sface.EXTRACTOR, sface.sface_graphs(files[SFACE])
    else:
        extractor, graph = (pixel_extractor(), pixel_graph()) if features == "pixels" else own_model(Path(features))
        graphs = {"embedder": graph}
    if not cropped:
        graphs["detector"] = yunet_graph(files[YUNET])
    for growth, file in checks.items():
        graphs |= minifasnet_graphs(f"liveness-{growth}", files[file])
    return Models(extractor, graphs)
