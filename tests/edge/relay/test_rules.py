import unicodedata
from datetime import date

import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.edge.relay.rules import AllowRule, checked_rules, leftover, refusal

EVERYONE = AllowRule(everyone=True)


def test_rules_add_up():
    zoe = AllowRule((unicodedata.normalize("NFD", "Zoë"),), doors=("front", "gate"))
    rules = checked_rules([zoe, AllowRule(everyone=True, doors=("gate",))])
    assert refusal(rules, "Zoë", "front") is None
    assert refusal(rules, "Zoë", "front2") == "not allowed at this door"
    assert refusal(rules, "Anyone", "gate") is None
    assert refusal([zoe], "Zo", "front") == "no rule names this person"


@pytest.mark.parametrize("rule", [AllowRule(), AllowRule(("*",)), AllowRule(("Ada",), doors=())])
def test_what_is_empty_admits_nobody(rule):
    assert refusal([rule], "Ada", "front")


@pytest.mark.parametrize(
    "rules",
    [
        [AllowRule(("Guest",), until=date(2099, 1, 4))],
        [AllowRule(everyone=True, hours=())],
        [EVERYONE, AllowRule(("Guest",), doors=("shed",))],
        [AllowRule(everyone=True, doors=("gate",)), AllowRule(("Guest",), doors=("shed",))],
    ],
)
def test_a_limit_that_only_an_earlier_relay_applied_is_refused_with_the_upgrade_step(rules):
    with pytest.raises(DoorsightError, match=r"access\.csv") as error:
        checked_rules(rules)
    assert "Guest" not in str(error.value)  # it goes to the system's log


def test_rules_are_shown_only_if_they_keep_anyone_out():
    assert leftover([EVERYONE, AllowRule(("Ada",))]) == []
    assert leftover([AllowRule(("Ada", "Bo"), doors=("shop",))]) == ["Ada, Bo at shop"]
