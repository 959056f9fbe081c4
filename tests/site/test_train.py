"""`train` keeps what was chosen, says what changes, and writes over nothing else."""

import shlex
import shutil
from pathlib import Path

import pytest

import doorsight as api
from tests.support.photographs import doorsight, face, pair, refusal, save
from tests.support.sites import contents, holders


@pytest.fixture
def here(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site


def test_flags_are_kept_until_they_are_unset(here):
    doorsight("keys", "secrets")
    Path("sightings").rename("seen")
    doorsight("train", "--sightings", "seen", "--fpir", 0.0001, "--sign", "secrets/signing.key", "--closed-set")
    said = doorsight("train").stdout
    assert "Also using: --sightings seen --fpir 0.0001 --features pixels --cropped --no-liveness" in said
    assert "Learned from 15 of" not in said
    shown = api.inspect("door.bundle", trusted_key="secrets/signing.pub")
    assert (shown.fpir, len(here.record.sightings)) == (0.0001, 15)

    doorsight("train", "--unset", "sign", "--unset", "fpir", "--unset", "sightings")
    shown = api.inspect("door.bundle")
    assert (shown.signature, shown.fpir, here.record.sightings) == ("none", 0.001, {})
    assert "is not one of" in refusal(doorsight("train", "--unset", "sing"))
    assert "also given" in refusal(doorsight("train", "--unset", "fpir", "--fpir", 0.01))


def test_a_sites_own_key_and_sightings_are_used_unless_they_were_unset(here):
    doorsight("keys")
    Path("site.sqlite").unlink()
    recipe = api.train(features="pixels", cropped=True).record.recipe
    assert (recipe.sign, recipe.sightings) == (here.folder / "keys/signing.key", [here.sightings])
    api.train(unset=["sign", "sightings"])
    recipe = api.train().record.recipe
    assert (recipe.sign, recipe.sightings) == (None, [])


def test_retrain_takes_the_sightings_and_the_key_that_came_after_the_first_training(here):
    Path("sightings").rename("later")
    Path("site.sqlite").unlink()
    api.train(features="pixels", cropped=True)
    Path("later").rename("sightings")  # as the first sync makes it
    doorsight("keys")
    assert len(api.Site().train().record.sightings) == 15
    assert api.inspect("door.bundle", trusted_key="keys/signing.pub").people


def test_a_signature_is_not_dropped_in_silence_with_the_record(here):
    doorsight("keys", "secrets")
    api.train(sign="secrets/signing.key")
    Path("site.sqlite").unlink()
    assert "was signed, and this one is not" in doorsight("train", "--features", "pixels", "--cropped").stdout


def test_who_gains_loses_and_is_replaced_is_listed(here):
    here.save(Path("people/Ada/1.png"), "s11", 0)
    here.save(Path("people/Dan.png"), "s12", 0)
    doorsight("pick", "people/Ada/1.png")
    shutil.rmtree("people/Zoë")
    said = doorsight("train").stdout
    assert (
        "Gained a key: Dan\nLost their key: Zoë\nFace replaced, as none of their earlier photos is left: Ada\n" in said
    )
    assert " key:" not in doorsight("train").stdout


def test_confirmed_sightings_that_have_gone_are_mentioned(here):
    api.Site().answer("Ada", here.ids("s01-*"))
    Path("sightings/s01-1.png").unlink()
    assert "Confirmed sightings of Ada (1) are missing" in doorsight("train").stdout


def test_spellings_of_one_name_are_one_person_and_nothing_is_no_name(here):
    for number, name in enumerate(["ADA", "Ada\u200b", "\u00a0ada "], 1):
        here.save(Path(f"people/{name}.png"), "s01", number)
    here.save(Path("people/\u200b.png"), "s11", 0)
    training = api.train()
    assert training.people == ["Ada", here.odd_name, "Zoë"]
    assert len(training.record.people[0].photos) == 4


@pytest.mark.parametrize("flag", ["-o", "--report"])
@pytest.mark.parametrize(
    "path", ["keys/signing.key", "keys/front.door", "notes.html", "link.bundle", "people/answers.json"]
)
def test_no_output_replaces_a_file_of_another_kind(here, flag, path):
    doorsight("keys")
    Path("notes.html").write_text("<title>Notes</title>")
    Path("link.bundle").symlink_to("keys/signing.pub")
    before = contents(Path())
    assert "stays as it is" in refusal(doorsight("train", flag, path))
    assert contents(Path()) == before


def test_a_linked_bundle_is_written_through_the_link(here, tmp_path):
    target = Path("door.bundle").rename(tmp_path / "served.bundle")
    Path("door.bundle").symlink_to(target)
    api.forget("Ada")
    assert Path("door.bundle").is_symlink()
    assert holders(target) == [here.odd_name, "Zoë"]


def test_a_revision_that_a_door_asks_for_is_given(here):
    doorsight("train", "--revision", 40)
    assert api.inspect("door.bundle").revision == 40


def test_the_printed_pick_works_from_elsewhere_and_before_anyone_has_a_key(tmp_path, model_folder):
    save(tmp_path / "people/Ada.png", pair(face(1), face(5)))
    train = ["train", "-o", tmp_path / "my.bundle", "--models", model_folder, "--no-liveness"]
    printed = refusal(doorsight(*train)).split("`")[1]
    assert doorsight(*shlex.split(printed)[1:-1], 2).exit_code == 0
    assert "Gained a key: Ada" in doorsight(*train).stdout
