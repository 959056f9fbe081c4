"""A board's keys are good at that board alone."""

import json
import shutil

import pytest

from doorsight.edge.bus.audit import audit_keys
from doorsight.edge.bus.keyring import copy_board_files, set_up_keys
from doorsight.edge.bus.keys import DEFAULT_CLIENTS, load_keys
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from tests.support.bus import Door
from tests.support.keys import as_of_0_2_0


@pytest.fixture
def keys(tmp_path):
    set_up_keys(tmp_path / "keys", doors=["front", "back"])
    return tmp_path / "keys"


def admitted(keys, door="front"):
    return set(load_keys(keys / f"{door}.door", "door").callers())


def publics(card):
    return {json.loads(file.read_text())["public"] for file in card.iterdir() if file.suffix != ".pub"}


def test_a_card_reaches_its_own_door_and_no_other(keys, tmp_path, endpoint, caplog):
    for door in ("front", "back"):
        copy_board_files(keys, door, tmp_path / door)
    assert not publics(tmp_path / "back") & admitted(keys)

    # A door's public key is no secret, so this card is told it.
    card = json.loads((tmp_path / "back/listen.client").read_text())
    card["peers"]["front"] = load_keys(keys / "front.door", "door").public
    (tmp_path / "back/listen.client").write_text(json.dumps(card))
    with (
        Door(endpoint, door=None, keys=tmp_path / "front/front.door"),
        Subscriber(f"front={endpoint}", keys=tmp_path / "back/listen.client") as stolen,
        Subscriber(endpoint, keys=tmp_path / "front/listen.client") as own,
    ):
        assert own.receive(30).door == "front"
        assert stolen.receive(0.5) is None
    assert "Refused a client" in caplog.text


@pytest.mark.parametrize("action", ["revoke", "rotate"])
def test_a_lost_board_of_0_2_0_takes_the_shared_keys_with_it(keys, tmp_path, action):
    as_of_0_2_0(keys)
    (card := tmp_path / "card").mkdir()
    for name in ("back.door", "relay.client", "mqtt.client", "listen.client"):
        shutil.copy(keys / name, card)
    before = admitted(keys)
    assert publics(card) & before

    done = set_up_keys(keys, **{action: ["back"]})
    assert not publics(card) & admitted(keys) and "every door now" in done.warnings[0]
    assert audit_keys(keys, before).admits_revoked_key
    assert audit_keys(keys, admitted(keys)) == ([], False)


def test_a_site_of_0_2_0_keeps_its_keys_and_is_told_how_to_separate_them(keys):
    as_of_0_2_0(keys)
    before = admitted(keys)
    assert load_keys(keys / "front.door", "door").shared_clients() == list(DEFAULT_CLIENTS)
    changed = set_up_keys(keys).changed
    assert admitted(keys) > before and {path.suffix for path in changed} == {".door"}
    (note,), is_fault = audit_keys(keys, None)
    assert "--rotate relay --rotate mqtt --rotate listen" in note and not is_fault

    set_up_keys(keys, rotate=DEFAULT_CLIENTS)
    assert not load_keys(keys / "front.door", "door").shared_clients()
    assert not audit_keys(keys, admitted(keys)).notes


def test_a_key_with_which_a_board_follows_other_doors_goes_with_that_board(keys, tmp_path):
    set_up_keys(keys, clients=["relay@back"])
    copy_board_files(keys, "back", card := tmp_path / "card")
    assert publics(card) & admitted(keys) == {load_keys(card / "relay.client", "client").public}
    set_up_keys(keys, revoke=["back"])
    assert not publics(card) & admitted(keys)


def test_a_boards_files_never_replace_the_sites(keys):
    with pytest.raises(DoorsightError, match="another folder"):
        copy_board_files(keys, "front", keys)
