"""Who gains or loses access when a door goes from one bundle to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from doorsight.edge.access import Access, Rule, is_suspended
from doorsight.edge.bundle.format import Manifest
from doorsight.edge.schedule import DAY_MINUTES, DAYS, WEEK_MINUTES, Schedule, weekly_spans

ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class AccessChanges:
    """Someone whose hours have moved both gains and loses."""

    gain: list[str]
    lose: list[str]
    shut_out: list[str]  # those of `lose` who may no longer enter there at all


def access_changes(before: Manifest, after: Manifest, door: str) -> AccessChanges:
    """People are followed by their ids, and named as in `after` if they are in it. Days that are past don't count."""
    since = date.today() - ONE_DAY  # the site's zone may be a day behind this computer's
    zones = {manifest.access.timezone for manifest in (before, after) if manifest.access}
    changes = AccessChanges([], [], [])
    for old_name, new_name in _pairs(before, after):
        old, new = _schedules(before, old_name, door, since), _schedules(after, new_name, door, since)
        has_moved = len(zones) > 1 and all(each and Schedule() not in each for each in (old, new))
        if old == new and not has_moved:
            continue
        name = new_name or old_name or ""
        if has_moved or _reaches_beyond(new, old, since):
            changes.gain.append(name)
        if has_moved or _reaches_beyond(old, new, since):
            changes.lose.append(name)
            changes.shut_out.extend([] if new else [name])
    return changes


def newcomers(before: Manifest, after: Manifest) -> list[str]:
    """Those whose face only `after` holds."""
    return [new for old, new in _pairs(before, after) if new and not old]


def suspended(manifest: Manifest) -> list[str]:
    """Those who are suspended by name."""
    return [name for name, rules in manifest.access.people.items() if is_suspended(rules)] if manifest.access else []


def _pairs(before: Manifest, after: Manifest) -> list[tuple[str | None, str | None]]:
    by_id = bool(before.identities and after.identities)  # release 0.1.0 gave no ids
    old, new = (
        {each.identities.get(name, name) if by_id else name: name for name in each.gallery.people}
        for each in (before, after)
    )
    return [(old.get(key), new.get(key)) for key in new | old]


def _schedules(manifest: Manifest, person: str | None, door: str, since: date) -> list[Schedule]:
    rules: Sequence[Rule] = (manifest.access or Access("UTC")).rules_for(person) if person else ()
    if is_suspended(rules):
        return []
    return [rule.schedule for rule in rules if rule.covers(door) and (rule.schedule.last_day or since) >= since]


def _reaches_beyond(these: list[Schedule], those: list[Schedule], since: date) -> bool:
    """Whether `these` allow a minute that `those` don't. Between the dates that they name, each week is the same."""
    dates = {day for each in these + those for day in (each.first_day, each.last_day) if day and day > since}
    days = {start + ONE_DAY * offset for start in {since, *dates} for offset in range(8) if start.year < date.max.year}
    return any(_minutes(these, day) & ~_minutes(those, day) for day in days)


def _minutes(schedules: list[Schedule], day: date) -> int:
    """A bit for each minute of the day that is allowed."""
    week = 0
    for each in schedules:
        if (each.first_day or day) <= day <= (each.last_day or day):
            for start, length in weekly_spans(DAYS if each.hours is None else each.hours):
                week |= ((1 << length) - 1) << start
    week |= week >> WEEK_MINUTES  # Sunday night runs into Monday
    return (week >> day.weekday() * DAY_MINUTES) & ((1 << DAY_MINUTES) - 1)
