import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from doorsight.edge.bus.keyring import copy_board_files, set_up_keys
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.errors import DoorsightError
from doorsight.edge.relay.rules import AllowRule
from doorsight.edge.settings import load_settings
from doorsight.edge.tools.board_keys import check_other_doors, update_keys
from doorsight.edge.tools.board_settings import connect_camera, connect_lock, name_the_door
from doorsight.edge.tools.installer import main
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
    text = "door = 'front'  # it's \"mine\"\n" + TEMPLATE.read_text().replace("@BOARD@", "pi")
    text += '[[relay.allow]]\neveryone = true\ndoors = ["front"]\n'
    text = text.replace('5556"]', '5556", \'gate=tcp://gate.local:5556\', "yard=tcp://127.0.0.1:6000"]')
    (config := tmp_path / "doorsight.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    name_the_door(config, name := 'Zoë\'s "shed" \\1')
    settings = load_settings(config)
    expected = (f"{name}=tcp://127.0.0.1:5556", "gate=tcp://gate.local:5556", "yard=tcp://127.0.0.1:6000")
    assert (settings.door, settings.relay.endpoints, settings.mqtt.endpoints) == (name, expected, expected)
    assert settings.relay.allow[0].doors == ("front",) and "names the door front" in capsys.readouterr().out
    assert config.read_text().count("#") == text.count("#")


@pytest.mark.parametrize(
    "text",
    [
        TEMPLATE.read_text().replace("@BOARD@", "pi"),
        "# nothing yet",
        "relay.pin = 4  # the old one\ncamera.source = 0\n[bus]\nkeep_days = 3",
        "relay = {pin = 4}\ncamera = {rotation = 180}",
        "[ relay ]\n'pin' = 4\nallow = []\ncommand = [\n  '[camera]',\n]",
    ],
    ids=["template", "empty", "dotted keys", "inline tables", "odd spellings"],
)
def test_the_camera_and_the_lock_are_set_in_any_spelling_of_toml(tmp_path, text):
    config = tmp_path / "doorsight.toml"
    config.write_text(text)
    source = 'rtsp://viewer:"\\1 # @camera/😀'
    connect_camera(config, source)
    connect_lock(config, 17, active_high=False)
    settings = load_settings(config)
    assert (settings.camera.source, settings.relay.pin, settings.relay.active_high) == (source, 17, False)
    assert settings.relay.allow == (AllowRule(everyone=True),)
    assert config.read_text().count("#") == text.count("#") + 1


def test_a_rule_can_be_added_to_an_installed_door_as_the_manual_writes_it(tmp_path):
    config = tmp_path / "doorsight.toml"
    config.write_text(TEMPLATE.read_text().replace("@BOARD@", "pi"))
    connect_lock(config, 17, active_high=True)
    config.write_text(config.read_text() + '\n[[relay.allow]]\npeople = ["Ada"]\n')
    assert load_settings(config).relay.allow == (AllowRule(everyone=True), AllowRule(people=("Ada",)))


def test_a_relay_keeps_the_rules_that_it_has(tmp_path):
    config = tmp_path / "doorsight.toml"
    config.write_text('[bus]\nkeep_days = 3\n[[relay.allow]]\npeople = ["Ada"]\n')
    connect_lock(config, 17, active_high=True)
    relay = load_settings(config).relay
    assert (relay.pin, relay.allow) == (17, (AllowRule(people=("Ada",)),))


def test_new_keys_open_a_door_of_the_first_release_to_sync(tmp_path, site):
    etc = tmp_path / "etc"
    (etc / "keys").mkdir(parents=True)
    update_keys(etc / "keys", site, None)
    old_keys = json.loads((etc / "keys/front.door").read_text())
    del old_keys["workstation"], old_keys["revoked"]
    (etc / "keys/front.door").write_text(json.dumps(old_keys))
    (etc / "doorsight.toml").write_text('bind = "tcp://127.0.0.1:5556"')

    arguments = [str(etc), "--original", str(etc), "--keys", str(site)]
    assert "--active" in CliRunner().invoke(main, [*arguments, "--pin", "17"]).output
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert load_settings(etc / "doorsight.toml").bind == "tcp://*:5556"
    assert load_keys(etc / "keys/door", "door").workstation
