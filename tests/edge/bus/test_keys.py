import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest
import zmq

from doorsight.edge.bundle.signing import sign, verify
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import Reply, Request
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import to_frames
from tests.support.bus import ANY_PORT, PATIENCE, Cable, Door, event, joined, plain, take, wait_for

FAILED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL


def curve(folder, client=None):
    keys = client and load_keys(next(folder.glob(f"{client}.*")), "client")
    public, secret = (keys.public.encode(), keys.secret.encode()) if keys else zmq.curve_keypair()
    server = load_keys(folder / "front.door", "door").public.encode()
    return {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server}


def gets_in(kind, endpoint, options):
    watched = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | FAILED
    with plain(kind, **options) as client, client.get_monitor_socket(watched) as monitor:
        client.connect(endpoint)
        assert monitor.poll(PATIENCE * 1000)
        return int.from_bytes(monitor.recv_multipart()[0][:2], "little") == zmq.EVENT_HANDSHAKE_SUCCEEDED


def test_only_listed_keys_get_in_on_either_socket(tmp_path, caplog):
    set_up_keys(tmp_path)
    revoked = curve(tmp_path, "mqtt")
    set_up_keys(tmp_path, revoke=["mqtt"])
    with Door(keys=tmp_path / "front.door") as door:
        for kind, endpoint in ((zmq.SUB, door.endpoint), (zmq.REQ, door.catchup)):
            assert gets_in(kind, endpoint, curve(tmp_path, "relay"))
            assert not gets_in(kind, endpoint, curve(tmp_path))
            assert not gets_in(kind, endpoint, revoked)
            assert not gets_in(kind, endpoint, {})
    assert "Refused a client at 127.0.0.1" in caplog.text


def test_an_empty_list_admits_nobody(tmp_path):
    set_up_keys(tmp_path, clients=["relay"])
    former = curve(tmp_path, "relay")
    set_up_keys(tmp_path, revoke=["relay"])
    with Door(keys=tmp_path / "front.door") as door:
        assert not gets_in(zmq.SUB, door.endpoint, former)


def test_without_its_authenticator_a_door_admits_nobody(tmp_path, monkeypatch):
    set_up_keys(tmp_path)
    bind = zmq.Socket.bind
    monkeypatch.setattr(zmq.Socket, "bind", lambda socket, address: bind(socket, address.replace("zap", "elsewhere")))
    with Door(keys=tmp_path / "front.door") as door:
        assert not gets_in(zmq.SUB, door.endpoint, curve(tmp_path))
        assert not gets_in(zmq.REQ, door.catchup, curve(tmp_path))


@pytest.mark.parametrize("has_keys", [True, False])
def test_keys_hide_names_on_the_wire(tmp_path, has_keys):
    set_up_keys(tmp_path)
    door_keys, client_keys = (tmp_path / "front.door", tmp_path / "listen.client") if has_keys else (None, None)
    with (
        Door(keys=door_keys) as door,
        Cable(door.endpoint) as cable,
        Subscriber(cable.endpoint, keys=client_keys) as subscriber,
    ):
        joined(subscriber)
        door.see("Lovelace")
        assert take(subscriber, 1)[0].person == "Lovelace"
        assert (b"Lovelace" in cable.carried) != has_keys


def test_a_door_with_another_key_is_not_heard(tmp_path):
    set_up_keys(tmp_path / "ours")
    set_up_keys(tmp_path / "theirs")
    with Door(keys=tmp_path / "theirs/front.door") as other, Door() as keyless:
        for endpoint in (other.endpoint, keyless.endpoint):
            with Subscriber(endpoint, keys=tmp_path / "ours/relay.client", since=0) as subscriber:
                other.see()
                keyless.see()
                assert subscriber.receive(0.3) is None


