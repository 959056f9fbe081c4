"""Who gains or loses access from one policy to another. It asks `Policy.objection`, as a door would."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from doorsight.edge.access import Keyholder, Policy, Rule, Rules
from doorsight.edge.schedule import DAY_MINUTES, weekly_spans

ANY_OTHER_DOOR = ""


@dataclass(frozen=True)
class AccessChanges:
    """People's ids. Someone whose hours have moved both gains and loses."""

    gain: list[str] = field(default_factory=list)
    lose: list[str] = field(default_factory=list)
    shut_out: list[str] = field(default_factory=list)  # those of `lose` who may no longer enter there at all


def access_changes(before: Policy, after: Policy, door: str) -> AccessChanges:
    """Days that are past don't count."""
    since = _yesterday()
    changes = AccessChanges()
    concerned = list(after.keyholders | before.keyholders)
    if (before.default, before.timezone) == (after.default, after.timezone):
        # This is asked for each door that is behind, and nearly everyone is unchanged.
        old_facts = _own_facts(before)
        new_facts = _own_facts(after)
        concerned = [person_id for person_id in concerned if old_facts.get(person_id) != new_facts.get(person_id)]
    for person_id in concerned:
        old = _terms(before, person_id)
        new = _terms(after, person_id)
        hours_have_shifted = before.timezone != after.timezone and _has_times(old) and _has_times(new)
        if old == new and not hours_have_shifted:
            continue
        if hours_have_shifted or _admits_more(new, old, door, since):
            changes.gain.append(person_id)
        if hours_have_shifted or _admits_more(old, new, door, since):
            changes.lose.append(person_id)
            if not _admits_more(new, None, door, since):
                changes.shut_out.append(person_id)
    return changes


def widens(old: Rules, new: Rules) -> bool:
    """Whether `new` allows any door at any time that `old` does not. No rules at all set no limits."""
    doors = {ANY_OTHER_DOOR, *(door for rule in old + new for door in rule.doors or ())}
    before = Keyholder("", old or (Rule(),))
    after = Keyholder("", new or (Rule(),))
    return any(_admits_more(after, before, door, _yesterday()) for door in doors)


def _yesterday() -> date:
    """The site's zone may be a day behind this computer's."""
    return date.today() - timedelta(days=1)


def _own_facts(policy: Policy) -> dict[str, tuple[Rules, bool, bool]]:
    return {
        person_id: (holder.rules, holder.suspended, holder.lapsed) for person_id, holder in policy.keyholders.items()
    }


def _terms(policy: Policy, person_id: str) -> Keyholder | None:
    """All that decides when a person may enter. It has no name, so that people with equal terms are compared once."""
    keyholder = policy.keyholders.get(person_id)
    return keyholder and Keyholder("", policy.rules_of(keyholder), keyholder.suspended, keyholder.lapsed)


def _has_times(terms: Keyholder | None) -> bool:
    return terms is not None and any(rule.schedule.needs_clock for rule in terms.rules)


@lru_cache(maxsize=4096)
def _admits_more(first: Keyholder | None, second: Keyholder | None, door: str, since: date) -> bool:
    """Whether there is any moment, from that day on, at which the door admits `first` and not `second`."""
    if first is None:
        return False
    policy = Policy({"first": first} | ({"second": second} if second else {}))
    return any(
        not policy.objection("first", door, moment) and policy.objection("second", door, moment)
        for moment in _turning_points(first.rules + (second.rules if second else ()), since)
    )


def _turning_points(rules: Rules, since: date) -> Iterator[datetime]:
    """Each moment at which a rule may begin or end. Between the dates that the rules name, every week is the same."""
    starts = {since}
    minutes = {0}
    for rule in rules:
        schedule = rule.schedule
        starts.update(day for day in (schedule.first_day, schedule.last_day) if day and since < day < date(9999, 1, 1))
        for start, length in weekly_spans(schedule.hours or ()):
            minutes.update((start % DAY_MINUTES, (start + length) % DAY_MINUTES))
    for day in {start + timedelta(days=offset) for start in starts for offset in range(8)}:
        for minute in minutes:
            yield datetime.combine(day, time(*divmod(minute, 60)))
