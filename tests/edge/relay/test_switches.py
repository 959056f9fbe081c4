import json
import math
import sys
import time
from contextlib import closing
from unittest.mock import MagicMock, call

import pytest
from gpiozero import Device
from gpiozero.pins.local import LocalPiFactory
from gpiozero.pins.mock import MockFactory

from doorsight.edge.errors import DoorsightError
from doorsight.edge.relay import lock as lock_module
from doorsight.edge.relay import switches
from doorsight.edge.relay.lock import Lock
from doorsight.edge.relay.settings import RelaySettings
from doorsight.edge.relay.switches import open_switch
from tests.support.bus import event, wait_for


@pytest.fixture
def pin(monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    with closing(MockFactory()) as factory:
        monkeypatch.setattr(Device, "pin_factory", factory)
        yield factory.pin(17)


@pytest.mark.parametrize("active_high", [True, False])
def test_a_pulse_ends_by_itself(pin, active_high):
    with closing(Lock(open_switch(RelaySettings(pin=17, active_high=active_high)), 0.05)) as lock:
        assert pin.state != active_high
        pin.clear_states()
        lock.pulse(event(), math.inf)
        wait_for(lambda: len(pin.states) == 3)
        assert [change.state for change in pin.states] == [not active_high, active_high, not active_high]


def test_closing_cuts_a_pulse_short_and_a_late_pulse_never_starts(pin):
    with closing(Lock(open_switch(RelaySettings(pin=17, active_high=True)), 60)) as lock:
        with pytest.raises(DoorsightError, match="too old"):
            lock.pulse(event(), time.monotonic() - 1)
        assert not pin.state
        lock.pulse(event(), math.inf)
        assert pin.state
    assert not pin.state


def test_locking_is_tried_until_it_works_even_if_unlocking_failed(monkeypatch):
    monkeypatch.setattr(lock_module, "RETRY_SECONDS", 0.01)
    switch = MagicMock()
    switch.on.side_effect = DoorsightError("stuck")
    switch.off.side_effect = [None, OSError(), OSError(), None, None]
    with closing(Lock(switch, 0.01)) as lock:
        with pytest.raises(DoorsightError):
            lock.pulse(event(), math.inf)
        wait_for(lambda: switch.off.call_count == 4)


@pytest.mark.parametrize(
    ("settings", "sentence"),
    [
        (RelaySettings(), "nothing to work"),
        (RelaySettings(pin=17), "which level"),
        (RelaySettings(pin=17, active_high=True, command=("true",)), "either a pin or commands"),
        (RelaySettings(command=("no such program",)), "Can't find"),
        (RelaySettings(pin=17, active_high=True), "gpiozero and lgpio"),
        (RelaySettings(pin=7, active_high=True, board="jetson"), "Jetson.GPIO"),
    ],
)
def test_a_switch_that_cannot_work_gets_a_sentence_and_no_fallback(settings, sentence, monkeypatch):
    monkeypatch.delenv("GPIOZERO_PIN_FACTORY", raising=False)
    for module in ("lgpio", "Jetson"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DoorsightError, match=sentence):
        open_switch(settings)


def fake_lgpio(labels):
    """A handle is its chip's number plus 100."""

    def gpiochip_open(chip):
        if chip not in labels:
            raise LookupError("can not open gpiochip")
        return chip + 100

    lgpio = MagicMock(error=LookupError, gpiochip_open=gpiochip_open)
    lgpio.gpio_get_chip_info = lambda handle: [0, 54, f"gpiochip{handle - 100}", labels[handle - 100]]
    lgpio.gpio_get_mode.return_value = 2  # an output
    return lgpio


@pytest.mark.parametrize(
    ("labels", "chip"),
    [
        ({0: "pinctrl-bcm2711", 1: "raspberrypi-exp-gpio"}, 100),
        ({0: "gpio-brcmstb@107d508500", 4: "pinctrl-rp1"}, 104),
        ({11: "gpio-brcmstb@107d508500", 12: "gpio-brcmstb@107d517c00", 15: "pinctrl-rp1"}, 115),
    ],
)
def test_an_active_low_pin_is_never_claimed_low_and_is_on_the_headers_chip(monkeypatch, labels, chip):
    lgpio = fake_lgpio(labels)
    monkeypatch.delenv("GPIOZERO_PIN_FACTORY", raising=False)
    monkeypatch.setitem(sys.modules, "lgpio", lgpio)
    monkeypatch.setattr(LocalPiFactory, "_get_revision", lambda self: 0xC03111)  # a Pi 4
    LocalPiFactory.pins.clear()
    try:
        with closing(open_switch(RelaySettings(pin=17, active_high=False))) as switch:
            switch.on(event())
            switch.off()
    finally:
        LocalPiFactory.pins.clear()
        del sys.modules["gpiozero.pins.lgpio"]
    assert lgpio.gpio_claim_output.call_args_list == [call(chip, 17, 1)]
    assert lgpio.gpio_write.call_args_list == [call(chip, 17, False), call(chip, 17, True)]


def test_a_jetson_pin_starts_off(monkeypatch):
    jetson = MagicMock()
    gpio = jetson.GPIO
    monkeypatch.setitem(sys.modules, "Jetson", jetson)
    monkeypatch.setitem(sys.modules, "Jetson.GPIO", gpio)
    with closing(open_switch(RelaySettings(pin=7, active_high=False, board="jetson"))) as switch:
        switch.on(event())
        switch.off()
    assert gpio.method_calls == [
        call.setmode(gpio.BOARD),
        call.setup(7, gpio.OUT, initial=gpio.HIGH),
        call.output(7, gpio.LOW),
        call.output(7, gpio.HIGH),
        call.cleanup(7),
    ]


def test_a_command_gets_the_name_as_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "Zoë $(touch a); `touch b` '\""
    script = 'cat > event.json; printf %s "$DOORSIGHT_PERSON" > name'
    open_switch(RelaySettings(command=("sh", "-c", script))).on(event(person=name))
    assert json.loads((tmp_path / "event.json").read_text())["person"] == (tmp_path / "name").read_text() == name
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("script", "limit", "sentence"), [("exit 3", 30, "status 3"), ("sleep 60", 0.1, "stopped")])
def test_a_command_that_fails_or_hangs_is_reported(script, limit, sentence, monkeypatch):
    monkeypatch.setattr(switches, "COMMAND_SECONDS", limit)
    with pytest.raises(DoorsightError, match=sentence):
        open_switch(RelaySettings(command=("sh", "-c", script))).on(event())
