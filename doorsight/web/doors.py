"""The Doors tab: how each door stands, syncing, opening by hand and the live view."""

import json
from collections.abc import Sequence

from flask import Blueprint, Response, jsonify, render_template, request

from doorsight.edge.system.parallel import Progress
from doorsight.site.doors.reports import DoorReport, SyncResult, listed
from doorsight.site.store import Outdated
from doorsight.web import web
from doorsight.web.jobs import PageReply

routes = Blueprint("doors", __name__)


@routes.get("/doors")
def tab() -> Response:
    return web.render_tab("doors.html", is_automatic=web.session().doors.is_automatic)


@routes.post("/news")
def news() -> Response:
    """What every open tab asks for now and then. The banner comes only if it may have changed."""
    standing = web.session().doors.standing()
    is_known = standing.mark == request.form["mark"]
    return jsonify(pending=None if is_known else render_template("pending.html", standing=standing))


@web.action(routes)
def sync() -> PageReply:
    """As a job, so that a door can be opened while a long fetch goes on."""
    session = web.session()

    def work(progress: Progress) -> PageReply:
        progress("Asking the doors", 0, 1)
        return _synced(session.doors.sync(fetch=True))

    return session.jobs.start("Syncing", work)


@web.action(routes)
def ask_overrule() -> PageReply:
    bundle = _door().bundle
    return PageReply(dialog=web.render_dialog("overrule", doors=_unconfirmed(bundle), bundle=bundle))


@web.action(routes)
def overrule() -> PageReply:
    """Only for the gains that were shown."""
    bundle = request.form["bundle"]
    if {gain for door in _unconfirmed(bundle) for gain in door.gains} - set(request.form.getlist("gain")):
        raise Outdated("More has changed in the meantime; cancel, and look again.")
    return _synced(web.session().doors.sync(fetch=False, accept=[bundle]))


@web.action(routes)
def ask_address() -> PageReply:
    return PageReply(dialog=web.render_dialog("address", door=_door()))


@web.action(routes)
def set_address() -> PageReply:
    doors, name = web.session().doors, request.form["door"]
    doors.set_address(name, request.form["address"])
    door = next(door for door in doors.sync(fetch=False).doors if door.name == name)
    return PageReply(f"{name} is up to date." if door.ok else f"The address is saved. {door.problem}", bad=not door.ok)


@web.action(routes)
def ask_open() -> PageReply:
    return PageReply(dialog=web.render_dialog("open", door=_door()))


@web.action(routes)
def open_door() -> PageReply:
    opening = web.session().doors.doors.open(request.form["door"])
    return PageReply(opening.text, bad=not opening.opened)


@web.action(routes)
def ask_view() -> PageReply:
    return PageReply(dialog=web.render_dialog("view", door=_door()))


@routes.post("/look")
def look() -> Response:
    picture = web.session().doors.look(request.form["door"])
    faces = json.dumps([face.label for face in picture.faces])  # too small to read in the picture, on a phone
    return Response(picture.jpeg, mimetype="image/jpeg", headers={"Faces": faces})


@web.action(routes)
def stop_looking() -> PageReply:
    web.session().doors.stop_looking(request.form["door"])
    return PageReply()


def delivered(text: str, report: Sequence[str] = (), warnings: Sequence[str] = (), go: str | None = None) -> PageReply:
    """Send a new bundle to the doors, and tell of the change together with how far it got."""
    doors, lines, problems = web.session().doors, list(report), list(warnings)
    name = doors.doors.bundle.name
    if problem := doors.standing().problem:
        problems.append(problem)
    elif not doors.has_addresses():
        problems.append(f"Nothing changes at a door until you copy {name} to it, unless it runs on this computer.")
    elif not doors.is_automatic:
        problems.append(f"Nothing changes at the doors until you send them {name}, with Sync now under Doors.")
    elif (result := doors.sync(fetch=False)).ok:
        lines.append(f"In force at {_all(result)}.")
    else:
        behind = listed([door.name for door in result.doors if not door.ok])
        problems.append(f"It did not reach {behind} at the first try. The Doors tab shows whether it has since.")
    return PageReply(text, go=go, report=lines, warnings=problems)


def _synced(result: SyncResult) -> PageReply:
    text = f"Synced with {_all(result)}." if result.ok else result.failure
    return PageReply(f"{result.changes} {text} {result.faults}".strip(), bad=not result.ok or bool(result.faults))


def _all(result: SyncResult) -> str:
    names = [door.name for door in result.doors]
    return listed(names) if len(names) <= 2 else f"all {len(result.doors)} doors"


def _door() -> DoorReport:
    reports = web.session().doors.standing().reports
    if door := next((door for door in reports if door.name == request.form["door"]), None):
        return door
    raise Outdated("That door is no longer one of this site's.")


def _unconfirmed(bundle: str | None) -> list[DoorReport]:
    reports = web.session().doors.standing().reports
    if doors := [door for door in reports if door.state == "unconfirmed" and door.bundle == bundle]:
        return doors
    raise Outdated("That door no longer waits for your word.")
