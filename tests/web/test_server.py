"""The server's side of the page, without a browser."""

import re
import time

import pytest
from msgspec.structs import replace

from doorsight.site.findings import stored_findings, write_findings
from doorsight.site.learning import learn_gallery
from doorsight.trainer.types import Question
from doorsight.web.queue import ReviewQueue
from doorsight.web.web import name_handle
from tests.support.page import Operator, answers
from tests.support.sites import contents, holders


@pytest.fixture
def operator(site):
    return Operator(site.bundle)


def test_other_hosts_origins_and_users_are_refused(site, operator):
    fields = {"person": "Ada", "shown": site.ids("s04-*")}
    for headers in (
        {"Host": "elsewhere.test"},
        {"Host": "localhost.elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert operator.get(headers=headers).status_code == 403
        assert operator.post("confirm", headers, **fields).status_code == 403
    for path in ("/", "/people", "/é/", f"/{operator.gate.secret[:-1]}/"):
        assert operator.client.get(path).status_code == 403
    assert answers(site) == {}
    assert (
        operator.post("confirm", {"Host": "127.0.0.1:9", "Origin": "http://127.0.0.1:9"}, **fields).status_code == 200
    )


def test_the_ticket_on_the_browsers_command_line_works_once(operator):
    page = operator.client.get(f"/{operator.gate.ticket}", follow_redirects=True)
    assert "Is this" in page.text
    assert page.headers["Cache-Control"] == "no-store"
    assert operator.client.get(f"/{operator.gate.ticket}").status_code == 403


def test_a_face_is_offered_as_unknown_only_once_its_likely_question_is_answered(site, operator):
    assert operator.get().text.count("Enroll…") == 2
    operator.post("deny", person="Ada", group=site.ids("s01-*"))
    assert operator.get().text.count("Enroll…") == 3


def test_answers_outlast_the_server(site, operator):
    operator.post("confirm", person="Ada", shown=site.ids("s01-*"))
    operator.post("deny", person="", group=site.ids("s04-*"))
    page = Operator(site.bundle).get().text
    assert "Is this <bdi>Zoë" in page
    assert "Show 1 dismissed" in page


def test_an_answer_covers_the_whole_approach_and_can_be_reversed(site):
    for number in (4, 5):
        site.save(site.sightings / "20270101T080000Z-00000000" / f"{number}.png", "s07", number)
    (site.sightings / "20270101T080000Z-00000000" / "approach.json").write_text(
        '{"v": 1, "person": null, "liveness": "live"}'
    )
    site.train()
    operator, frames = Operator(site.bundle), site.ids("2027*/*")
    operator.post("deny", person="Ada", group=frames[:1])
    assert answers(site) == {("Ada", "no"): set(frames)}
    assert "is Ada after all" in operator.get(f"person?who={name_handle('Ada')}").text
    operator.post("confirm", person="Ada", shown=frames[:1])
    site.train()
    assert set(frames) <= site.learned("Ada")


def test_stale_or_empty_answers_are_refused(site, operator):
    some = site.ids("s01-*")
    for fields in (
        {"person": "Bob", "shown": some},
        {"person": "", "shown": some},
        {"person": "Ada", "shown": "x"},
        {},
    ):
        assert operator.post("confirm", **fields).status_code in (400, 409)
    assert operator.post("confirm", person="Ada", group=some).status_code == 400  # no face was drawn
    assert operator.post("undo", step="unknown").status_code == 409
    assert answers(site) == {}


def test_a_picture_that_took_the_place_of_another_is_not_shown(site, operator):
    first, second = re.findall(r'src="([^"]+)" alt="A sighting" title="s01-[12].png"', operator.get().text)
    site.save(site.sightings / "s01-1.png", "s02", 1)
    assert operator.client.get(first).status_code == 404
    assert operator.client.get(second).mimetype == "image/jpeg"


def test_a_new_person_is_private_and_reaches_the_bundle(site, operator):
    added = operator.upload(" 李 <i>雷 ", site.png("s09", 0)).json
    assert added["text"] == "Enrolled 李 <i>雷."
    (photo,) = (site.people / "李 <i>雷").iterdir()
    assert photo.suffix == ".png"
    assert (photo.stat().st_mode | photo.parent.stat().st_mode) & 0o077 == 0
    assert "李 &lt;i&gt;雷" in operator.get("people").text
    operator.session.learner.catch_up()
    assert "李 <i>雷" in holders(site.bundle)


def test_undo_takes_back_the_last_change_and_destroys_no_photo(site, operator):
    access = operator.session.site.access
    operator.upload("Eve", site.png("s09", 0))
    operator.session.learner.catch_up()
    operator.post("suspend", who=name_handle("Ada"))
    assert operator.undo().json["text"] == "Undone: Suspended Ada."
    assert (access.suspended(), "Eve" in holders(site.bundle)) == (set(), True)
    assert operator.undo().json["text"] == "Undone: Enrolled Eve."
    assert "Eve" not in holders(site.bundle)
    assert site.png("s09", 0) in contents(site.people / "former").values()

    operator.upload("Ada", site.png("s01", 5))
    operator.session.learner.catch_up()
    operator.undo()
    assert site.png("s01", 5) not in contents(site.people).values()
    assert operator.undo().json["text"] == "Undone: Took back a photo of Ada."
    assert site.png("s01", 5) in contents(site.people).values()


def test_undo_lifts_no_ban_that_someone_else_has_made_since(site, operator):
    access = operator.session.site.access
    operator.post("suspend", who=name_handle("Ada"))
    with access.store.acting_as("Another admin"):
        access.resume("Ada")
        access.suspend("Ada")
    assert "Another admin has changed something about Ada" in operator.undo().text
    assert access.suspended() == {"Ada"}


def test_a_rename_and_a_removal_are_undone_and_an_erasure_drops_every_step(site, operator):
    before = holders(site.bundle)
    ada = site.record.people[0].id
    operator.post("rename", who=ada, name="Ida")
    operator.post("remove", who=ada)
    operator.undo()
    operator.undo()
    assert holders(site.bundle) == before
    operator.post("rename", who=ada, name="Ida")
    operator.session.site.forget("Ida")
    assert operator.session.steps.last() is None


def test_long_shots_about_a_poor_photo_give_way_to_asking_for_a_better_one(site, operator):
    findings = stored_findings(site.store, site.bundle.name)
    ada, *others = findings.people
    poor = replace(ada, photos=[replace(photo, flaw="blurred") for photo in ada.photos])
    questions = [Question(ada.id, site.ids("s04-*"), 0.05), Question(ada.id, site.ids("s01-*"), 0.6)]
    write_findings(site.store, site.bundle.name, replace(findings, people=[poor, *others], questions=questions))
    page = operator.get().text
    assert "1 left" in page
    assert "Add a sharp photo" in page


def test_bad_names_and_files_change_nothing(site, operator):
    before = sorted(site.people.rglob("*"))
    for name in ("", " ", "..", "../Eve", "a/b", "a\\b", ".hidden", "x" * 300, "a\nb", "a\0b", "__MACOSX"):
        assert operator.upload(name, site.png("s09", 0)).status_code == 400
    assert "not a photo" in operator.upload("Eve", b"plain text").text
    assert "Ada has this photo already" in operator.upload("ada", site.png("s01", 0)).text
    assert sorted(site.people.rglob("*")) == before


def test_a_failed_retraining_says_why_and_keeps_the_bundle(site, operator):
    before = site.bundle.read_bytes()
    site.sightings.rename(site.folder / "elsewhere")
    operator.upload("Eve", site.png("s09", 0))
    operator.session.learner.catch_up()
    assert "sightings does not exist" in operator.get().text
    assert site.bundle.read_bytes() == before
    (site.folder / "elsewhere").rename(site.sightings)
    site.train()
    operator.session.learner.catch_up()
    assert "does not exist" not in operator.get().text


def test_a_sighting_that_comes_during_a_training_is_still_new_after_it(site, operator, monkeypatch):
    def learn_as_a_visit_comes(*arguments, **options):
        time.sleep(0.02)  # A file's time is coarser than the clock.
        site.save(site.sightings / "late.png", "s09", 1)
        return learn_gallery(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr("doorsight.site.training.learn_gallery", learn_as_a_visit_comes)
        site.train()
    assert "Look at new visits" in operator.get().text
    site.train()
    assert "Look at new visits" not in operator.get().text


def test_someone_else_settles_a_question_with_more_faces_than_are_shown(site, operator):
    group = [*site.ids("s04-*"), *site.ids("s05-*"), *site.ids("s06-*")]
    ada = site.record.people[0].id
    findings = stored_findings(site.store, site.bundle.name)
    write_findings(site.store, site.bundle.name, replace(findings, questions=[Question(ada, group, 0.7)]))
    before = {"person": ada, "group": group, "shown": group[:6]}
    assert operator.post("name", name="a/b", **before).status_code == 400
    assert answers(site) == {}
    operator.post("name", name="zoë", **before)
    assert "All answered" in operator.get().text
    assert answers(site) == {("Ada", "no"): set(group), ("Zoë", "yes"): set(group[:6])}
    operator.undo()
    assert answers(site) == {}


def test_a_dismissed_regular_stays_dismissed_however_often_they_come(site, operator):
    first_visits, later = site.ids("s04-*"), [*site.ids("s05-*"), *site.ids("s06-*")]
    operator.post("deny", person="", group=first_visits)
    waiting, (dismissed,) = ReviewQueue(site.store, replace(site.record, unknown=[first_visits + later])).unknown()
    assert (waiting, dismissed.visits) == ([], 9)


def test_a_message_shows_commands_as_code_and_a_files_name_as_text(site):
    (site.people / "Ada" / "`<i>`<b>.txt").write_text("no photo")
    site.train()
    assert "people/Ada/<code>&lt;i&gt;</code>&lt;b&gt;.txt" in Operator(site.bundle).get("people").text
