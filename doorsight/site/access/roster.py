"""`doorsight roster`: lapse and restore members by a membership system's export."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from doorsight.edge.system.files import AnyPath
from doorsight.site import bundle
from doorsight.site.access.dates import Order
from doorsight.site.access.roster_file import Layout, RosterFile, open_roster, read_roster, suggest_layout
from doorsight.site.access.roster_preview import (
    NO_ID,
    Basis,
    Remembered,
    RosterPreview,
    Update,
    preview_roster,
    remembered,
)
from doorsight.site.access.sheet import AccessError, Sheet, read_bytes
from doorsight.site.changes import log_change
from doorsight.site.doors.delivery import deliver
from doorsight.site.doors.doors import Doors
from doorsight.site.doors.reports import SyncResult
from doorsight.site.names import rename
from doorsight.site.opening import open_site
from doorsight.site.people import add_person
from doorsight.site.store import Outdated, Store

MAX_DIGESTS = 1000

Choices = Mapping[str, Any]  # fields of `Layout`
Chooser = Callable[[Sheet, Choices], Choices]  # completes what was given, the first time


@dataclass(frozen=True)
class RosterResult:
    preview: RosterPreview
    unanswered: list[str]  # the questions that still need a yes
    sync: SyncResult | None  # None if nothing of the file was applied

    @property
    def ok(self) -> bool:
        """Whether all of the file is in force, at every door."""
        return not self.unanswered and self.sync is not None and self.sync.ok


def roster(
    file: AnyPath,
    site: AnyPath = ".",
    *,
    number: str | None = None,
    name: str | Sequence[str] | None = None,
    status: str | None = None,
    good: str | Sequence[str] | None = None,
    until: str | None = None,
    card: str | None = None,
    dates: Order | None = None,
    encoding: str | None = None,
    renumber: bool = False,
    yes: bool | Callable[[RosterPreview], bool] = False,
    dry_run: bool = False,
) -> RosterResult:
    """Lapse and restore members by a membership system's export, as CSV or xlsx, and sync the doors.

    `number`, `name`, `status`, `until` and `card` are titles of columns, and `good` holds the statuses in good
    standing. `dates` is "day first", "month first" or "year first", and `encoding` is for a CSV file that is not in
    Unicode. All these are remembered. Only `number` and `name` are needed, the first time.

    `renumber` matches the members by name again. `dry_run` changes nothing. `yes` agrees to all that needs a yes. It
    may be a function, which is given the preview if that has questions. Unless the result is `ok`, part of the file
    waits for a yes, or a door may lack the change.
    """
    given = choices(
        number=number, name=name, status=status, good=good, until=until, card=card, dates=dates, encoding=encoding
    )
    store = open_site(site)
    path = Path(file)
    preview = preview_roster(store, load_roster(store, path, read_bytes(path), given), renumber=renumber)
    if dry_run:
        return RosterResult(preview, preview.questions, None)
    is_confirmed = bool(preview.questions) and (yes(preview) if callable(yes) else yes)
    unanswered = [] if is_confirmed else preview.questions
    if preview.doubts and not is_confirmed:
        return RosterResult(preview, unanswered, None)
    text = apply_roster(store, preview, is_confirmed=is_confirmed)
    return RosterResult(preview, unanswered, deliver(Doors(store.bundle), text))


def choices(**fields: Any) -> Choices:
    """The fields of a layout that are given. One name or status needs no list around it."""
    given = {field: value for field, value in fields.items() if value not in (None, ())}
    for field in given.keys() & {"name", "good"}:
        given[field] = (given[field],) if isinstance(given[field], str) else tuple(given[field])
    if given.get("status") == "":
        given.setdefault("good", ())
    return given


def load_roster(store: Store, path: Path, data: bytes, given: Choices, choose: Chooser | None = None) -> RosterFile:
    """Read an export by the site's layout, with what is `given` in its place. `path` only names it in errors."""
    earlier = remembered(store)
    layout = msgspec.structs.replace(earlier.layout if earlier else Layout("", ()), **given)
    sheet = open_roster(path, data, layout.titles, layout.encoding)
    if not earlier:
        layout = msgspec.structs.replace(layout, **(choose or _insist_on_choices)(sheet, given))
    return read_roster(sheet, layout)


