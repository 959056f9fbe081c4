"""The page: its tabs, and the routes that belong to none of them.

The server renders everything. A GET changes nothing, and a POST is answered with a `Reply` or with an error's text.
"""

import re
from datetime import datetime, timezone

from flask import Flask, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup, escape
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from doorsight.edge.errors import DoorsightError
from doorsight.edge.schedule import CLOCK_TOLERANCE
from doorsight.edge.system.parallel import Progress
from doorsight.site.doors.reports import listed
from doorsight.site.report.summary import key_changes
from doorsight.site.report.wording import FILTERS, count, flaw
from doorsight.site.store import Outdated
from doorsight.trainer.data.spot import Spot
from doorsight.web import access, doors, history, people, photos, questions, web
from doorsight.web.jobs import PageReply, explanation
from doorsight.web.session import Session

MAX_MEGABYTES = 200
JOB_WAIT = 0.4  # seconds for which a request about a job waits for its end


def create_app(session: Session) -> Flask:
    """The page, open to whoever reaches it: `doorsight.web.server` decides who that is."""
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
        best_photo=lambda person: max(person.photos, key=lambda photo: (not flaw(photo), photo.face_pixels)).spot,
        handle=web.handle,
        in_site=lambda text: _with_code(str(text).replace(f"{session.site.folder}/", "")),
    )
    app.jinja_env.globals.update(here=web.here, site=session.site, clock_tolerance=CLOCK_TOLERANCE)
    for part in (doors, history, people, access, photos, questions):
        app.register_blueprint(part.routes)

    @app.get("/")
    def start() -> ResponseReturnValue:
        return redirect(url_for("doors.tab" if session.doors.has_addresses() else "questions.tab"))

    @app.get("/picture/<key>")
    def picture(key: str) -> Response:
        return Response(session.pictures.picture(key) or abort(404), mimetype="image/jpeg")

    @app.get("/job/<job_id>")
    def job(job_id: str) -> ResponseReturnValue:
        if not (found := session.jobs.find(job_id)):
            raise Outdated("It is no longer known how that ended; look at the page.")
        if not found.ended.wait(JOB_WAIT):
            return {"job": found.id, "stage": found.stage, "share": found.share}
        return web.sent(found.reply) if found.reply else _text(found.error or "", 400)

    @web.action(app)
    def dismiss() -> PageReply:
        session.jobs.dismiss(request.form["job"])
        return PageReply()

    @web.action(app)
    def undo() -> PageReply:
        session.undo(request.form["tokens"].split())
        return PageReply()

    @web.action(app)
    def retrain() -> PageReply:
        def work(progress: Progress) -> PageReply:
            training = session.site.train(progress)
            left_out = [f"Left out, with no key: {', '.join(training.left_out)}"] * bool(training.left_out)
            report = key_changes(training.changes) or ["No one gained or lost a key."]
            report += training.access_changes
            progress("Sending it to the doors", 0, 1)
            return doors.delivered("Retrained.", report, left_out + training.warnings)

        return web.start_job("Retraining", work)

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> Response:
        if isinstance(error, RequestEntityTooLarge):
            return _text(f"That file is over {MAX_MEGABYTES} MB; save a smaller copy.", 413)
        if isinstance(error, HTTPException):
            return _text(str(error), error.code or 500)
        status = 409 if isinstance(error, Outdated) else 400 if isinstance(error, DoorsightError) else 500
        if request.method == "GET" and request.blueprint:
            return web.render_tab("trouble.html", status, message=explanation(error))
        return _text(explanation(error), status)

    return app


def _with_code(text: str) -> Markup:
    """A message's `commands`, set as such. All of it is escaped first."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _ago(moment: datetime) -> str:
    minutes = int((datetime.now(timezone.utc) - moment).total_seconds() // 60)
    units = (("day", 24 * 60), ("hour", 60), ("minute", 1))
    return next((f"{count(minutes // size, unit)} ago" for unit, size in units if minutes >= 2 * size), "Just now")


def _text(message: str, status: int) -> Response:
    return Response(message.encode(errors="replace"), status, mimetype="text/plain")
