"""The server's side of the page, without a browser."""

import io
import re
import time

import cv2
import numpy as np
import pytest
from werkzeug.test import Client

from doorsight.edge.bundle.format import load_bundle
from doorsight.trainer.data.answers import Answer, read_answers
from doorsight.trainer.review.app import create_app
from doorsight.trainer.review.server import Gate
from doorsight.trainer.review.session import Session
from doorsight.trainer.train import train


class Operator:
    def __init__(self, bundle):
        self.gate = Gate(create_app(Session(bundle)))
        self.client = Client(self.gate)

    def get(self, path="", **more):
        return self.client.get(f"/{self.gate.secret}/{path}", **more)

    def post(self, path, headers=None, **fields):
        data = {name: " ".join(value) if isinstance(value, list) else value for name, value in fields.items()}
        return self.client.post(f"/{self.gate.secret}/{path}", data=data, headers=headers)

    def upload(self, name, photo):
        return self.post("photo", person=name, photo=(io.BytesIO(photo), "../../photo.PNG"))

    def retrain(self):
        self.post("retrain")
        while (outlook := self.get("progress").json)["state"] == "running":
            time.sleep(0.02)
        return outlook


@pytest.fixture
def operator(site):
    return Operator(site.bundle)


def test_other_hosts_origins_and_users_are_refused(site, operator):
    fields = {"person": "Ada", "yes": site.ids("s04-*")}
    for headers in (
        {"Host": "elsewhere.test"},
        {"Host": "localhost.elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert operator.get(headers=headers).status_code == 403
        assert operator.post("answer", headers, **fields).status_code == 403
    for path in ("/", "/content", "/é/", f"/{operator.gate.secret[:-1]}/"):
        assert operator.client.get(path).status_code == 403
    assert read_answers(site.people) == []
    assert operator.post("answer", {"Host": "127.0.0.1:9", "Origin": "http://127.0.0.1:9"}, **fields).status_code == 200


def test_the_ticket_on_the_browsers_command_line_works_once(operator):
    page = operator.client.get(f"/{operator.gate.ticket}", follow_redirects=True)
    assert "Is this" in page.text
    assert page.headers["Cache-Control"] == "no-store"
    assert operator.client.get(f"/{operator.gate.ticket}").status_code == 403


def test_a_face_is_offered_as_unknown_only_once_its_likely_question_is_answered(site, operator):
    assert "Unknown <b>2</b>" in operator.get().text
    operator.post("answer", person="Ada", no=site.ids("s01-*"))
    assert "Unknown <b>3</b>" in operator.get().text


def test_answers_outlast_the_server(site, operator):
    operator.post("answer", person="Ada", yes=site.ids("s01-*"))
    operator.post("answer", person="", no=site.ids("s04-*"))
    page = Operator(site.bundle).get().text
    assert "Is this <bdi>Zoë" in page
    assert "Show 1 dismissed" in page
    assert "Your changes are saved" in page


def test_an_answer_covers_the_whole_approach_and_can_be_reversed(site):
    for number in (4, 5):
        site.save(site.sightings / "20270101T080000Z-00000000" / f"{number}.png", "s07", number)
    (site.sightings / "20270101T080000Z-00000000" / "approach.json").write_text(
        '{"v": 1, "person": null, "liveness": "live"}'
    )
    site.train()
    operator, frames = Operator(site.bundle), site.ids("2027*/*")
    operator.post("answer", person="Ada", no=frames[:1])
    assert read_answers(site.people) == [Answer("Ada", no=tuple(frames))]
    assert "is Ada after all" in operator.get("?search=Ada").text
    operator.post("answer", person="Ada", yes=frames[:1])
    site.train()
    assert set(frames) <= site.learned("Ada")


def test_stale_or_empty_answers_are_refused(site, operator):
    some = site.ids("s01-*")
    for fields in ({"person": "Bob", "yes": some}, {"person": "", "yes": some}, {"person": "Ada", "no": ["x"]}, {}):
        assert operator.post("answer", **fields).status_code == 400
    assert operator.post("undo").text == "There is nothing to undo."
    assert read_answers(site.people) == []


def test_a_picture_that_took_the_place_of_another_is_not_shown(site, operator):
    first, second = re.findall(r'src="([^"]+)" alt="A sighting" title="s01-[12].png"', operator.get().text)
    site.save(site.sightings / "s01-1.png", "s02", 1)
    assert operator.client.get(first).status_code == 404
    assert operator.client.get(second).mimetype == "image/jpeg"


def test_a_new_person_is_private_and_reaches_the_bundle(site, operator):
    assert operator.upload(" 李 <i>雷 ", site.png("s09", 0)).text == "Enrolled 李 <i>雷."
    (photo,) = (site.people / "李 <i>雷").iterdir()
    assert photo.suffix == ".png"
    assert (photo.stat().st_mode | photo.parent.stat().st_mode) & 0o077 == 0
    assert "李 &lt;i&gt;雷" in operator.get().text
    assert operator.retrain()["state"] == "done"
    assert "李 <i>雷" in load_bundle(site.bundle).classifier.people
    assert "Retrained." in operator.get().text

    operator.post("undo")
    assert not photo.parent.exists()
    assert "Your changes are saved" in operator.get().text


def test_bad_names_and_files_change_nothing(site, operator):
    before = sorted(site.folder.rglob("*"))
    for name in ("", " ", "..", "../Eve", "a/b", "a\\b", ".hidden", "x" * 300, "a\nb", "a\0b", "__MACOSX"):
        assert operator.upload(name, site.png("s09", 0)).status_code == 400
    assert "not a photo" in operator.upload("Eve", b"plain text").text
    assert "Ada has this photo already" in operator.upload("ada", site.png("s01", 0)).text
    assert sorted(site.folder.rglob("*")) == before


def test_a_failed_retraining_says_why_and_keeps_the_bundle(site, operator):
    before = site.bundle.read_bytes()
    site.sightings.rename(site.folder / "elsewhere")
    assert operator.retrain()["state"] == "failed"
    assert "sightings does not exist" in operator.get().text
    assert site.bundle.read_bytes() == before


def test_a_photo_is_refused_where_training_would_skip_it(data, model_folder, tmp_path):
    ada, other = (sorted(folder.iterdir()) for folder in sorted((data / "lfw/frequent").iterdir())[:2])
    people = tmp_path / "people"
    people.mkdir()
    (people / "Ada.jpg").write_bytes(ada[0].read_bytes())
    train(people, tmp_path / "door.bundle", models=model_folder, liveness=False, threads=1)
    operator = Operator(tmp_path / "door.bundle")
    assert "No sightings yet" in operator.get().text

    pair = np.hstack([cv2.imread(str(photos[1]))[35:215, 50:200] for photos in (ada, other)])
    blank = np.full((200, 200), 128, np.uint8)
    assert "No face" in operator.upload("Eve", cv2.imencode(".png", blank)[1].tobytes()).text
    assert "several people" in operator.upload("Eve", cv2.imencode(".png", pair)[1].tobytes()).text
    assert "doesn't match" in operator.upload("Ada", other[0].read_bytes()).text
    assert [entry.name for entry in people.iterdir()] == ["Ada.jpg"]
    assert operator.upload("Ada", ada[1].read_bytes()).text == "Added a photo of Ada."
