"""From a number in the record to the panel, by the manual's page."""

import base64
import queue
import shlex
import signal
import time
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

import doorsight as api
from doorsight.cli import main
from doorsight.edge.bundle.format import read_manifest
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.panel.cards import CardCipher
from doorsight.edge.panel.key_file import read_panel_key
from doorsight.edge.panel.wiegand import CardError
from doorsight.site.people import member_called
from tests.support import bus
from tests.support.manual import blocks, read
from tests.support.panel import KEY, Cable, control_panel, osdp
from tests.support.photographs import doorsight, refusal
from tests.support.sites import contents

PAGE = read("reference/access-panel.md")
NUMBER = "12:3456"
BITS = "00000110000001101100000001"


def give_card(name, number):
    return CliRunner().invoke(main, ["card", name], input=number)


def person(name):
    return member_called(api.Doors().store, name)


def cards():
    return read_manifest(api.Doors().bundle)[1].policy.cards


@pytest.fixture
def see(monkeypatch):
    """Has a running door decide on someone, as pixels are never found live."""
    waiting = queue.SimpleQueue()
    beat = Publisher.status

    def beat_and_publish(publisher, **facts):
        while not waiting.empty():
            decision, details = waiting.get()
            publisher.publish(decision, facts["bundle"], **details)
        return beat(publisher, **facts)

    def see(name, seen_at=None, **kind):
        waiting.put((bus.decision(name, **kind), {"person_id": person(name).id, "seen_at": seen_at}))

    monkeypatch.setattr(Publisher, "status", beat_and_publish)
    return see


def test_a_member_gets_in_by_the_page_and_their_number_shows_nowhere(site, only_front, doors, see, caplog):
    (make_key, set_card), (pair, _) = (block.splitlines() for block in blocks(PAGE, "sh"))
    cable = Cable()
    key_file = only_front.folder / "panel.key"
    settings = blocks(PAGE, "toml")[0].replace("/dev/ttyUSB0", cable.port).replace("/var/lib/doorsight-osdp/", "")
    settings += f'keys = "keys/osdp.client"\nendpoint = "{only_front.endpoint}"\n'
    only_front.config.write_text(only_front.config.read_text() + settings)
    assert doorsight(*make_key.split()[1:]).exit_code == 0
    assert doorsight("keys", "--door", "front", "--copy-to", only_front.folder / "keys").exit_code == 0

    with ExitStack() as stack:
        stack.callback(cable.unplug)
        with control_panel(cable, flags=[osdp.LibFlag.InstallMode]):
            assert "Paired" in doorsight(*pair.replace("/etc/doorsight", str(only_front.folder)).split()[2:]).stdout
        assert read_panel_key(key_file) == KEY and key_file.stat().st_mode & 0o077 == 0

        stack.enter_context(only_front.running())
        reader = stack.enter_context(bus.doorsight("osdp", "--config", only_front.config))
        _, number, _, _, _, name = shlex.split(set_card)
        said = give_card(name, number)
        assert (said.exit_code, number) == (0, NUMBER)
        reader.expect("does not poll")
        bus.wait_for(lambda: doors.sync().doors[0].lock == "failed")
        see("Ada")
        assert "does not poll" in reader.expect("No card")

        panel = stack.enter_context(control_panel(cable))
        reader.expect("Ready")
        for name, kind, reason in [
            ("Ada", {"liveness": "unchecked"}, "live"),
            ("Ada", {"type": "spoof"}, "print"),
            ("Ada", {"type": "denied"}, "No card"),
            ("Ada", {"seen_at": time.monotonic() - 3}, " s old"),
            ("Bo", {}, "no card number for them"),
        ]:
            see(name, **kind)
            assert reason in reader.expect("No card")
        assert "can't open by hand" in refusal(doorsight("open", "front"))
        see("Ada")
        reader.expect("Presented")
        assert bus.wait_for(lambda: panel.cards) == [BITS]
        bus.wait_for(lambda: doors.sync() and "opened" in doorsight("history").stdout.splitlines()[-1])
        assert reader.stop(signal.SIGTERM) == 0 and panel.cards == [BITS]

        texts = [said.output, *reader.lines, caplog.text, doorsight("inspect", "door.bundle", "--json").output]
        texts.append(str(api.Site().store.column("SELECT detail FROM changes")))
        files = contents(site) | contents(only_front.folder)
        assert not any(NUMBER in text for text in texts)
        assert {path.stem for path, data in files.items() if NUMBER.encode() in data} == {"site"}

        encrypted = cards()["front"][person("Ada").id]
        assert doorsight("forget", "Ada", "--yes").exit_code == 0
    assert not cards() and not read_manifest(only_front.state / "last-good.bundle")[1].policy.cards
    for data in (contents(site) | contents(only_front.folder)).values():
        assert NUMBER.encode() not in data and base64.b64encode(encrypted) not in data


def test_only_a_readers_current_key_opens_the_numbers_of_its_own_door(site, caplog):
    ada = person("Ada").id
    give_card("Ada", NUMBER)
    assert not cards()
    assert "no door named 'frnot'" in refusal(doorsight("keys", "--client", "osdp@frnot"))
    api.set_up_keys("keys", clients=["osdp@front"])
    file = site / "keys/osdp%40front.client"
    stolen = file.read_bytes()
    cipher = CardCipher(load_keys(file, "client"))
    api.sync()
    assert cards().keys() == {"front"} and cipher.decrypt(cards()["front"][ada], ada) == NUMBER
    assert "osdp@front" not in load_keys(site / "keys/back.door", "door").peers
    revision = api.inspect("door.bundle").id
    api.sync()
    assert api.inspect("door.bundle").id == revision

    api.set_up_keys("keys", rotate=["front"])
    api.sync()
    with pytest.raises(CardError, match="another key"):
        cipher.decrypt(cards()["front"][ada], ada)
    file.write_bytes(stolen)
    api.suspend("Bo")
    assert not cards() and "gets no card numbers" in caplog.text and api.SiteAccess().suspended() == {"Bo"}


def test_a_number_is_checked_outlasts_a_roster_without_cards_and_can_be_removed(site):
    assert "not a card number" in refusal(give_card("Ada", "")) and "34x" not in refusal(give_card("Ada", "34x"))
    give_card("Ada", NUMBER)
    assert "the card number of Ada" in refusal(give_card("Bo", NUMBER)) and person("Bo").card is None
    (site / "roster.csv").write_text("Member number,Name\n1,Ada\n2,Bo\n3,Cy\n")
    doorsight("roster", "roster.csv", "--number", "Member number", "--name", "Name", "--yes")
    assert (person("Ada").number, person("Ada").card) == ("1", NUMBER)
    doorsight("card", "Ada", "--remove")
    assert person("Ada").card is None


def test_no_two_members_get_one_card_by_its_spelling_or_by_coming_back(site):
    for bits in ("0xFFFF/3", "0x1/999"):
        assert "not a card number" in refusal(give_card("Ada", bits))
    give_card("Ada", NUMBER)
    assert "the card number of Ada" in refusal(give_card("Bo", "012-03456"))
    api.Site().remove("Ada")
    assert "no longer that of Ada" in give_card("Bo", NUMBER).output
    assert api.Site().store.column("SELECT name FROM people WHERE card IS NOT NULL") == ["Bo"]
