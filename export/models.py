"""Preparing the networks that go into a bundle."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from doorsight.edge.errors import ModelError
from doorsight.edge.vision.models import CLOSEUP, Models
from doorsight.export import sface
from doorsight.export.custom import own_model
from doorsight.export.downloads import CELEBA_SPOOF, MINIFASNETS, SFACE, YUNET, fetch
from doorsight.export.minifasnet import closeup_graphs, minifasnet_graphs
from doorsight.export.pixels import pixel_extractor, pixel_graph
from doorsight.export.yunet import yunet_graph

log = logging.getLogger(__name__)


def prepare_models(features: str, *, cropped: bool, liveness: bool, folder: Path | None) -> Models:
    """`features` is "sface", "pixels" or an ONNX file. Crops get neither a detector nor liveness.

    The pinned files come from `folder`, else from the one that DOORSIGHT_MODELS names, else from their makers.
    """
    if folder is None and os.environ.get("DOORSIGHT_MODELS"):
        folder = Path(os.environ["DOORSIGHT_MODELS"])
    checks = MINIFASNETS if liveness and not cropped else {}
    needed = []
    if features == "sface":
        needed.append(SFACE)
    if not cropped:
        needed.append(YUNET)
    files = fetch([*needed, *checks.values()], folder)

    graphs: dict[str, bytes] = {}
    if features == "sface":
        extractor = sface.EXTRACTOR
        graphs |= sface.sface_graphs(files[SFACE])
    elif features == "pixels":
        extractor = pixel_extractor()
        graphs["embedder"] = pixel_graph()
    else:
        extractor, graphs["embedder"] = own_model(Path(features))
    if not cropped:
        graphs["detector"] = yunet_graph(files[YUNET])
    for growth, file in checks.items():
        graphs |= minifasnet_graphs(f"liveness-{growth}", files[file])
    if checks:
        graphs |= _closeup_graphs(folder)
    return Models(extractor, graphs)


def _closeup_graphs(folder: Path | None) -> Mapping[str, bytes]:
    """Liveness works without this network, and its training data's license does not suit everyone."""
    if folder and not (folder / CELEBA_SPOOF.name).exists():
        log.info("Liveness will use two networks of three. For the third, save %s in %s.", CELEBA_SPOOF.source, folder)
        return {}
    try:
        return closeup_graphs(CLOSEUP, fetch([CELEBA_SPOOF], folder)[CELEBA_SPOOF])
    except ModelError:
        if folder:
            raise
        log.warning("Liveness will use two networks of three, as %s can't be downloaded.", CELEBA_SPOOF.url)
        return {}
