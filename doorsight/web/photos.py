"""Adding, replacing and deleting photos, and settling whose face a photo shows."""

from pathlib import Path, PurePath

from flask import Blueprint, Response, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.faces.doubts import Doubt
from doorsight.site.store import Outdated
from doorsight.site.undo import ChangeResult
from doorsight.web import web
from doorsight.web.images import preview
from doorsight.web.jobs import PageReply

routes = Blueprint("photos", __name__)


@web.action(routes)
def ask_photo() -> PageReply:
    if request.form.get("who"):
        return PageReply(dialog=web.render_dialog("photo", member=web.member()))
    return PageReply(dialog=web.render_dialog("photo", members=web.session().site.people()))


@routes.post("/preview")
def show_preview() -> Response:
    return Response(preview(request.files["photo"].stream), mimetype="image/jpeg")


@web.action(routes)
def add_photo() -> PageReply:
    site = web.session().site
    if not (upload := request.files.get("photo")):
        raise DoorsightError("Choose a photo first, or take one with the camera.")
    content = upload.read(), PurePath(upload.filename or "").suffix
    if request.form.get("instead"):
        return settled(site.replace_photo(_file("instead"), *content))
    who = web.reference(web.member()) if request.form.get("who") else request.form["name"]
    return settled(site.add_photo(who, *content))


@web.action(routes)
def delete_photo() -> PageReply:
    return web.session().undoable(web.session().site.delete_photo(_file("file")))


@web.action(routes)
def ask_doubt() -> PageReply:
    return PageReply(dialog=web.render_dialog("doubt", doubt=_doubt()))


@web.action(routes)
def pick() -> PageReply:
    """Vouch for a face. If its photo came to replace another, that one goes once no doubt is left."""
    site, face, choice = web.session().site, request.form["face"], request.form.get("choice")
    with site.locked():
        if face not in (doubt := _doubt()).faces:
            raise Outdated("That photo has changed in the meantime; look again.")
        if choice == "same":
            outcomes = [site.same_person(doubt.file)]
        else:
            outcomes = [site.pick(doubt.file, face, replace=choice == "replace")]
        is_replacing = request.form.get("instead") and choice != "same"
        if is_replacing and not outcomes[0].doubt and _file("instead").exists():
            outcomes.insert(0, site.delete_photo(_file("instead")))
    return settled(*outcomes)


def settled(*outcomes: ChangeResult) -> PageReply:
    """The reply to changes whose last may have left a doubt. Cancelling its dialog undoes them."""
    last = outcomes[-1]
    if last.doubt is None:
        return web.session().undoable(*outcomes)
    about_sightings = "doubted_no" if last.doubt.kind == "refuses" else "doubted_yes"
    dialog = "doubt" if last.file else about_sightings
    return web.session().undoable(*outcomes, dialog=web.render_dialog(dialog, doubt=last.doubt))


def _file(field: str) -> Path:
    return web.session().pictures.spot(request.form[field]).file


def _doubt() -> Doubt:
    file = _file("file")
    for member in web.session().site.people():
        for photo in member.photos:
            if photo.file == file and photo.doubt:
                return photo.doubt
    raise Outdated("That was settled elsewhere in the meantime; look again.")
