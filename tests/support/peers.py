"""The recipes that doorsight is measured against, as their own documentation gives them.

This file needs only numpy and OpenCV, so that it also runs in an environment with another OpenCV, or with dlib.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def float_models(models: Path, out: Path) -> Path:
    """Write YuNet and SFace to `out` with float weights, as OpenCV needs them, and otherwise as published."""
    import onnx

    from doorsight.export.downloads import SFACE, YUNET, fetch
    from doorsight.export.onnx_io import assemble, float_graph

    files = fetch([YUNET, SFACE], models)
    out.mkdir(parents=True, exist_ok=True)
    for name, file in (("yunet", YUNET), ("sface", SFACE)):
        model = onnx.load_from_string(files[file])
        onnx.save(assemble(*float_graph(model), model.graph.input, model.graph.output), out / f"{name}.onnx")
    return out


class OpenCVRecipe:
    """FaceDetectorYN, FaceRecognizerSF and cosine matching, on one thread. `folder` comes from `float_models`."""

    threshold = 0.363

    def __init__(self, folder: Path, min_score: float = 0.9) -> None:
        cv2.setNumThreads(1)
        self._detector = cv2.FaceDetectorYN.create(str(folder / "yunet.onnx"), "", (320, 320), min_score, 0.3)
        self._recognizer = cv2.FaceRecognizerSF.create(str(folder / "sface.onnx"), "")

    def detect(self, image: Array) -> Array:
        """A row a face: the box, five landmarks and the score."""
        size = (image.shape[1], image.shape[0])
        if tuple(self._detector.getInputSize()) != size:
            self._detector.setInputSize(size)
        faces = self._detector.detect(image)[1]
        return np.empty((0, 15), np.float32) if faces is None else faces

    def embed(self, image: Array, face: Array) -> Array:
        """The unit-length feature of one row of `detect`."""
        feature = self._recognizer.feature(self._recognizer.alignCrop(image, face)).ravel()
        return np.asarray(feature / np.linalg.norm(feature))

    def features(self, image: Array) -> Array:
        """(faces, 128), largest face first."""
        faces = sorted(self.detect(image), key=lambda face: -face[2] * face[3])
        return np.array([self.embed(image, face) for face in faces], np.float32).reshape(-1, 128)

    def identify(self, image: Array, gallery: Array) -> list[int | None]:
        """For each face, its row of `gallery`, or None."""
        cosines = self.features(image) @ gallery.T
        return [int(row.argmax()) if row.max() >= self.threshold else None for row in cosines]


class DlibRecipe:
    """The face_recognition package with its defaults: HOG detection on a doubled picture, and dlib's ResNet."""

    tolerance = 0.6

    def __init__(self) -> None:
        import face_recognition

        self._library = face_recognition

    def detect(self, image: Array) -> Array:
        """A row a face: the box."""
        places = self._library.face_locations(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        return np.array([(left, top, right - left, bottom - top) for top, right, bottom, left in places]).reshape(-1, 4)

    def embed(self, image: Array, face: Array) -> Array:
        left, top, width, height = map(int, face[:4])
        place = (top, left + width, top + height, left)
        return np.asarray(self._library.face_encodings(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), [place])[0])

    def identify(self, image: Array, gallery: Array) -> list[int | None]:
        distances = [np.linalg.norm(gallery - self.embed(image, face), axis=1) for face in self.detect(image)]
        return [int(row.argmin()) if row.min() <= self.tolerance else None for row in distances]
