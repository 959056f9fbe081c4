import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorsight.edge.panel.wiegand import CardError, card_bits, packed


@pytest.mark.parametrize(
    ("card", "name", "bits"),
    [
        ("12:3456", "H10301", "0 00001100 0000110110000000 1"),
        ("1 - 00001", "H10301", "1 00000001 0000000000000001 0"),
        ("65535", "H10301", "1 00000111 1111111111111111 1"),
        ("0:1", "H10306", f"0 {0:016b} {1:016b} 0"),
        ("0:131072", "H10304", f"1 {0:016b} 01{0:017b} 0"),  # The middle bit counts in both halves.
        ("131072", "H10302", f"1 {131072:035b} 0"),
        ("3735928559", "serial-32", f"{0xDEADBEEF:b}"),
        ("0x0181B01/26", "C1000-48", "0 00001100 0000110110000000 1"),
    ],
)
def test_a_card_becomes_the_bits_of_its_format(card, name, bits):
    assert card_bits(card, name, facility_code=7) == bits.replace(" ", "")


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.integers(0, 2**12 - 1), st.integers(0, 2**20 - 1), st.sampled_from([(35, 20), (48, 23)]))
def test_corporate_1000_has_the_parity_that_proxmark_checks(facility, number, layout):
    length, number_bits = layout
    word = int(card_bits(f"{facility}:{number}", f"C1000-{length}", None), 2)
    data = (1 << length - 2) - 1
    assert (word & data) >> 1 == facility << number_bits | number
    assert (word & data & 0x1B6DB6DB6DB6).bit_count() % 2 == word >> length - 2 & 1
    assert (word & (2 * data + 1) & 0x36DB6DB6DB6C).bit_count() % 2 != word & 1
    assert word.bit_count() % 2 == 1


def test_bits_are_packed_from_the_left():
    assert packed("1" + "0" * 23 + "01") == bytes([0x80, 0, 0, 0x40])


@pytest.mark.parametrize(
    ("card", "name", "complaint"),
    [
        ("1:65536", "H10301", "number is too large"),
        ("256:77", "H10301", "facility code is too large"),
        ("77", "H10301", "no facility code"),
        ("1:77", "H10302", "no place"),
        ("0xFF77/8", "H10301", "do not fit"),
        ("0x77/999", "H10301", "not written as"),
        ("AB77", "H10301", "not written as"),
    ],
)
def test_a_card_that_does_not_fit_is_refused_and_not_repeated(card, name, complaint):
    with pytest.raises(CardError, match=complaint) as refusal:
        card_bits(card, name, None)
    assert "77" not in str(refusal.value) and "65536" not in str(refusal.value)
