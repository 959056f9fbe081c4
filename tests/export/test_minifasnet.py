import pickle

import numpy as np
import onnxruntime
import pytest

from doorsight.edge.errors import ModelError
from doorsight.edge.vision.autotune import load_variant
from doorsight.edge.vision.models import CLOSEUP
from doorsight.export.builder import ACTIVATIONS
from doorsight.export.downloads import CELEBA_SPOOF, MINIFASNETS
from doorsight.export.models import prepare_models
from doorsight.export.torch_checkpoint import read_state_dict

# What the makers' networks give for this input.
RAMP = (np.arange(19200) % 251).reshape(1, 3, 80, 80).astype(np.float32)
LOGITS = {2.7: (-4.3579, -2.3129, 6.6727), 4.0: (-2.9331, 1.8307, 1.1019)}


@pytest.mark.parametrize("form", ACTIVATIONS)
@pytest.mark.parametrize("growth", LOGITS)
def test_each_form_gives_the_known_logits(models, growth, form):
    network = load_variant(models.graphs, models.liveness[growth], form)
    np.testing.assert_allclose(network(RAMP)[0][0], LOGITS[growth], atol=2e-4)


@pytest.mark.parametrize("form", ACTIVATIONS)
def test_each_form_of_the_closeup_network_agrees_with_the_published_one(models, model_folder, form):
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, 16, 16)).repeat(8, 2).repeat(8, 3).astype(np.float32)
    published = onnxruntime.InferenceSession(model_folder / CELEBA_SPOOF.name)
    [expected] = published.run(None, {published.get_inputs()[0].name: image[:, ::-1] / 255})
    np.testing.assert_allclose(load_variant(models.graphs, CLOSEUP, form)(image)[0], expected, atol=2e-3)


def test_a_folder_without_the_closeup_network_gives_the_other_two(model_folder, tmp_path):
    for path in model_folder.iterdir():
        if path.name != CELEBA_SPOOF.name:
            (tmp_path / path.name).symlink_to(path)
    models = prepare_models("pixels", cropped=False, liveness=True, folder=tmp_path)
    assert len(models.liveness) == 2 and CLOSEUP not in models.graphs


def test_a_checkpoint_runs_no_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(ModelError, match="only plain weights"):
        read_state_dict(pickle.dumps(Toucher()))
    assert not (tmp_path / "ran").exists()


def test_one_changed_weight_is_refused(model_folder, tmp_path):
    for path in model_folder.iterdir():
        data = bytearray(path.read_bytes())
        data[-1] ^= path.name == MINIFASNETS[4.0].name
        (tmp_path / path.name).write_bytes(data)
    with pytest.raises(ModelError, match=r"MiniFASNetV1SE\.pth is not the pinned file"):
        prepare_models("pixels", cropped=False, liveness=True, folder=tmp_path)
