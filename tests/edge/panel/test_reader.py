import queue
import sys
import time
from contextlib import closing

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from doorsight.cli import main
from doorsight.edge.errors import DoorsightError
from doorsight.edge.panel import service
from doorsight.edge.panel.key_file import INSTALL_KEY, read_panel_key, write_panel_key
from doorsight.edge.panel.settings import OsdpSettings
from doorsight.edge.panel.wiegand import packed
from tests.support.bus import PATIENCE, wait_for
from tests.support.panel import ADDRESS, KEY, Cable, await_secure, control_panel, osdp

CardReader = service._reader_type()

CARD = "01101001110000110110000001"
NEXT_CARD = "10" * 13
OTHER_KEY = bytes(reversed(KEY))


@pytest.fixture
def cable():
    cable = Cable()
    yield cable
    cable.unplug()


@pytest.fixture
def settings(cable, tmp_path):
    write_panel_key(tmp_path / "panel.key", KEY)
    return OsdpSettings(port=cable.port, address=ADDRESS, panel_key=tmp_path / "panel.key")


@pytest.fixture
def reader(settings):
    with closing(CardReader(settings)) as reader:
        yield reader


def soon(seconds=PATIENCE):
    return time.monotonic() + seconds


def test_a_card_arrives_once_and_encrypted_and_a_panel_that_stalls_never_gets_it(cable, reader):
    assert "does not poll" in reader.problem and not reader.present(NEXT_CARD, soon(0.05))
    with control_panel(cable) as panel:
        await_secure(panel)
        assert reader.problem is None and reader.present(CARD, soon())
        wait_for(lambda: panel.cards)
        with panel.lock:
            time.sleep(0.1)  # A poll may be on its way.
            assert not reader.present(NEXT_CARD, soon(0.1))
        assert not reader.present(NEXT_CARD, soon(-1))
        assert reader.present(CARD, soon())
        wait_for(lambda: len(panel.cards) > 1)
    assert panel.cards == [CARD, CARD] and packed(CARD) not in cable.heard


@pytest.mark.parametrize(("lifetime", "cards"), [(PATIENCE, [CARD]), (0.5, [])], ids=["in time", "late"])
def test_a_lost_answer_is_sent_again_only_while_its_card_is_fresh(cable, reader, lifetime, cards, monkeypatch):
    send = osdp.SerialChannel.write
    lost = []

    def lose_the_card(line, packet):
        if line is reader._line and not lost and len(packet) > 20:  # An answer without a card is shorter.
            lost.append(packet)
            return len(packet)
        return send(line, packet)

    with control_panel(cable) as panel:
        await_secure(panel)
        monkeypatch.setattr(osdp.SerialChannel, "write", lose_the_card)
        assert reader.present(CARD, soon(lifetime)) and lost
        # The panel repeats its poll after a second. A next card must not lengthen the life of the first.
        assert reader.present(NEXT_CARD, soon(1.5 if lifetime < 1 else PATIENCE)) == bool(cards)
        wait_for(lambda: NEXT_CARD in panel.cards or not cards)
    assert panel.cards == cards + [NEXT_CARD] * len(cards)


@pytest.mark.parametrize(
    ("key", "flags"),
    [(OTHER_KEY, []), (OTHER_KEY, [osdp.LibFlag.InstallMode]), (None, [])],
    ids=["another key", "the install key", "no key"],
)
def test_a_panel_without_the_key_gets_no_card_and_sets_no_key(cable, settings, reader, key, flags):
    with control_panel(cable, key, flags) as panel:
        wait_for(lambda: "no secure channel" in reader.problem)
        assert not reader.present(CARD, soon(0.8))
    assert not panel.cards and read_panel_key(settings.panel_key) == KEY


def test_the_secure_channel_can_be_turned_off(cable, settings):
    with closing(CardReader(replace(settings, secure=False))) as reader, control_panel(cable, None, []) as panel:
        assert reader.present(CARD, soon()) and wait_for(lambda: panel.cards) == [CARD] and not reader.problem


def test_a_panel_may_work_the_light_and_set_a_good_key_but_not_the_address(cable, settings, reader):
    answers = queue.SimpleQueue()
    with control_panel(cable) as panel:
        await_secure(panel)
        panel.set_command_completion_handler(lambda _address, _command, status: answers.put(status))
        for command, is_obeyed in [
            (
                osdp.commands.LED(permanent=osdp.commands.PermanentLEDParams(on_color=osdp.LEDColor.Red, on_count=1)),
                True,
            ),
            (osdp.commands.Status(type=osdp.StatusReportType.Local), True),
            (osdp.commands.Comset(address=9), False),
            (osdp.commands.Keyset(data=b"\xff" * 16), False),
            (osdp.commands.Keyset(data=OTHER_KEY), True),
        ]:
            assert panel.submit_command(ADDRESS, command)
            assert (answers.get(timeout=PATIENCE) is osdp.CompletionStatus.Ok) == is_obeyed
        wait_for(lambda: read_panel_key(settings.panel_key) == OTHER_KEY)
    assert reader._device.command_queue.qsize() <= 1


def test_pairing_that_no_panel_takes_up_changes_nothing(settings, monkeypatch):
    monkeypatch.setattr(service, "PAIRING_SECONDS", 0.1)
    with pytest.raises(DoorsightError, match=r"set no key.*does not poll"):
        service.pair(settings)
    assert read_panel_key(settings.panel_key) == KEY


@pytest.mark.parametrize("text", [None, "", "ü" * 32, KEY.hex()[2:], INSTALL_KEY.hex(), "00" * 16, "ff" * 16])
def test_a_missing_or_weak_key_stops_the_reader(settings, text):
    settings.panel_key.unlink()
    if text is not None:
        settings.panel_key.write_text(text, encoding="utf-8")
    with pytest.raises(DoorsightError, match="--pair"):
        CardReader(settings)


def test_a_port_that_is_missing_taken_or_unplugged_is_named(settings, reader, tmp_path):
    for port in (settings.port, str(tmp_path / "absent")):
        with pytest.raises(DoorsightError, match="Can't use"):
            CardReader(replace(settings, port=port))
    cable = Cable()
    with (
        closing(CardReader(replace(settings, port=cable.port))) as other,
        pytest.raises(DoorsightError, match="failed"),
    ):
        cable.unplug()
        wait_for(other.check_port)


def test_without_libosdp_the_command_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "doorsight.edge.panel.reader")
    monkeypatch.setitem(sys.modules, "osdp", None)
    result = CliRunner().invoke(main, ["osdp"])
    assert result.exit_code == 1 and "Python 3.11" in result.stderr and '".[osdp]"' in result.stderr
