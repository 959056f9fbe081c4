"""The Doors tab: how each door stands, syncing, opening by hand and lockdown."""

from flask import Blueprint, Response, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.changes import log_change
from doorsight.site.doors.reports import DoorReport, SyncResult, listed
from doorsight.site.store import Outdated
from doorsight.web import web
from doorsight.web.replies import PageReply, page_words
from doorsight.web.undo import Step

routes = Blueprint("doors", __name__)


@routes.get("/doors")
def tab() -> Response:
    return web.render_tab("doors.html", is_automatic=web.session().doors.is_automatic)


@web.action(routes)
def sync() -> PageReply:
    return _synced(web.session().doors.sync(fetch=True))


@web.action(routes)
def ask_overrule() -> PageReply:
    bundle = door_meant().bundle
    return web.dialog("overrule", doors=_unconfirmed(bundle), bundle=bundle)


@web.action(routes)
def overrule() -> PageReply:
    """Replace a bundle that this site has never seen, provided that all who would gain by it were shown."""
    bundle = request.form["bundle"]
    doors = _unconfirmed(bundle)
    gains = {gain for door in doors for gain in door.gains}
    if not gains <= set(request.form.getlist("gain")):
        raise Outdated("More has changed in the meantime; cancel, and look again.")
    names = listed([door.name for door in doors])
    result = web.session().doors.sync(fetch=False, accept=[bundle])
    log_change(web.session().site.store, "doors overruled", None, detail=names)
    return _synced(result)


@web.action(routes)
def ask_address() -> PageReply:
    return web.dialog("address", door=door_meant())


@web.action(routes)
def set_address() -> PageReply:
    doors = web.session().doors
    name = request.form["door"]
    doors.set_address(name, request.form["address"])
    log_change(doors.doors.store, "address changed", None, detail=name)
    door = next(door for door in doors.sync(fetch=False).doors if door.name == name)
    return PageReply(f"{name} is up to date." if door.ok else f"The address is saved. {door.problem}", bad=not door.ok)


@web.action(routes)
def ask_open() -> PageReply:
    return web.dialog("open", door=door_meant())


@web.action(routes)
def open_door() -> PageReply:
    minutes = request.form.get("minutes", type=int)
    opening = web.session().doors.doors.open(request.form["door"], hold_for=60 * minutes if minutes else None)
    return PageReply(opening.text, bad=not opening.opened)


@web.action(routes)
def end_hold() -> PageReply:
    return PageReply(web.session().doors.doors.open(request.form["door"], end=True).text)


@web.action(routes)
def ask_lockdown() -> PageReply:
    doors = web.session().doors.doors
    names = doors.locked_down() if request.form.get("end") else doors.names()
    return web.dialog("lockdown", names=names)


@web.action(routes)
def lockdown() -> PageReply:
    """The reply claims nothing: the banner says which doors have it."""
    session = web.session()
    is_end = bool(request.form.get("end"))
    names = [] if request.form["where"] == "all" else request.form.getlist("door")
    if request.form["where"] != "all" and not names:
        raise DoorsightError("Tick at least one door.")
    text = session.doors.doors.lockdown(names, end=is_end)
    session.steps.add(Step(text, None, "A lockdown is begun and ended only with its own buttons."))
    return PageReply()


def _synced(result: SyncResult) -> PageReply:
    text = result.failure
    if result.ok:
        names = [door.name for door in result.doors]
        text = f"Synced with {web.session().doors.standing().in_words(names)}."
    is_bad = not result.ok or bool(result.faults)
    return PageReply(page_words(f"{result.changes} {text} {result.faults}".strip()), bad=is_bad)


def door_meant() -> DoorReport:
    for door in web.session().doors.standing().reports:
        if door.name == request.form["door"]:
            return door
    raise Outdated("That door is no longer one of this site's.")


def _unconfirmed(bundle: str | None) -> list[DoorReport]:
    reports = web.session().doors.standing().reports
    doors = [door for door in reports if door.state == "unconfirmed" and door.bundle == bundle]
    if not doors:
        raise Outdated("That door no longer waits for your word.")
    return doors
