"""The key that a reader shares with its panel, which OSDP calls the SCBK. Its file holds 32 hexadecimal digits."""

from contextlib import suppress
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import guard_secret, private_folder, write_private

KEY_BYTES = 16
INSTALL_KEY = bytes(range(0x30, 0x40))  # SCBK-D, which the standard publishes
REMEDY = "run `doorsight osdp --pair`, or write the panel's key into that file"


def read_panel_key(path: Path) -> bytes:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise DoorsightError(f"Can't read the panel's key {path} ({error.strerror}): {REMEDY}.") from error
    guard_secret(path)
    key = b""
    with suppress(ValueError):
        key = bytes.fromhex(text)
    if len(key) != KEY_BYTES:
        raise DoorsightError(f"{path} does not hold {2 * KEY_BYTES} hexadecimal digits: {REMEDY}.")
    if is_guessable(key):
        raise DoorsightError(f"{path} holds a key that anyone can guess: give the panel a random one, then {REMEDY}.")
    return key


def is_guessable(key: bytes) -> bool:
    return key == INSTALL_KEY or len(set(key)) == 1


def write_panel_key(path: Path, key: bytes) -> None:
    private_folder(path.parent)
    write_private(path, f"{key.hex()}\n".encode())
