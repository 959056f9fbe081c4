import re
from base64 import b64decode

import cv2
import msgspec
import numpy as np

from doorsight.site.report.html import write_report
from doorsight.site.report.thumbnails import cut_out
from doorsight.trainer.data.spot import Spot
from doorsight.trainer.types import LookAlike
from tests.support.photographs import film


def test_the_report_is_one_private_page_with_names_as_text(site):
    (site.people / "Broken.jpg").write_text("not a photo")
    site.train(fpir=0.01)
    page = site.report.read_text()
    assert site.report.stat().st_mode & 0o077 == 0
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "<script" not in page
    assert "<b>Bo" not in page
    for text in ("&lt;b&gt;Bo", "Zoë", "1 in 100<", "Broken.jpg", site.record.bundle):
        assert text in page
    first = b64decode(re.search(r"base64,([^\"]+)", page)[1])
    assert cv2.imdecode(np.frombuffer(first, np.uint8), cv2.IMREAD_COLOR).shape == (112, 92, 3)


def test_the_report_gives_advice_look_alikes_and_what_was_learned(site):
    record = site.record
    record.people[0].photos[0] = msgspec.structs.replace(record.people[0].photos[0], flaw="sunglasses")
    record.look_alikes[:] = [LookAlike("Ada", "Zoë", same_face=True)]
    (site.sightings / "s03-1.png").unlink()
    write_report(site.report, record)
    page = site.report.read_text()
    for text in ("without sunglasses", "one face under two names", "Learned from 3 sightings", "could not be read"):
        assert text in page


def test_a_face_is_cut_from_the_right_place_of_a_sideways_photo(tmp_path):
    upright = np.zeros((2000, 3000, 3), np.uint8)
    upright[200:1000, 1800:2600] = 255
    cv2.imwrite(str(tmp_path / "a.jpg"), np.rot90(upright, -1))
    [(_, face)] = cut_out([Spot(tmp_path / "a.jpg", (0.6, 0.1, 0.8 / 3, 0.4), turns=1)])
    side = len(face)
    assert face[side // 5 : -side // 5, side // 5 : -side // 5].min() > 200
    assert face[: side // 10].max() < 50


def test_a_face_is_cut_from_the_right_frame_of_a_video(tmp_path):
    film(tmp_path / "a.avi", [np.full((48, 64, 3), 20 * number, np.uint8) for number in range(10)])
    faces = cut_out(Spot(tmp_path / "a.avi", frame=number) for number in (7, 0, 3, 99))
    assert {spot.frame: round(face.mean() / 20) for spot, face in faces} == {0: 0, 3: 3, 7: 7}
