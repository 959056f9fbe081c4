"""Finding faces with YuNet."""

import cv2
import numpy as np

from edge.arrays import Image
from edge.faces import Faces
from edge.runtime import Network

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for stride in STRIDES for kind in ("cls", "obj", "bbox", "kps")]
MAX_OVERLAP = 0.3


class Detector:
    def __init__(self, network: Network) -> None:
        self._network = network

    def detect(self, image: Image, *, scale: float = 1.0, min_score: float = 0.9) -> Faces:
        """The faces in `image`, most confident first. `scale` resizes what the network sees, not the result."""
        if scale != 1:
            size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR)
        height, width = image.shape[:2]
        tensor = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        tensor[0, :, :height, :width] = image.transpose(2, 0, 1)
        outputs = self._network(tensor, OUTPUTS)

        found = []
        for level, stride in enumerate(STRIDES):
            face, objectness, boxes, marks = (output[0] for output in outputs[4 * level : 4 * level + 4])
            scores = np.sqrt(face[:, 0] * objectness[:, 0])
            cells = np.flatnonzero(scores >= min_score)
            if len(cells):
                corners = np.stack(np.divmod(cells, tensor.shape[3] // stride)[::-1], axis=1).astype(np.float32)
                sizes = np.exp(boxes[cells, 2:])
                boxes = np.hstack([corners + boxes[cells, :2] - sizes / 2, sizes])
                marks = marks[cells].reshape(-1, 5, 2) + corners[:, None]
                found.append(Faces(boxes * stride, marks * stride, scores[cells]))
        faces = Faces.join(found)
        kept = cv2.dnn.NMSBoxes(faces.boxes.astype(int).tolist(), faces.scores.tolist(), 0, MAX_OVERLAP)
        return faces[list(kept)].placed(1 / scale)
