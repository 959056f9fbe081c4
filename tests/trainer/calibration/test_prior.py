import numpy as np
import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.edge.vision.models import Extractor
from doorsight.trainer.calibration.prior import SHIPPED, prior_for
from doorsight.trainer.fit import fit
from doorsight.trainer.types import Enrolled, LearningSettings
from tests.support.galleries import enrolled, faces, prior, share_admitted

OWN = Extractor("own.onnx", 112, 112, 128)


def generic(people):
    features = np.concatenate(faces(people, 3, seed=2, camera=0.4))
    return Enrolled([str(k) for k in range(people)], np.repeat(np.arange(people), 3), features[:, None].repeat(12, 1))


def test_a_sites_generic_people_calibrate_a_single_person():
    people, strangers = faces(8, 2, camera=0.4), faces(1000, 1, seed=1, camera=0.4)[:, 0]
    fitted, settings = prior_for(OWN, generic(150)), LearningSettings(0.02)
    own = [fit(enrolled(person[None, :1]), None, fitted, settings).classifier for person in people]
    shipped = fit(enrolled(people[:1, :1]), None, prior(), settings).classifier
    assert np.mean([share_admitted(each, strangers) for each in own]) <= 0.02 < share_admitted(shipped, strangers)
    assert all(share_admitted(each, person[1:]) for each, person in zip(own, people, strict=True))


def test_an_unknown_extractor_needs_enough_generic_people():
    with pytest.raises(DoorsightError, match="--generic"):
        prior_for(OWN)
    with pytest.raises(DoorsightError, match="too few"):
        prior_for(OWN, generic(3))


@pytest.mark.parametrize("name", ["sface", "pixels"])
def test_a_shipped_prior_has_no_row_for_any_one_person(name):
    with np.load(SHIPPED / f"{name}.npz") as stored:
        assert stored["people"] > 1900
        assert max(np.prod(array.shape[:-1]) for array in stored.values()) < 800
