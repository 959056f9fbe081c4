"""From a card number, as an installer writes it, to the bits that a reader sends. No error repeats the number."""

import re
from typing import Literal, NamedTuple

from doorsight.edge.errors import DoorsightError

FormatName = Literal["H10301", "H10306", "H10304", "H10302", "C1000-35", "C1000-48", "serial-32", "serial-56"]

NUMBER = re.compile(r"(?:(?P<facility>\d{1,10}) *[:,-] *)?(?P<number>\d{1,20})", re.ASCII)
RAW_BITS = re.compile(r"0x(?P<value>[0-9a-f]{1,64})/(?P<length>[1-9]\d{0,2})", re.ASCII | re.IGNORECASE)
MAX_BITS = 256
FORMS = "NUMBER, FACILITY:NUMBER or 0xBITS/LENGTH"


class CardError(DoorsightError):
    """A card number can't be sent."""


class Format(NamedTuple):
    facility_bits: int
    number_bits: int
    parity: Literal["halves", "corporate", "none"]


FORMATS: dict[FormatName, Format] = {
    "H10301": Format(8, 16, "halves"),  # 26 bits
    "H10306": Format(16, 16, "halves"),  # 34 bits
    "H10304": Format(16, 19, "halves"),  # 37 bits
    "H10302": Format(0, 35, "halves"),  # 37 bits
    "C1000-35": Format(12, 20, "corporate"),
    "C1000-48": Format(22, 23, "corporate"),
    "serial-32": Format(0, 32, "none"),
    "serial-56": Format(0, 56, "none"),
}


def plain_card(card: str) -> str | None:
    """One spelling for all of a number's, such as 12:3456 for 012-03456. None if it is no card number."""
    raw = RAW_BITS.fullmatch(card)
    if raw:
        value = int(raw["value"], 16)
        length = int(raw["length"])
        return f"0x{value:X}/{length}" if value.bit_length() <= length <= MAX_BITS else None
    written = NUMBER.fullmatch(card)
    if not written:
        return None
    return ":".join(str(int(part)) for part in written.groups() if part)


def card_bits(card: str, format_name: FormatName, facility_code: int | None) -> str:
    """Zeros and ones, in the order in which they are sent. A card that is written as bits needs no format."""
    raw = RAW_BITS.fullmatch(card)
    if raw and int(raw["length"]) <= MAX_BITS:
        return _field(int(raw["value"], 16), int(raw["length"]), "their card's bits do not fit its stated length")
    written = NUMBER.fullmatch(card)
    if not written:
        raise CardError(f"their card number is not written as {FORMS}")

    layout = FORMATS[format_name]
    bits = _field(int(written["number"]), layout.number_bits, f"their card number is too large for {format_name}")
    if layout.facility_bits:
        facility = int(written["facility"]) if written["facility"] else facility_code
        if facility is None:
            raise CardError("their card number has no facility code, and facility_code is not set under [osdp]")
        bits = _field(facility, layout.facility_bits, f"their facility code is too large for {format_name}") + bits
    elif written["facility"]:
        raise CardError(f"their card number has a facility code, and {format_name} has no place for one")

    if layout.parity == "halves":
        return _with_parity_of_halves(bits)
    if layout.parity == "corporate":
        return _with_corporate_parity(bits)
    return bits


def packed(bits: str) -> bytes:
    """OSDP puts the first bit in the highest place of the first byte, and pads the last byte with zeros."""
    length = (len(bits) + 7) // 8
    return int(bits.ljust(8 * length, "0"), 2).to_bytes(length, "big")


def _field(value: int, length: int, complaint: str) -> str:
    if value.bit_length() > length:
        raise CardError(complaint)
    return f"{value:0{length}b}"


def _with_parity_of_halves(bits: str) -> str:
    """The middle bit of an odd count belongs to both halves."""
    half = (len(bits) + 1) // 2
    return _even_parity(bits[:half]) + bits + _odd_parity(bits[-half:])


def _with_corporate_parity(bits: str) -> str:
    """Corporate 1000 has three parity bits. Two of them skip every third bit from the end, and the first covers all."""
    bits = _even_parity(bits[-1::-3] + bits[-2::-3]) + bits
    bits += _odd_parity(bits[-2::-3] + bits[-3::-3])
    return _odd_parity(bits) + bits


def _even_parity(bits: str) -> str:
    return str(bits.count("1") % 2)


def _odd_parity(bits: str) -> str:
    return str(1 - bits.count("1") % 2)
