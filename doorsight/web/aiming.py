"""The live view, and aiming a door from it."""

import json

import msgspec
from flask import Blueprint, Response, request

from doorsight.edge.access import DoorPolicy
from doorsight.edge.errors import DoorsightError
from doorsight.site.bundle import door_policies
from doorsight.site.doors.settings import AIM
from doorsight.site.store import Outdated
from doorsight.site.undo import TOO_LATE
from doorsight.web import web
from doorsight.web.doors import door_meant
from doorsight.web.replies import PageReply, page_words
from doorsight.web.undo import Step

routes = Blueprint("aiming", __name__)


@web.action(routes)
def ask_view() -> PageReply:
    return web.dialog("view", door=door_meant())


@routes.post("/look")
def look() -> Response:
    """The words come beside the picture too, as those in it are too small to read on a phone."""
    picture = web.session().doors.look(request.form["door"])
    seen = {
        "faces": [face.label for face in picture.faces],
        "tallest": max((face.box[3] for face in picture.faces), default=0),
        "problem": page_words(picture.problem or ""),
        "region": picture.region,
        "minFace": picture.min_face,
        "rotation": picture.rotation,
        "collects": picture.collects,
    }
    return Response(picture.jpeg, mimetype="image/jpeg", headers={"Seen": json.dumps(seen)})


@web.action(routes)
def stop_looking() -> PageReply:
    web.session().doors.stop_looking(request.form["door"])
    return PageReply()


@web.action(routes)
def aim() -> PageReply:
    """`changes` is JSON, with the names that `Doors.aim` takes."""
    session = web.session()
    doors = session.doors.doors
    name = door_meant().name
    changes = _changes()
    with session.deciding:
        before = _aim_of(name)
        doors.aim(name, **changes)
        after = _aim_of(name)

    def take_back() -> None:
        if _aim_of(name) != after:
            raise Outdated(TOO_LATE)
        doors.aim(name, **{setting: before[setting] for setting in changes})

    session.steps.add(Step(f"Aimed {name}.", take_back))
    return PageReply()


def _changes() -> dict[str, object]:
    try:
        changes = msgspec.json.decode(request.form["changes"], type=dict[str, object])
    except msgspec.DecodeError:
        changes = {}
    if not changes or not changes.keys() <= set(AIM):
        raise DoorsightError("Those are no settings for a door.")
    return changes


def _aim_of(door: str) -> dict[str, object]:
    policy = door_policies(web.session().site.store).get(door, DoorPolicy())
    return {setting: getattr(policy, setting) for setting in AIM}
