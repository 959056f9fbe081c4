"""Uploading a roster or a table of hours. Nothing changes until the admin has seen who would gain and lose."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from flask import Blueprint, Response, request

from doorsight.edge.access import Rules
from doorsight.edge.errors import DoorsightError
from doorsight.site.access.compare import widens
from doorsight.site.access.dates import Order
from doorsight.site.access.facts import set_rules, set_suspended
from doorsight.site.access.roster import Choices, apply_roster, load_roster
from doorsight.site.access.roster_file import open_roster, statuses_in, suggest_good, suggest_layout
from doorsight.site.access.roster_preview import RosterPreview, preview_roster, remembered
from doorsight.site.access.rules import describe_change
from doorsight.site.access.sheet import MAX_BYTES, Sheet, plain
from doorsight.site.access.table import entries_in
from doorsight.site.access.table_rows import EVERYONE, read_rows
from doorsight.site.bundle import issue
from doorsight.site.people import Person, default_rules, everyone
from doorsight.site.report.wording import count
from doorsight.site.store import SCRATCH, Outdated, Store
from doorsight.web import web
from doorsight.web.changing import final
from doorsight.web.replies import PageReply

MAX_STATUSES = 50

routes = Blueprint("uploads", __name__)


@dataclass(frozen=True)
class Upload:
    path: Path  # only for messages
    data: bytes


@dataclass(frozen=True)
class Difference:
    """Between an uploaded table and what is in force: in the suspension or the rules of one person."""

    person: Person | None  # None stands for everyone who has no row
    line: str
    is_gain: bool
    suspended: bool | None = None
    rules: Rules = ()


@web.action(routes)
def ask_upload() -> PageReply:
    return web.dialog("upload", has_layout=remembered(web.session().site.store) is not None)


@web.action(routes)
def upload_roster() -> PageReply:
    upload = _upload()
    if remembered(web.session().site.store) and not request.form.get("choose"):
        return _roster_preview(upload, {})
    sheet = open_roster(upload.path, upload.data, (), None)
    titles = list(filter(None, map(plain, sheet.header.cells)))
    values = {"titles": titles, "layout": suggest_layout(sheet), "orders": get_args(Order)}
    return web.dialog("columns", upload=web.session().tokens.add(upload), **values)


@web.action(routes)
def choose_columns() -> PageReply:
    form = request.form
    upload = web.session().tokens.get(form["upload"], Upload)
    if form["status"] and not form.get("sure"):
        sheet = open_roster(upload.path, upload.data, (), None)
        statuses = statuses_in(sheet, form["status"])
        if len(statuses) > MAX_STATUSES:
            raise DoorsightError(f"The column {form['status']} has {len(statuses)} values, so it can't be the status.")
        good = suggest_good(sheet, form["status"])
        return web.dialog("statuses", statuses=statuses, good=good)
    columns = {field: form[field] for field in ("number", "status", "until", "card")}
    lists = {"name": tuple(filter(None, form.getlist("name"))), "good": tuple(form.getlist("good"))}
    dates = form["dates"] if form["dates"] in get_args(Order) else None
    return _roster_preview(upload, {**columns, **lists, "dates": dates})


@web.action(routes)
def use_roster() -> PageReply:
    session = web.session()
    preview = session.tokens.get(request.form["preview"], RosterPreview)
    with session.deciding:
        text = apply_roster(session.site.store, preview, is_confirmed=bool(request.form.get("confirmed")))
    return final(text)


@routes.post("/download-table")
def download_table() -> Response:
    site = web.session().site
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=site.folder) as scratch:
        file = Path(scratch) / "hours.csv"
        site.access.export(file)
        return web.download(file)


@web.action(routes)
def upload_table() -> PageReply:
    session = web.session()
    upload = _upload()
    differences = _differences(session.site.store, upload)
    if not differences:
        return PageReply("All that this table says is in force already.")
    token = session.tokens.add(upload)
    return web.dialog("uploaded_table", upload=token, differences=differences)


@web.action(routes)
def use_table() -> PageReply:
    """Only the lines that were shown, and ticked."""
    session = web.session()
    store = session.site.store
    upload = session.tokens.get(request.form["upload"], Upload)
    ticked = set(request.form.getlist("line"))
    with session.deciding, store.writing():
        chosen = [difference for difference in _differences(store, upload) if difference.line in ticked]
        if {difference.line for difference in chosen} != ticked:
            raise Outdated("Someone's access has changed in the meantime; upload the table again.")
        for difference in chosen:
            if difference.person and difference.suspended is not None:
                set_suspended(store, difference.person, difference.suspended, "by a table")
            else:
                set_rules(store, difference.person, difference.rules)
    issue(store)
    return final(f"Made {count(len(chosen), 'change')} from the table.")


def _upload() -> Upload:
    file = request.files.get("file")
    if not file:
        raise DoorsightError("Choose a file first.")
    return Upload(Path(Path(file.filename or "").name), file.read(MAX_BYTES + 1))


def _roster_preview(upload: Upload, given: Choices) -> PageReply:
    session = web.session()
    file = load_roster(session.site.store, upload.path, upload.data, given)
    preview = preview_roster(session.site.store, file)
    return web.dialog("roster", preview=preview, token=session.tokens.add(preview))


def _differences(store: Store, upload: Upload) -> list[Difference]:
    """The table is compared with what is in force. It is not kept, and has no bearing on the site's access.csv."""
    sheet = Sheet.parse_rules(upload.path, upload.data)
    if sheet is None:
        raise DoorsightError(f"{upload.path} is empty.")
    with store.reading():
        entries = entries_in(read_rows(store, sheet).values())
        people = everyone(store)
        default = default_rules(store)
    differences = []
    if EVERYONE in entries and set(entries[EVERYONE].rules) != set(default):
        differences.append(_in_rules(None, default, entries[EVERYONE].rules))
    for person in people.values():
        entry = entries.get(person.id)
        if entry is None or person.removed:
            continue
        if entry.suspended != person.suspended:
            line = f"{person.name}: {'suspended' if entry.suspended else 'no longer suspended'}"
            differences.append(Difference(person, line, not entry.suspended, suspended=entry.suspended))
        if entry.rules and set(entry.rules) != set(person.rules):
            differences.append(_in_rules(person, person.rules or default, entry.rules))
    return differences


def _in_rules(person: Person | None, old: Rules, new: Rules) -> Difference:
    name = person.name if person else "Everyone who has no row"
    return Difference(person, f"{name}: {describe_change(old, new)}", widens(old, new), rules=new)
