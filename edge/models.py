"""The networks in a bundle, and the running form of them."""

from dataclasses import dataclass

import msgspec

from edge.detector import Detector
from edge.embedder import Embedder
from edge.runtime import Network


class Extractor(msgspec.Struct, frozen=True):
    """What the embedder is. Its input is float32 (1, 3, height, width), RGB, 0-255."""

    name: str  # "sface", "pixels", or the file name of the user's model
    width: int
    height: int
    dimensions: int


@dataclass(frozen=True)
class Models:
    """ONNX graphs by role: "embedder", "detector" unless the images are crops, and "liveness-GROWTH"."""

    extractor: Extractor
    graphs: dict[str, bytes]

    @property
    def cropped(self) -> bool:
        return "detector" not in self.graphs

    @property
    def liveness(self) -> dict[float, bytes]:
        """The liveness graphs, by how much each wants the face box grown."""
        roles = ((role.partition("liveness-")[2], graph) for role, graph in self.graphs.items())
        return {float(growth): graph for growth, graph in roles if growth}


class Vision:
    def __init__(self, models: Models, threads: int = 1) -> None:
        extractor = self.extractor = models.extractor
        self.detector = None if models.cropped else Detector(Network(models.graphs["detector"], threads))
        self.embedder = Embedder(
            Network(models.graphs["embedder"], threads), (extractor.width, extractor.height), extractor.dimensions
        )
        self.liveness = {growth: Network(graph, threads) for growth, graph in models.liveness.items()}
