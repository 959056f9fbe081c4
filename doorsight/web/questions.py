"""The Questions tab, and all answers about sightings."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, Response, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.people import member_called
from doorsight.site.report.wording import advice
from doorsight.site.store import Outdated
from doorsight.site.undo import ChangeResult
from doorsight.web import web
from doorsight.web.changing import settled
from doorsight.web.queue import FACES_SHOWN, ReviewQueue
from doorsight.web.replies import PageReply

CARDS_SHOWN = 6
LONG_SHOT = 0.1  # A poor photo is a little like many faces, and gives many questions with no more chance than this.

routes = Blueprint("questions", __name__)


@routes.get("/questions")
def tab() -> Response:
    session = web.session()
    seen = session.site.answers_mark()  # It is taken first, so that every answer which it covers is on the page.
    record = session.record
    queue = ReviewQueue(session.site.store, record)
    show_dismissed = bool(request.args.get("dismissed"))
    waiting, dismissed = queue.unknown()
    # The order does not depend on the answers, so a card stays in its place while it is being checked.
    learned = [gallery for gallery in queue.galleries() if gallery.unchecked]
    learned.sort(key=lambda gallery: -len(gallery.person.learned))
    by_name = {person.name: person for person in record.people}
    questions = []
    poor = {}
    for question, group in queue.questions():
        person = by_name[question.person]
        if question.chance < LONG_SHOT and advice(person):
            poor[person.id] = person
        else:
            questions.append((question, group))
    return web.render_tab(
        "questions.html",
        record=record,
        seen=seen,
        by_name=by_name,
        poor=list(poor.values())[:CARDS_SHOWN],
        has_new_sightings=session.learner.has_new_sightings(),
        questions=web.page_of(questions, 1, "question"),
        learned=web.page_of(learned, CARDS_SHOWN, "learned"),
        unknown=web.page_of(dismissed if show_dismissed else waiting, CARDS_SHOWN, "unknown"),
        dismissed=show_dismissed,
        dismissed_count=len(dismissed),
        faces_shown=FACES_SHOWN,
    )


@web.action(routes)
def confirm() -> PageReply:
    return settled("face confirmed", request.form["person"], _answer(yes=web.ids("one") or _shown()))


@web.action(routes)
def deny() -> PageReply:
    """A doubted no is kept only once the admin is sure. Otherwise it would be learned while they are being asked."""
    with web.session().site.locked():
        outcome = _answer(no=web.ids("one") or web.ids("group"))
        if outcome.doubt and request.form.get("sure"):
            outcome = ChangeResult("Noted: that is someone else.", outcome.undo)
        elif outcome.doubt and outcome.undo:
            outcome.undo()
            outcome = replace(outcome, undo=None)
    return settled("face refused", request.form["person"], outcome)


@web.action(routes)
def take_out() -> PageReply:
    """Nothing is learned from the face. A no would have the door refuse it, and it may only be a poor picture."""
    session = web.session()
    outcome = session.site.answer(None, ignore=web.ids("one"), seen=request.form["seen"])
    return settled("face taken out", None, replace(outcome, text="Taken out; nothing is learned from it."))


@web.action(routes)
def ask_name() -> PageReply:
    sightings = web.session().record.sightings
    shown = _shown()
    if not sightings.keys() >= set(shown):
        raise Outdated("Those sightings are no longer in the record of training; look again.")
    spots = [sightings[sighting] for sighting in shown]
    return web.dialog("name", spots=spots)


@web.action(routes)
def name() -> PageReply:
    """Only the faces on the screen get the name, but the whole group is not the person who was asked about."""
    site = web.session().site
    typed = request.form["name"]
    asked = request.form["person"]
    seen = request.form["seen"]
    is_sure = bool(request.form.get("sure"))
    with site.locked():
        named = member_called(site.store, typed)
        if not asked or (named and named.id == asked):
            return settled("face named", typed, site.name_sightings(typed, _shown(), seen=seen, sure=is_sure))
        denied = site.answer(asked, no=web.ids("group"), seen=seen)
        assert denied.undo
        try:
            outcome = site.name_sightings(typed, _shown(), sure=is_sure)
        except BaseException:
            denied.undo()
            raise
        if outcome.undo is None:  # It is only a question so far, and the whole request comes again with its answer.
            denied.undo()
            return settled("face named", typed, outcome)
        return settled("face named", typed, denied, outcome)


@web.action(routes)
def read_sightings() -> PageReply:
    web.session().learner.wake(for_sightings=True)
    return PageReply()


def _shown() -> list[str]:
    """Only a face that the browser has drawn can be vouched for."""
    shown = web.ids("shown")
    if not shown:
        raise DoorsightError("These files have moved or changed; look again in a moment.")
    return shown


def _answer(*, yes: Sequence[str] = (), no: Sequence[str] = ()) -> ChangeResult:
    person = request.form["person"] or None
    is_sure = bool(request.form.get("sure"))
    return web.session().site.answer(person, yes, no, seen=request.form["seen"], sure=is_sure)
