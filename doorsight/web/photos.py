"""Adding, replacing and deleting photos, and settling whose face a photo shows."""

from pathlib import Path, PurePath

from flask import Blueprint, Response, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.access.facts import set_rules
from doorsight.site.faces.doubts import Doubt
from doorsight.site.faces.photos import known_or_new
from doorsight.site.people import drop_empty_people, find
from doorsight.site.store import Outdated
from doorsight.site.undo import ChangeResult
from doorsight.web import web
from doorsight.web.access import guest_rows
from doorsight.web.changing import settled
from doorsight.web.images import preview
from doorsight.web.replies import PageReply

routes = Blueprint("photos", __name__)


@web.action(routes)
def ask_photo() -> PageReply:
    return web.dialog("photo", member=web.member() if request.form.get("who") else None)


@routes.post("/preview")
def show_preview() -> Response:
    return Response(preview(request.files["photo"].stream), mimetype="image/jpeg")


@web.action(routes)
def add_photo() -> PageReply:
    site = web.session().site
    upload = request.files.get("photo")
    if not upload:
        raise DoorsightError("Choose a photo first, or take one with the camera.")
    content = upload.read(), PurePath(upload.filename or "").suffix
    who = web.who() if request.form.get("who") else request.form["name"]
    if request.form.get("instead"):
        return settled("photo replaced", who, site.replace_photo(_file("instead"), *content))
    known = find(site.store, who)
    last_day = request.form.get("last_day")
    if last_day and not (known and known.had_key):
        return settled("photo added", who, _add_guest(who, last_day, *content))
    return settled("photo added", who, site.add_photo(who, *content))


def _add_guest(name: str, last_day: str, photo: bytes, suffix: str) -> ChangeResult:
    """The dates are saved before the photo, so that no power cut can leave a guest who has no last day."""
    site = web.session().site
    rows = guest_rows(last_day)
    with site.locked():
        guest = known_or_new(site.store, name)
        site.access.set_rows(guest.id, rows)
        try:
            return site.add_photo(guest.id, photo, suffix)
        except DoorsightError:
            set_rules(site.store, guest, guest.rules)
            drop_empty_people(site.store)
            raise


@web.action(routes)
def delete_photo() -> PageReply:
    who = web.who()
    return settled("photo deleted", who, web.session().site.delete_photo(_file("file")))


@web.action(routes)
def ask_doubt() -> PageReply:
    return web.dialog("doubt", doubt=_doubt())


@web.action(routes)
def pick() -> PageReply:
    """Vouch for a face. If its photo came to replace another, that one goes once no doubt is left."""
    site = web.session().site
    face = request.form["face"]
    choice = request.form.get("choice")
    with site.locked():
        doubt = _doubt()
        if face not in doubt.faces:
            raise Outdated("That photo has changed in the meantime; look again.")
        if choice == "same":
            outcomes = [site.same_person(doubt.file)]
        else:
            outcomes = [site.pick(doubt.file, face, replace=choice == "replace")]
        is_replacing = request.form.get("instead") and choice != "same"
        if is_replacing and not outcomes[0].doubt and _file("instead").exists():
            outcomes.insert(0, site.delete_photo(_file("instead")))
    return settled("face picked", doubt.subject.id, *outcomes)


def _file(field: str) -> Path:
    return web.session().pictures.spot(request.form[field]).file


def _doubt() -> Doubt:
    file = _file("file")
    for member in web.session().site.people():
        for photo in member.photos:
            if photo.file == file and photo.doubt:
                return photo.doubt
    raise Outdated("That was settled elsewhere in the meantime; look again.")
