"""The networks in a bundle, as graphs and ready to run."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from doorsight.edge.system.host import release_memory
from doorsight.edge.vision.autotune import fastest
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.embedder import Embedder
from doorsight.edge.vision.runtime import Network

CLOSEUP = "closeup"  # the third liveness network. Release 0.1.0 has none, and passes over a role of this name


class Extractor(msgspec.Struct, frozen=True):
    """What the embedder is. Its input is float32 (1, 3, height, width), RGB, 0-255."""

    name: str  # "sface", "pixels", or the file name of the user's model
    width: int
    height: int
    dimensions: int


@dataclass(frozen=True)
class Models:
    """ONNX graphs by role: "embedder", "detector" unless the images are crops, "liveness-GROWTH" and "closeup".

    A name with a "+" is another variant of the role before it, as `doorsight.edge.vision.autotune` describes.
    """

    extractor: Extractor
    graphs: dict[str, bytes]

    @property
    def cropped(self) -> bool:
        return "detector" not in self.graphs

    @property
    def liveness(self) -> dict[float, str]:
        """The roles of the liveness networks, by how much each wants the face box grown."""
        roles = (role for role in self.graphs if role.startswith("liveness-") and "+" not in role)
        return {float(role.removeprefix("liveness-")): role for role in roles}


def missing_liveness(files: Collection[str]) -> str | None:
    """A sentence for users, if a bundle with these roles or file names checks liveness without the optional network."""
    has_liveness = any(name.startswith("liveness-") for name in files)
    if not has_liveness or any(name.startswith(CLOSEUP) for name in files):
        return None
    return (
        "The optional third network against prints and screens is missing, so more of them can open the door. "
        "Train again with an internet connection, or put face_antispoof_celeba_128.onnx in your folder of models."
    )


class Networks:
    """`threads` is for each run of a network. Photos need no `liveness`, and start sooner without it."""

    def __init__(self, models: Models, threads: int = 1, *, liveness: bool = True) -> None:
        extractor = models.extractor
        self.extractor = extractor
        graphs = models.graphs
        embedder = fastest(graphs, "embedder", threads)
        self.embedder = Embedder(embedder, (extractor.width, extractor.height), extractor.dimensions)
        # Always on the processor: its input changes size from call to call, and a GPU would plan anew for each.
        self.detector = None if models.cropped else Detector(Network(graphs["detector"], threads))
        self.liveness = {growth: fastest(graphs, role, threads) for growth, role in models.liveness.items() if liveness}
        self.closeup = fastest(graphs, CLOSEUP, threads) if self.liveness and CLOSEUP in graphs else None
        self.provider = embedder.provider
        release_memory()
