"""The things that work a lock: a pin on a Pi, a pin on a Jetson, or the user's commands."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event, to_json
from doorsight.edge.relay.settings import RelaySettings

if TYPE_CHECKING:
    from gpiozero import Factory

COMMAND_SECONDS = 10
MAX_CHIPS = 64
HEADER_CHIPS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")  # labels: Pi 5, Pi 4, and the earlier ones
STDERR = 2  # standard output is the log of grants and refusals


class Switch(Protocol):
    def on(self, event: Event) -> None: ...
    def off(self) -> None: ...
    def close(self) -> None: ...


def open_switch(settings: RelaySettings) -> Switch:
    """The switch that the settings ask for. A pin is off from the first moment."""
    if settings.pin is not None and (settings.command or settings.lock_command):
        raise DoorsightError("The relay works either a pin or commands: leave one of them out.")
    if settings.command:
        return CommandSwitch(settings.command, settings.lock_command)
    if settings.pin is None:
        raise DoorsightError("The relay has nothing to work: give it a pin or a command, or try it with --dry-run.")
    if settings.active_high is None:
        raise DoorsightError(
            f"Say which level on pin {settings.pin} unlocks: set active_high, or pass --active-high or --active-low."
        )
    try:
        if settings.board == "pi":
            return PiSwitch(settings.pin, settings.active_high)
        return JetsonSwitch(settings.pin, settings.active_high)
    except Exception as error:  # the libraries share no error class, and Jetson.GPIO raises plain Exception
        needs = "gpiozero and lgpio" if settings.board == "pi" else "Jetson.GPIO 2.1.9 or later"
        raise DoorsightError(
            f"Can't use pin {settings.pin} ({error}): check that board = {settings.board!r} is right, "
            f"that you have {needs}, and that this user is in the gpio group."
        ) from error


class PiSwitch:
    def __init__(self, pin: int, active_high: bool) -> None:
        from gpiozero import OutputDevice

        # Left to choose, gpiozero would fall back from one back end to the next with only a warning.
        factory = _lgpio_factory() if os.environ.get("GPIOZERO_PIN_FACTORY", "lgpio").lower() == "lgpio" else None
        self._device = OutputDevice(pin, active_high=active_high, initial_value=False, pin_factory=factory)

    def on(self, event: Event) -> None:
        self._device.on()

    def off(self) -> None:
        self._device.off()

    def close(self) -> None:
        self._device.close()


def _lgpio_factory() -> "Factory":
    import lgpio
    from gpiozero.pins.lgpio import LGPIOFactory, LGPIOPin
    from gpiozero.pins.local import LocalPiFactory

    class SteadyPin(LGPIOPin):  # type: ignore[misc]
        def output_with_state(self, state: bool) -> None:
            """gpiozero claims a pin low and then sets it, which for an instant switches an active-low relay on."""
            lgpio.gpio_claim_output(self.factory._handle, self._number, int(state))

    class HeaderFactory(LGPIOFactory):  # type: ignore[misc]
        def __init__(self, chip: int) -> None:
            """gpiozero 2.0.1 opens chip 4 or 0, whichever it is given."""
            LocalPiFactory.__init__(self)
            self._chip = chip
            self._handle = lgpio.gpiochip_open(chip)
            self.pin_class = SteadyPin

    return HeaderFactory(_header_chip())


def _header_chip() -> int:
    """The GPIO chip of the 40-pin header. Its number changes between kernels, and its label does not."""
    import lgpio

    for chip in range(MAX_CHIPS):
        with suppress(lgpio.error):  # there is none of that number, or this user may not open it
            handle = lgpio.gpiochip_open(chip)
            try:
                _status, _lines, _name, label = lgpio.gpio_get_chip_info(handle)
            finally:
                lgpio.gpiochip_close(handle)
            if label in HEADER_CHIPS:
                return chip
    raise OSError("none of /dev/gpiochip* that can be opened is a Pi's header")


class JetsonSwitch:
    def __init__(self, pin: int, active_high: bool) -> None:
        import Jetson.GPIO as gpio

        self._gpio = gpio
        self._pin = pin
        self._on = gpio.HIGH if active_high else gpio.LOW
        self._off = gpio.LOW if active_high else gpio.HIGH
        gpio.setmode(gpio.BOARD)
        gpio.setup(pin, gpio.OUT, initial=self._off)

    def on(self, event: Event) -> None:
        self._gpio.output(self._pin, self._on)

    def off(self) -> None:
        self._gpio.output(self._pin, self._off)

    def close(self) -> None:
        self._gpio.cleanup(self._pin)


class CommandSwitch:
    """Runs programs without a shell. The event reaches them as data: on standard input, and in the environment."""

    def __init__(self, unlock: tuple[str, ...], lock: tuple[str, ...]) -> None:
        check_programs(unlock, lock)
        self._unlock = unlock
        self._lock = lock

    def on(self, event: Event) -> None:
        details = {"DOORSIGHT_PERSON": event.person or "", "DOORSIGHT_DOOR": event.door}
        _run(self._unlock, f"{to_json(event)}\n", details)

    def off(self) -> None:
        if self._lock:
            _run(self._lock, "", {})

    def close(self) -> None:
        pass


def check_programs(*commands: tuple[str, ...]) -> None:
    for command in commands:
        if command and not shutil.which(command[0]):
            raise DoorsightError(
                f"Can't find the program {command[0]!r}: give its full path, and each argument as its own item."
            )


def _run(command: tuple[str, ...], text: str, details: dict[str, str]) -> None:
    environment = os.environ | details
    try:
        # In a session of its own, Ctrl-C can't stop it halfway, and a timeout reaches its children too.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=STDERR, env=environment, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise DoorsightError(f"Can't start {command[0]} ({error}): check that it runs by itself.") from error
    with process:
        try:
            process.communicate(text.encode(), timeout=COMMAND_SECONDS)
        except subprocess.TimeoutExpired as error:
            os.killpg(process.pid, signal.SIGKILL)
            raise DoorsightError(f"{command[0]} was stopped after {COMMAND_SECONDS} s: make it end sooner.") from error
    if process.returncode:
        raise DoorsightError(f"{command[0]} ended with status {process.returncode}: check that it runs by itself.")
