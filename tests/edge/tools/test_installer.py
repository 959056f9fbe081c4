import shutil
from pathlib import Path

import pytest

from doorsight.edge.bus.keyring import copy_board_files, set_up_keys
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.errors import DoorsightError
from doorsight.edge.settings import load_settings
from doorsight.edge.tools.installer import check_other_doors, name_the_door, update_keys
from tests.support.keys import as_of_0_2_0

TEMPLATE = Path(__file__).parents[3] / "firmware_scripts/doorsight.toml"


@pytest.fixture
def site(tmp_path):
    set_up_keys(tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def board(tmp_path, site):
    (tmp_path / "board").mkdir()
    update_keys(tmp_path / "board", site, None)
    return tmp_path / "board"


@pytest.fixture
def carry(tmp_path, site):
    """Copies some of the site's files to a folder, readable by all, as a USB stick would leave them."""

    def carry(*names):
        (folder := tmp_path / "carried").mkdir()
        for name in names:
            Path(shutil.copy(site / name, folder)).chmod(0o644)
        return folder

    return carry


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_board_gets_only_its_own_files(board):
    assert names(board) == {"door", "front.door", "signing.pub", "relay.client", "mqtt.client", "listen.client"}
    assert {load_keys(file, "client").name for file in board.glob("*.client")} == {
        "relay@front",
        "mqtt@front",
        "listen@front",
    }


def test_keys_made_on_a_board_are_its_own_too(tmp_path):
    door = update_keys(tmp_path, None, None)
    assert set(door.peers) == {"relay@front", "mqtt@front", "listen@front"}
    assert not set_up_keys(tmp_path).warnings


def test_a_board_of_0_2_0_keeps_its_keys_until_it_is_given_new_ones(site, tmp_path):
    as_of_0_2_0(site)
    (board := tmp_path / "board").mkdir()
    update_keys(board, site, None)
    update_keys(board, None, None)
    assert load_keys(board / "relay.client", "client").name == "relay"
    set_up_keys(site)
    update_keys(board, site, None)
    assert load_keys(board / "relay.client", "client").name == "relay@front"


def test_the_changed_files_are_enough_to_add_and_to_revoke(board, site, carry):
    set_up_keys(site, clients=["laptop"], revoke=["listen"])
    door = update_keys(board, carry("front.door", "laptop.client"), None)
    assert "laptop" in door.peers and "listen" not in door.peers
    assert "laptop.client" not in names(board)


@pytest.mark.parametrize("old", ["front.door", "signing.pub"])
def test_all_keys_can_be_rotated_and_no_old_file_brings_one_back(board, site, carry, old):
    stale = carry(old)
    set_up_keys(site, rotate_all=True)
    assert update_keys(board, site, None).public == load_keys(site / "front.door", "door").public
    with pytest.raises(DoorsightError, match="revoked"):
        update_keys(board, stale, None)


def test_a_card_readers_key_reaches_its_board_and_goes_when_it_is_revoked(site, tmp_path):
    board = tmp_path / "board"
    board.mkdir()
    set_up_keys(site, doors=["front"])
    for change, has_key in [("clients", True), ("rotate", True), ("revoke", False)]:
        set_up_keys(site, **{change: ["osdp@front"]})
        copy_board_files(site, "front", tmp_path / change)
        update_keys(board, tmp_path / change, None)
        assert (board / "osdp.client").exists() == has_key


def test_a_relay_that_follows_another_door_too_needs_a_key_for_that(site, tmp_path):
    set_up_keys(site, doors=["shed"])
    (board := tmp_path / "etc/keys").mkdir(parents=True)
    config = board.with_name("doorsight.toml")
    config.write_text('[relay]\nkeys = "keys/relay.client"\nendpoints = ["shed=tcp://shed.local:5556"]')
    update_keys(board, site, "front")
    with pytest.raises(DoorsightError, match="--client relay@front"):
        check_other_doors(config, "front")

    set_up_keys(site, clients=["relay@front"])
    with pytest.raises(DoorsightError, match="--copy-to"):  # the site's relay.client is not this board's
        update_keys(board, site, "front")
    copy_board_files(site, "front", tmp_path / "card")
    update_keys(board, tmp_path / "card", None)
    check_other_doors(config, "front")
    assert "shed" in load_keys(board / "relay.client", "client").peers


def test_a_folder_without_keys_or_without_that_door_is_refused(board, site, carry):
    with pytest.raises(DoorsightError, match="none of this board's key files"):
        update_keys(board, carry(), None)
    with pytest.raises(DoorsightError, match=r"no shed\.door"):
        update_keys(board, site, "shed")


def test_a_door_is_chosen_by_its_name_as_well_as_by_its_file(board, site):
    set_up_keys(site, doors=["Back yard"])
    assert update_keys(board, site, "Back yard").name == update_keys(board, site, "Back%20yard").name == "Back yard"


def test_renaming_reaches_this_door_in_the_settings_and_nothing_else(tmp_path, capsys):
    text = TEMPLATE.read_text().replace("@BOARD@", "pi").replace("# [[relay.allow]]", "[[relay.allow]]")
    text = "door = 'front'  # it's \"mine\"\n" + text.replace("# everyone = true", 'everyone = true\ndoors = ["front"]')
    text = text.replace('5556"]', '5556", \'gate=tcp://gate.local:5556\', "yard=tcp://127.0.0.1:6000"]')
    (config := tmp_path / "doorsight.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    name_the_door(config, name := 'Zoë\'s "shed" \\1')
    settings = load_settings(config)
    expected = (f"{name}=tcp://127.0.0.1:5556", "gate=tcp://gate.local:5556", "yard=tcp://127.0.0.1:6000")
    assert (settings.door, settings.relay.endpoints, settings.mqtt.endpoints) == (name, expected, expected)
    assert settings.relay.allow[0].doors == ("front",) and "names the door front" in capsys.readouterr().out
    assert config.read_text().count("#") == text.count("#")
