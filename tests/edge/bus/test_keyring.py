import json
import shutil

import pytest
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.errors import DoorsightError


def command(*words):
    return CliRunner().invoke(main, ["keys", *map(str, words)], catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def peers(path):
    """But for the keys that are derived for a door's own board."""
    return {name: key for name, key in json.loads(path.read_bytes())["peers"].items() if "@" not in name}


@pytest.fixture(params=["with a register", "as 0.1.0 left it"])
def folder(tmp_path, request):
    set_up_keys(folder := tmp_path / "keys", doors=["front", "shed"])
    if "0.1.0" in request.param:
        (folder / "register.json").unlink()
        (folder / "workstation.key").unlink()
        for door in folder.glob("*.door"):
            door.write_text(json.dumps({k: v for k, v in json.loads(door.read_text()).items() if k != "workstation"}))
    return folder


def test_one_step_makes_private_keys_and_a_second_replaces_none(tmp_path):
    folder = tmp_path / "keys"
    assert "front.door: copy to" in command(folder).stdout
    before = contents(folder)
    clients = {"relay.client", "mqtt.client", "listen.client"}
    assert set(before) == {"front.door", "signing.key", "signing.pub", "workstation.key", "register.json"} | clients
    assert [path for path in (folder, *folder.iterdir()) if path.stat().st_mode & 0o077] == []
    assert "Nothing changed" in command(folder).stderr and contents(folder) == before

    changed = set_up_keys(folder, doors=["front"], clients=["phone"]).changed
    assert {path.name for path in changed} == {"front.door", "phone.client"}
    door = load_keys(folder / "front.door", "door")
    assert door.secret == json.loads(before["front.door"])["secret"]
    assert set(peers(folder / "front.door")) == {"relay", "mqtt", "listen", "phone"}
    assert door.secret not in (folder / "register.json").read_text()


def test_names_stay_inside_the_folder(tmp_path):
    set_up_keys(tmp_path / "keys", doors=["../Tür 1"], clients=["CON/x"])
    assert [path.name for path in tmp_path.iterdir()] == ["keys"]
    assert load_keys(next((tmp_path / "keys").glob("*.door")), "door").name == "../Tür 1"
    with pytest.raises(DoorsightError, match="share a key file"):
        set_up_keys(tmp_path / "keys", clients=["con/X"])


@pytest.mark.parametrize("flags", [["--revoke", "listen"], ["--rotate", "front"], ["--rotate-all"]])
def test_a_mistyped_folder_is_an_error_and_is_not_made(tmp_path, flags):
    result = command(tmp_path / "kyes", *flags)
    assert result.exit_code == 1 and "holds no keys" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_mistake_in_one_name_changes_nothing(folder):
    before = contents(folder)
    assert "no door or client named 'lsten'" in command(folder, "--revoke", "mqtt", "--revoke", "lsten").stderr
    assert contents(folder) == before


def test_a_missing_file_changes_no_ones_standing(folder):
    doors, clients = peers(folder / "relay.client"), peers(folder / "front.door")
    for name in ("mqtt.client", "shed.door"):
        (folder / name).unlink()
    result = command(folder)
    assert "mqtt.client is missing" in result.stderr and "shed.door is missing" in result.stderr
    assert (peers(folder / "relay.client"), peers(folder / "front.door")) == (doors, clients)
    assert "--rotate shed" in command(folder, "--door", "shed").stderr
    assert not (folder / "shed.door").exists()


def test_a_revocation_that_cannot_reach_a_door_fails_until_it_has(folder, tmp_path):
    (folder / "shed.door").rename(tmp_path / "shed.door")
    for flags in (["--revoke", "listen"], []):
        result = command(folder, *flags)
        assert result.exit_code == 1 and "shed still trusts the revoked listen.client" in result.stderr
    assert "listen" not in peers(folder / "front.door")
    (tmp_path / "shed.door").rename(folder / "shed.door")
    assert command(folder).exit_code == 0 and "listen" not in peers(folder / "shed.door")


def test_revoked_keys_stay_so_when_their_files_are_copied_back(folder, tmp_path):
    set_up_keys(folder, rotate=["relay", "mqtt", "listen"])  # so that no board has them
    backup = shutil.copytree(folder, tmp_path / "backup")
    assert command(folder, "--revoke", "listen", "--revoke", "shed", "--rotate", "signing").exit_code == 0
    assert not (folder / "shed.door").exists()
    trusted = (folder / "signing.pub").read_bytes()
    shutil.copytree(backup, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("register.json"))
    said = command(folder).stderr
    assert "listen.client was revoked" in said and "signing.key was revoked" in said
    assert (set(peers(folder / "front.door")), set(peers(folder / "relay.client"))) == ({"relay", "mqtt"}, {"front"})
    assert (folder / "signing.pub").read_bytes() == trusted
    set_up_keys(folder, clients=["listen"])
    assert peers(folder / "front.door")["listen"] != peers(backup / "front.door")["listen"]


def test_a_client_that_the_release_revoked_is_not_read_back_in(folder):
    former = (folder / "listen.client").read_bytes()
    set_up_keys(folder, revoke=["listen"])
    (folder / "register.json").unlink()
    (folder / "listen.client").write_bytes(former)
    assert "not in the register" in command(folder).stderr
    assert "listen" not in peers(folder / "front.door")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("relay", "relay.client front.door shed.door"),
        ("shed.door", "shed.door relay.client mqtt.client listen.client workstation.key"),
        ("workstation", "workstation.key front.door shed.door"),
        ("signing", "signing.key signing.pub front.door shed.door"),
    ],
)
def test_a_key_is_rotated_in_one_step_even_if_its_file_is_lost(folder, name, files):
    set_up_keys(folder, rotate=["relay", "mqtt", "listen"])
    (folder / files.split()[0]).unlink()
    done = set_up_keys(folder, rotate=[name])
    assert {path.name for path in done.changed} == set(files.split())
    assert (done.revoked, done.warnings, done.failures) == (files.split()[:1], [], [])


def test_a_lost_signing_key_is_named_and_not_made_again(folder):
    (folder / "signing.key").unlink()
    result = command(folder)
    assert result.exit_code == 1 and "--rotate signing" in result.stderr and "Nothing changed" not in result.stderr
    assert command(folder, "--client", "phone").exit_code == 0
    assert not (folder / "signing.key").exists()
