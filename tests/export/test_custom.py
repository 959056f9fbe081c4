import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from doorsight.edge.arrays import unit_rows
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.errors import ModelError
from doorsight.edge.vision.models import Networks
from doorsight.export.downloads import SFACE
from doorsight.export.models import prepare_models
from tests.support import photographs
from tests.support.manual import blocks, read

ARCFACE = 'channels = "rgb"\nmean = 127.5\nstd = 127.5\n'
CROP = np.random.default_rng(0).integers(0, 256, (16, 12, 3), np.uint8)


@pytest.fixture
def save(tmp_path):
    """Writes a model that applies `steps` and flattens, so that its features show what it was given."""

    def save(
        declaration=ARCFACE, shape=("n", 3, 16, 12), steps=(), outputs=("out",), dtype=TensorProto.FLOAT, opset=17
    ):
        nodes = [helper.make_node("Cast", ["pixels"], ["x0"], to=TensorProto.FLOAT)]
        for index, step in enumerate(steps):
            nodes.append(helper.make_node(step, [f"x{index}"] * (2 if step == "Sub" else 1), [f"x{index + 1}"]))
        nodes += [helper.make_node("Flatten", [f"x{len(steps)}"], [name], axis=0) for name in outputs]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(nodes, "mine", [helper.make_tensor_value_info("pixels", dtype, shape)], results)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), tmp_path / "mine.onnx")
        if declaration is not None:
            (tmp_path / "mine.toml").write_bytes(declaration.encode())
        return tmp_path / "mine.onnx"

    return save


def prepare(path):
    return prepare_models(str(path), cropped=True, liveness=False, folder=None)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, CROP[..., ::-1].transpose(2, 0, 1) / 127.5 - 1),
        ({"declaration": "\ufeff" + ARCFACE.replace("\n", "\r\n")}, CROP[..., ::-1].transpose(2, 0, 1) / 127.5 - 1),
        (
            {"declaration": 'channels="BGR"\nmean=[9,90,200]\nstd=[1,2,4]\nlayout="nhwc"', "shape": (1, 16, 12, 3)},
            (CROP - np.array([9, 90, 200])) / (1, 2, 4),
        ),
        (
            {"declaration": 'channels="gray"\nmean=0\nstd=255\nsize=[12,16]', "shape": (1, 1, "h", "w")},
            CROP @ (0.114, 0.587, 0.299),
        ),
        (
            {"declaration": 'channels="bgr"\nmean=0\nstd=1\noutput="b"', "outputs": "ab", "dtype": TensorProto.UINT8},
            CROP.transpose(2, 0, 1) * 1.0,
        ),
    ],
    ids=["arcface", "bom-crlf", "nhwc", "gray-open-size", "uint8-two-outputs"],
)
def test_the_model_is_given_what_was_declared(save, settings, expected):
    models = prepare(save(**settings))
    extractor = models.extractor
    assert (extractor.name, extractor.width, extractor.height) == ("mine.onnx", 12, 16)
    assert onnx.load_from_string(models.graphs["embedder"]).ir_version <= 11
    np.testing.assert_allclose(Networks(models).embedder.embed([CROP])[0], unit_rows(expected.ravel()), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"declaration": None}, "declare it in .*mine.toml"),
        ({"declaration": 'channels = "rgb"'}, "missing required field `mean`"),
        ({"declaration": ARCFACE + "scale = 2"}, "unknown field `scale`"),
        ({"declaration": ARCFACE.replace("rgb", "yuv")}, "`channels` is"),
        ({"declaration": "channels = rgb"}, "line 1"),
        ({"declaration": 'channels="rgb"\nmean=0\nstd=0'}, "std"),
        ({"declaration": 'channels="gray"\nmean=[1,2,3]\nstd=1'}, "one `mean`"),
        ({"declaration": ARCFACE + "size = [112, 112]"}, r"takes the shape \['any', 3, 16, 12\]"),
        ({"shape": (1, 16, 12, 3)}, "nchw layout"),
        ({"shape": (8, 3, 16, 12)}, "not one rgb picture"),
        ({"shape": (1, 576)}, "takes the shape"),
        ({"shape": (1, 3, "h", "w")}, "needs `size"),
        ({"shape": (1, 3, 100, 100)}, "30000 values"),
        ({"outputs": "ab"}, "name the embedding"),
        ({"opset": 24}, "opset 24"),
        ({"steps": ["NoSuchOperator"]}, "can't run"),
        ({"steps": ["Log"]}, "not finite"),
        ({"steps": ["RandomUniformLike"]}, "different values for the same picture"),
        ({"steps": ["Sub"]}, "the same values for different pictures"),
    ],
)
def test_what_does_not_fit_is_named_in_one_line(save, settings, words):
    with pytest.raises(ModelError, match=words) as error:
        prepare(save(**settings))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("content", [None, b"", b"<html>Not found</html>"])
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "mine.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=r"mine\.onnx"):
        prepare(tmp_path / "mine.onnx")


def test_the_manuals_example_runs_on_opencvs_sface_and_blames_no_photo_for_too_few_generic_people(
    model_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOORSIGHT_MODELS", str(model_folder))
    page = read("reference/own-model.md")
    shutil.copyfile(model_folder / SFACE.name, "model.onnx")
    Path("model.toml").write_text(blocks(page, "text")[0])
    for person in range(2):
        photographs.save(tmp_path / f"people/member{person}.jpg", photographs.portrait(person))
        photographs.save(tmp_path / f"visitors/member{person}.jpg", photographs.portrait(person, 1))
        photographs.save(tmp_path / f"strangers/{person}.jpg", photographs.portrait(person + 2))
    for person in range(10, 16):
        photographs.save(tmp_path / f"generic/{person}.jpg", photographs.portrait(person))
    train, evaluate = (shlex.split(line)[1:] for line in blocks(page, "sh")[0].splitlines())

    trained = photographs.doorsight(*train)
    assert trained.exit_code == 0
    assert "--generic has only 6 people" in trained.stdout
    assert "Poor photos" not in trained.stdout and "clearer photos" not in trained.stdout
    Path("model.onnx").unlink()
    assert re.search(r"Rank-1 +100\.00%", photographs.doorsight(*evaluate).stdout)

    crop = cv2.resize(photographs.face(0), (112, 112))
    own, built_in = (
        Networks(models, liveness=False).embedder.embed([crop])[0]
        for models in (load_bundle(Path("door.bundle")).models, prepare("sface"))
    )
    assert own @ built_in > 0.99
