"""The page's routes."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Generic, TypeVar

import msgspec
from flask import Flask, Response, abort, jsonify, render_template, request, url_for
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import folded
from doorsight.trainer.report.wording import FILTERS
from doorsight.trainer.review.session import Session

Item = TypeVar("Item")

MAX_MEGABYTES = 200
PEOPLE_SHOWN, UNKNOWN_SHOWN = 9, 6  # to a page
FACES_SHOWN, FACES_OF_ONE = 6, 120  # to a card, and to the card of one person alone


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    number: int
    last: int
    total: int


def create_app(session: Session) -> Flask:
    """The page, open to whoever reaches it: `doorsight.trainer.review.server` decides who that is."""
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_MEGABYTES * 10**6, MAX_FORM_MEMORY_SIZE=10**7)
    app.jinja_env.filters.update(FILTERS, address=lambda spot: url_for("picture", key=session.pictures.key(spot)))
    lock = threading.Lock()

    @app.get("/", defaults={"template": "review.html"}, endpoint="page")
    @app.get("/content", defaults={"template": "content.html"})
    def content(template: str) -> bytes:
        with lock:
            return _render(session, template).encode(errors="replace")

    @app.get("/picture/<key>")
    def picture(key: str) -> Response:
        return Response(session.pictures.picture(key) or abort(404), mimetype="image/jpeg")

    @app.get("/progress")
    def progress() -> Response:
        return jsonify(msgspec.structs.asdict(session.retraining.status))

    @app.post("/answer")
    def answer() -> Response:
        with lock:
            return _text(session.answer(request.form["person"] or None, _ids("yes"), _ids("no")))

    @app.post("/name")
    def name() -> Response:
        with lock:
            return _text(session.name(request.form["person"], _ids("yes")))

    @app.post("/photo")
    def photo() -> Response:
        upload = request.files["photo"]
        with lock:
            return _text(
                session.add_photo(request.form["person"], upload.read(), PurePath(upload.filename or "").suffix)
            )

    @app.post("/undo")
    def undo() -> Response:
        with lock:
            return _text(session.undo())

    @app.post("/retrain")
    def retrain() -> Response:
        with lock:
            session.retraining.start()
        return _text("Retraining.")

    @app.errorhandler(DoorsightError)
    @app.errorhandler(OSError)
    def refuse(error: Exception) -> Response:
        if isinstance(error, OSError):
            return _text(f"Can't use {error.filename or 'the disk'} ({error.strerror}); fix that, and try again.", 500)
        return _text(str(error), 400)

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        too_large = f"That file is over {MAX_MEGABYTES} MB; save a smaller copy."
        return _text(too_large if isinstance(error, RequestEntityTooLarge) else str(error), error.code or 500)

    return app


def _render(session: Session, template: str) -> str:
    status = session.retraining.status  # read first, so that "done" never comes with the record from before
    overview, search = session.overview(), request.args.get("search", "")
    sought = folded(search)
    waiting, dismissed = overview.queue.unknown()
    show_dismissed = bool(request.args.get("dismissed"))
    galleries = [gallery for gallery in overview.galleries if sought in folded(gallery.person.name)]
    newcomers = [newcomer for newcomer in overview.newcomers.items() if sought in folded(newcomer[0])]
    by_name = {person.name: person for person in overview.record.people}
    return render_template(
        template,
        bundle=session.bundle,
        record=overview.record,
        changed=overview.changed,
        progress=status,
        can_undo=bool(session.changes),
        by_name=by_name,
        names=[*by_name, *overview.newcomers],
        search=search,
        questions=_page("question", overview.queue.questions(), 1),
        newcomers=dict(newcomers[:PEOPLE_SHOWN]),
        galleries=_page("people", galleries, PEOPLE_SHOWN),
        unknown=_page("unknown", dismissed if show_dismissed else waiting, UNKNOWN_SHOWN),
        unknown_count=len(waiting),
        dismissed=show_dismissed,
        dismissed_count=len(dismissed),
        faces_shown=FACES_SHOWN,
        faces_of_one=FACES_OF_ONE,
    )


def _page(argument: str, items: Sequence[Item], size: int) -> Page[Item]:
    last = max(1, -(-len(items) // size))
    number = min(max(request.args.get(argument, 1, type=int), 1), last)
    return Page(items[(number - 1) * size : number * size], number, last, len(items))


def _ids(field: str) -> list[str]:
    return request.form.get(field, "").split()


def _text(message: str, status: int = 200) -> Response:
    return Response(message.encode(errors="replace"), status, mimetype="text/plain")