def test_one_door_cannot_speak_for_another(tmp_path, caplog):
    set_up_keys(tmp_path, doors=["front", "shed"])
    secret = load_keys(tmp_path / "shed.door", "door").secret.encode()
    with plain(zmq.PUB, curve_server=True, curve_secretkey=secret) as shed:
        shed.bind(ANY_PORT)
        with pytest.raises(DoorsightError, match="Say which door"):
            Subscriber(shed.last_endpoint.decode(), keys=tmp_path / "relay.client")
        with Subscriber(f"shed={shed.last_endpoint.decode()}", keys=tmp_path / "relay.client") as subscriber:

            def outcome():
                shed.send_multipart(to_frames(event(door="front")))
                return subscriber.receive(0.05) or "speaks for the door 'front'" in caplog.text

            assert wait_for(outcome) is True


def test_key_files_as_editors_save_them_load_and_wrong_ones_get_a_sentence(tmp_path):
    set_up_keys(tmp_path)
    path = tmp_path / "front.door"
    keys, text = load_keys(path, "door"), path.read_text()
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_keys(path, "door") == keys
    with pytest.raises(DoorsightError, match="is for the door 'front', not 'back'"):
        Door(door="back", keys=path)
    for content, sentence in [
        (text[:50], "is damaged"),
        (text.replace(keys.secret, keys.public), "halves of its key do not match"),
        (text.replace('"v": 1', '"v": 2'), "newer doorsight"),
        ((tmp_path / "relay.client").read_text(), "keys of a client"),
    ]:
        path.write_text(content)
        with pytest.raises(DoorsightError, match=sentence):
            load_keys(path, "door")
    with pytest.raises(DoorsightError, match="Can't read"):
        load_keys(tmp_path / "absent", "door")


class Manage(Request, tag="manage"):
    pass


def test_only_the_workstation_may_do_more_than_listen(tmp_path):
    set_up_keys(tmp_path, clients=["relay", "workstation-2"])
    callers = []

    def ask(door, **options):
        door.publisher.serve({Manage: lambda request, caller: callers.append(caller) or Reply(journal="j")})
        with plain(zmq.REQ, **options) as client:
            client.connect(door.catchup)
            client.send_json({"ask": "manage"})
            return client.recv_json()["error"]

    with Door(keys=tmp_path / "front.door") as door, Door() as keyless:
        assert ask(door, **curve(tmp_path, "workstation")) is None
        assert "Only the workstation" in ask(door, **curve(tmp_path, "relay"))
        assert "Only the workstation" in ask(door, **curve(tmp_path, "workstation-2"))
        assert "Only the workstation" in ask(keyless)
    assert callers == [("workstation", "workstation")]


def test_after_rotating_all_a_lost_workstations_keys_are_of_no_use(tmp_path):
    set_up_keys(site := tmp_path / "site")
    lost = shutil.copytree(site, tmp_path / "lost")
    set_up_keys(site, rotate_all=True)
    with Door(keys=site / "front.door") as door:
        for name in ("workstation", "relay", "listen", "mqtt"):
            ours = curve(site, name)
            assert gets_in(zmq.REQ, door.catchup, ours)
            assert not gets_in(zmq.REQ, door.catchup, curve(lost, name) | {"curve_serverkey": ours["curve_serverkey"]})
    assert load_keys(lost / "front.door", "door").public not in (site / "relay.client").read_text()
    assert not verify(b"bundle", sign(b"bundle", lost / "signing.key"), site / "signing.pub")
    assert verify(b"bundle", sign(b"bundle", site / "signing.key"), site / "signing.pub")


def test_a_secret_that_others_can_read_is_mended_or_refused(tmp_path, monkeypatch):
    set_up_keys(tmp_path)
    for name, use in (("front.door", partial(load_keys, role="door")), ("signing.key", partial(sign, b""))):
        (tmp_path / name).chmod(0o644)
        use(tmp_path / name)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    with tempfile.TemporaryDirectory(dir="/tmp") as public:
        Path(public).chmod(0o755)
        (exposed := Path(shutil.copy(tmp_path / "front.door", public))).chmod(0o644)
        monkeypatch.setattr(Path, "chmod", lambda *_: None)  # as on a FAT stick
        with pytest.raises(DoorsightError, match="chmod 600"):
            load_keys(exposed, "door")
