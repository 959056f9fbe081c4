import re

import numpy as np

from doorsight.tools.demo import demo
from doorsight.tools.orl import orl_faces
from tests.support.photographs import doorsight


def test_the_orl_faces_are_whole():
    crops = [crop[..., 0].astype(int) for own in orl_faces().values() for crop in own]
    assert len(crops) >= 396
    # A stray byte would shift the rows after it, and so shear the picture.
    for crop in crops:
        unshifted, *shifted = (np.abs(np.roll(crop[1:], by, axis=1) - crop[:-1]).mean() for by in (0, -2, 2))
        assert unshifted < min(shifted)


def test_with_the_models_people_get_in_and_strangers_do_not(model_folder):
    tally = demo(models=model_folder, threads=1, say=lambda line: None)
    assert (tally.features, tally.wrong_names, tally.admitted) == ("sface", 0, 0)
    assert tally.recognized >= tally.visits - 1


def test_without_them_it_says_so_and_its_tally_is_that_of_its_events(tmp_path):
    result = doorsight("demo", "--models", tmp_path, "--threads", 1)
    assert result.exit_code == 0
    assert "uses pixel features" in result.stdout
    grants = re.findall(r"^(\w+) +-> .* recognized +(\w+)", result.stdout, re.MULTILINE)
    right = sum(who == named for who, named in grants)
    admitted = sum(who == "stranger" for who, _ in grants)
    assert f"Enrolled people: {right} of " in result.stdout
    assert f"Strangers: {admitted} of " in result.stdout
    assert right >= 3
    assert admitted <= 1
