"""Doors that know ORL faces by their pixels: the real pipeline, quick, and with nothing to download."""

import cv2
import numpy as np
import pytest

from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.tools.orl import orl_faces
from tests.support.bundles import write_next_bundle
from tests.support.footage import enroll


@pytest.fixture(scope="session")
def faces():
    orl = orl_faces()
    return {"Ada": orl["s01"][0], "Bob": orl["s02"][0], "Cy": orl["s05"][0]}


@pytest.fixture(scope="session")
def pixel_models():
    return prepare_models("pixels", cropped=True, liveness=False, folder=None)


@pytest.fixture(scope="session")
def export(faces, pixel_models):
    """`export(path, *names, sign_key=None)` writes a bundle of these people, and returns its id."""
    networks, classifiers = Networks(pixel_models), {}

    def export(path, *names, sign_key=None):
        if names not in classifiers:
            classifiers[names] = enroll(networks, {name: faces[name] for name in names})
        return write_next_bundle(path, pixel_models, classifiers[names], sign_key=sign_key)

    return export


@pytest.fixture
def bundle(tmp_path, export):
    export(tmp_path / "door.bundle", "Ada", "Bob")
    return tmp_path / "door.bundle"


@pytest.fixture(scope="session")
def visits(tmp_path_factory, faces):
    """A folder of 45 frames in which Ada, Bob and Cy come in turn."""
    folder, noise = tmp_path_factory.mktemp("visits"), np.random.default_rng(0)
    images = [image for face in faces.values() for image in [face] * 10 + [np.zeros_like(face)] * 5]
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number}.png"), cv2.add(image, noise.integers(0, 2, image.shape, np.uint8)))
    return folder


@pytest.fixture
def keys(tmp_path):
    set_up_keys(tmp_path / "keys")
    return tmp_path / "keys"
