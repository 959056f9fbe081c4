"""The page: its tabs, and the routes that belong to none of them.

The server renders everything. A GET changes nothing, and a POST is answered with a `PageReply` or with an error's text.
"""

import re
from datetime import datetime, timezone

from flask import Flask, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup, escape
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from doorsight.edge.errors import DoorsightError
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.site.clock import site_zone
from doorsight.site.doors.reports import listed
from doorsight.site.report.wording import FILTERS, count, flaw
from doorsight.site.store import Outdated
from doorsight.trainer.data.spot import Spot
from doorsight.web import (
    access,
    aiming,
    changing,
    doors,
    history,
    more,
    people,
    photos,
    questions,
    several,
    uploads,
    web,
)
from doorsight.web.replies import explanation, page_words
from doorsight.web.session import Session
from doorsight.web.status import status_of

MAX_MEGABYTES = 200


def create_app(session: Session) -> Flask:
    """The page, open to whoever reaches it: `doorsight.web.gates` decides who that is."""
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_MEGABYTES * 10**6, MAX_FORM_MEMORY_SIZE=10**7)
    app.extensions["doorsight"] = session
    app.jinja_env.filters.update(
        FILTERS,
        address=lambda spot: url_for("picture", key=session.pictures.key(spot)),
        key=session.pictures.key,
        whole=Spot,
        listed=listed,
        day=web.day,
        last_day=people.last_day,
        ago=_ago,
        clock=lambda moment: f"{moment.astimezone(site_zone(session.site.store)):%H:%M}",
        best_photo=lambda person: max(person.photos, key=lambda photo: (not flaw(photo), photo.face_pixels)).spot,
        handle=web.handle,
        in_site=lambda text: _with_code(page_words(text).replace(f"{session.site.folder}/", "")),
    )
    app.jinja_env.globals.update(
        here=web.here, member_names=web.member_names, site=session.site, clock_tolerance=CLOCK_TOLERANCE
    )
    for part in (access, aiming, changing, doors, history, more, people, photos, questions, several, uploads):
        app.register_blueprint(part.routes)

    @app.before_request
    def note_status() -> None:
        """It is read before the tab, so that whatever changes in between shows as news."""
        if request.method == "GET" and request.blueprint:
            g.status = status_of(session)

    @app.get("/")
    def start() -> ResponseReturnValue:
        if session.doors.standing().has_addresses:
            return redirect(url_for("doors.tab"))
        return redirect(url_for("questions.tab" if session.record.people else "people.tab"))

    @app.get("/picture/<key>")
    def picture(key: str) -> Response:
        return Response(session.pictures.picture(key) or abort(404), mimetype="image/jpeg")

    @app.get("/news")
    def news() -> str:
        session.tokens.expire()
        return render_template("status.html", status=status_of(session))

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> Response:
        if isinstance(error, RequestEntityTooLarge):
            return _text(f"That file is over {MAX_MEGABYTES} MB; save a smaller copy.", 413)
        if isinstance(error, HTTPException):
            return _text(str(error), error.code or 500)
        status = 500
        if isinstance(error, DoorsightError):
            status = 409 if isinstance(error, Outdated) else 400
        if "status" in g:  # A tab was asked for.
            return web.render_tab("trouble.html", status, message=explanation(error))
        return _text(explanation(error).replace(f"{session.site.folder}/", "").replace("`", ""), status)

    return app


def _with_code(text: str) -> Markup:
    """A message's `commands`, set as such. All of it is escaped first."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _ago(moment: datetime) -> str:
    minutes = int((datetime.now(timezone.utc) - moment).total_seconds() // 60)
    for unit, size in (("day", 24 * 60), ("hour", 60), ("minute", 1)):
        if minutes >= 2 * size:
            return f"{count(minutes // size, unit)} ago"
    return "Just now"


def _text(message: str, status: int) -> Response:
    return Response(message.encode(errors="replace"), status, mimetype="text/plain")