def apply_roster(store: Store, preview: RosterPreview, *, is_confirmed: bool) -> str:
    """Put a preview into the record and the bundle. Without a yes, what it asks about a person stays as it was."""
    if preview.doubts and not is_confirmed:
        raise AccessError(f"Nothing is changed without a yes. {' '.join(preview.doubts)}")
    updates = [update if is_confirmed else update.unconfirmed for update in preview.updates]
    updates = [update for update in updates if update.after != update.before]
    with store.writing(), store.acting_as(store.who):  # The name is looked up once, and not for each line of the log.
        if Basis.of(store) != preview.basis:
            raise Outdated("The site has changed since this roster was looked at: give it again.")
        # A number may pass from one person to another, and no two may have it at any moment.
        renumbered = [(update.before.id,) for update in updates if update.before.number != update.after.number]
        store.execute_many("UPDATE people SET number = NULL WHERE id = ?", renumbered)
        for update in updates:
            _write(store, update)
        _remember(store, preview.file)
    bundle.issue(store)
    lines = [f"Updated {len(updates):,} of the site's people." if updates else "Nothing has changed."]
    for update in updates:
        if update.after.name != update.before.name:  # Their folder moves too, which no transaction could take back.
            lines.append(rename(store, update.before.id, update.after.name).text)
    return "\n".join(lines)


def _write(store: Store, update: Update) -> None:
    person = update.before
    if person.id == NO_ID:
        person = add_person(store, person.name)
    after = update.after
    paid_until = after.paid_until.isoformat() if after.paid_until else None
    statement = "UPDATE people SET number = ?, card = ?, lapsed = ?, paid_until = ? WHERE id = ?"
    store.execute(statement, after.number, after.card, after.lapsed, paid_until, person.id)

    end = f"until {paid_until}" if paid_until else "no end date"
    if after.number and after.number != person.number:
        log_change(store, "found in the roster" if update.before.id else "joined", person, detail=end)
    elif after.paid_until != person.paid_until:
        log_change(store, "membership changed", person, detail=end)
    if after.lapsed != person.lapsed:
        action = "lapsed" if after.lapsed else "restored"
        log_change(store, action, person, detail=update.reason[:100] if after.lapsed else None)
    if after.card != person.card and person.number:
        log_change(store, "card changed", person)


def _remember(store: Store, file: RosterFile) -> None:
    earlier = remembered(store)
    latest = file.digest
    digests = [digest for digest in (earlier.digests if earlier else ()) if digest != latest]
    setting = Remembered(file.layout, (*digests[-MAX_DIGESTS:], latest))
    store.set_setting("roster_layout", msgspec.json.encode(setting).decode())


def _insist_on_choices(sheet: Sheet, given: Choices) -> Choices:
    """To overlook a status or an end date would let lapsed members in, so one that seems to be there needs a word."""
    suggested = suggest_layout(sheet)
    needed = {"number", "name", *(field for field in ("status", "until") if getattr(suggested, field))}
    if given.get("status"):
        needed.add("good")
    if needed <= given.keys():
        return given
    layout = msgspec.structs.replace(suggested, **given)
    flags = [
        ("--number", layout.number or "TITLE"),
        *(("--name", title) for title in layout.name or ["TITLE"]),
        ("--status", layout.status),
        *(("--good", status) for status in layout.good or (["STATUS"] if layout.status else [])),
        ("--until", layout.until),
        ("--card", layout.card),
    ]
    example = " ".join(f"{flag} {shlex.quote(value)}" for flag, value in flags if value)
    titles = ", ".join(filter(None, sheet.header.cells))
    raise AccessError(
        f"The first time, say which columns count, perhaps with {example}. "
        f"Give '' for one that is not to count. {sheet.path} has the columns {titles[:600]}."
    )
