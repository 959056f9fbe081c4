"""What the site sets for each door: a lockdown, and the camera's aim. Both travel in the signed policy."""

from collections.abc import Collection
from typing import Any

import msgspec
from msgspec.structs import asdict

from doorsight.edge.access import DoorPolicy
from doorsight.edge.errors import DoorsightError
from doorsight.edge.watch.settings import WatchSettings
from doorsight.site.bundle import door_policies
from doorsight.site.changes import log_change
from doorsight.site.doors.reports import listed
from doorsight.site.store import Store

AIM = ("region", "min_face", "rotation", "collect")


def set_lockdown(store: Store, doors: Collection[str], every_door: list[str], *, end: bool) -> str:
    """With no `doors` it is the whole site's, which also holds at a door that is added later."""
    with store.writing():
        if not doors:
            store.set_setting("lockdown", not end)
            by_door = dict.fromkeys(every_door, False) if end else {}
        elif end and store.setting("lockdown"):  # The other doors stay locked down, each by its own setting.
            store.set_setting("lockdown", False)
            by_door = {door: door not in doors for door in every_door}
        else:
            by_door = dict.fromkeys(doors, not end)
        for door, is_locked_down in by_door.items():
            _change(store, door, lockdown=is_locked_down)
        where = listed(sorted(doors)) if doors else "every door"
        log_change(store, "lockdown ended" if end else "lockdown", None, detail=where)
    if end:
        return f"The lockdown at {where} is ended."
    return f"Lockdown at {where}: no face opens until you end it. Opening by hand still works."


def set_aim(store: Store, door: str, changes: dict[str, Any]) -> str:
    """None gives a setting back to the board's own file."""
    unknown = changes.keys() - set(AIM)
    if unknown:
        raise DoorsightError(f"A door has no setting {min(unknown)!r} here; it has {listed(AIM)}.")
    with store.writing():
        _change(store, door, **changes)
        values = ", ".join(f"{name} {_in_words(value)}" for name, value in changes.items())
        log_change(store, "door set", None, detail=f"{door}: {values}")
    return f"Set {door}: {values}."


def _change(store: Store, door: str, **changes: object) -> None:
    before = door_policies(store).get(door, DoorPolicy())
    try:
        policy = msgspec.convert(asdict(before) | changes, DoorPolicy)
        WatchSettings(policy.region or WatchSettings().region)
    except ValueError as error:
        raise DoorsightError(f"Nothing is changed at {door}: {error}.") from error
    store.execute("UPDATE doors SET policy = ? WHERE name = ?", msgspec.json.encode(policy).decode(), door)


def _in_words(value: object) -> str:
    if value is None:
        return "as on the board"
    if isinstance(value, bool):
        return "on" if value else "off"
    return " ".join(f"{part:.2f}" for part in value) if isinstance(value, list | tuple) else str(value)
