import unicodedata
from datetime import date, datetime

import pytest

from doorsight.edge.relay.rules import AllowRule, refusal

MONDAY, TUESDAY = datetime(2027, 1, 4, 23, 59), datetime(2027, 1, 5)


def test_people_doors_and_end_dates():
    rules = [
        AllowRule((unicodedata.normalize("NFD", "Zoë"),), doors=("front",)),
        AllowRule(("Guest",), until=date(2027, 1, 4)),
        AllowRule(everyone=True, doors=("gate",)),
    ]
    assert refusal(rules, "Zoë", "front", None) is None
    assert refusal(rules, "Zoë", "front2", None) == "not allowed at this door"
    assert refusal(rules, "Anyone", "gate", None) is None
    assert refusal(rules, "Guest", "front", MONDAY) is None
    assert "access ended on 2027-01-04" in refusal(rules, "Guest", "front", TUESDAY)
    assert "not synchronized" in refusal(rules, "Guest", "front", None)
    assert refusal(rules[:2], "Zo", "front", None) == "no rule names this person"


@pytest.mark.parametrize(
    "rule", [AllowRule(), AllowRule(("*",)), AllowRule(("Ada",), doors=()), AllowRule(("Ada",), hours=())]
)
def test_what_is_empty_admits_nobody(rule):
    assert refusal([rule], "Ada", "front", MONDAY)


@pytest.mark.parametrize("name", ["Guest", "guest "])
@pytest.mark.parametrize("limit", [{"until": date(2027, 1, 4)}, {"hours": ("Mon",)}, {"doors": ("shed",)}])
def test_a_persons_own_rules_replace_those_for_everyone(name, limit):
    rules = [AllowRule(everyone=True), AllowRule((name,), **limit)]
    assert refusal(rules, "Guest", "front", TUESDAY)
    assert refusal(rules, "Ada", "front", TUESDAY) is None


def test_a_rule_with_ambiguous_hours_is_refused():
    with pytest.raises(ValueError, match="ambiguous"):
        AllowRule(("Ada",), hours=("Mon-Fri", "08:00-18:00"))
