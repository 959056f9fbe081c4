"""What follows each change on the page: its reply, its step for Undo, and its line in History."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from flask import Blueprint, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.changes import log_change
from doorsight.site.folder import person_named
from doorsight.site.people import Person, find, person_with_id
from doorsight.site.store import Outdated
from doorsight.site.undo import TOO_LATE, ChangeResult
from doorsight.web import web
from doorsight.web.replies import PageReply, page_words
from doorsight.web.undo import FactsUndo, Step

routes = Blueprint("changing", __name__)


@dataclass(frozen=True)
class Unsettled:
    """Changes to faces that were made before a dialog's question. Cancelling that takes them back."""

    outcomes: tuple[ChangeResult, ...] = ()

    def take_back(self) -> None:
        with web.session().site.locked():
            for outcome in reversed(self.outcomes):
                if outcome.undo:
                    outcome.undo()
        web.session().learner.wake()


@web.action(routes)
def ask_undo() -> PageReply:
    step = web.session().steps.last()
    if step is None:
        raise Outdated("You have no change left to undo.")
    return web.dialog("undo", step=step)


@web.action(routes)
def undo() -> PageReply:
    session = web.session()
    with session.deciding:
        return PageReply(f"Undone: {session.steps.undo(request.form['step'])}")


@web.action(routes)
def cancel() -> PageReply:
    web.session().tokens.take(request.form["unsettled"], Unsettled).take_back()
    return PageReply("Cancelled. Nothing was changed.")


def told(text: str, go: str | None = None) -> PageReply:
    """A text of one line is shown for a moment. A longer one is a dialog, which stays until it is closed."""
    headline, *notes = page_words(text).splitlines() or ["Saved."]
    if notes:
        return msgspec.structs.replace(web.dialog("notice", title=headline, lines=notes), go=go)
    return PageReply(headline, go=go)


def final(text: str, go: str | None = None) -> PageReply:
    """The reply to a change that can't be undone."""
    web.session().steps.add(Step(text.splitlines()[0], None))
    return told(text, go)


def decide(references: Sequence[str], change: Callable[[list[Person]], object], go: str | None = None) -> PageReply:
    """Change these people's names or access. `change` returns what there is to say."""
    session = web.session()
    with session.deciding:
        before = [person_named(session.site.store, reference) for reference in references]
        text = str(change(before))
        take_back = FactsUndo(session.site, before)
    if take_back.changes_anything:
        session.steps.add(Step(text.splitlines()[0], take_back))
    return told(text, go)


def settled(action: str, who: str | None, *outcomes: ChangeResult) -> PageReply:
    """The reply to changes of faces, in this order. If the last has left a doubt, they count once that is settled."""
    session = web.session()
    store = session.site.store
    token = request.form.get("unsettled")
    earlier = session.tokens.take(token, Unsettled) if token else Unsettled()
    changes = Unsettled(earlier.outcomes + outcomes)
    last = outcomes[-1]
    if last.doubt:
        token = session.tokens.add(changes)
        about_sightings = "doubted_no" if last.doubt.kind == "refuses" else "doubted_yes"
        reply = web.dialog("doubt" if last.file else about_sightings, doubt=last.doubt, unsettled=token)
        return msgspec.structs.replace(reply, cancel=token)
    person = find(store, who) if who else None
    if person:
        log_change(store, action, person)
    session.steps.add(_step(changes, person, action))
    session.learner.wake()
    return PageReply(last.text)


def _step(changes: Unsettled, person: Person | None, action: str) -> Step:
    """A photo that came with the change may be the only copy, so undoing must not destroy it."""
    site = web.session().site
    text = changes.outcomes[-1].text
    files = [outcome.file for outcome in changes.outcomes if outcome.file]
    if person and files and not (person.had_key or person.number):
        note = f"{person.name} loses their key. The photo is kept under Removed, where you can reinstate them."
        return Step(text, FactsUndo(site, [replace(person, removed=True)]), note)

    def take_back() -> Step | None:
        again = _adding_again(person, files[0]) if person and files else None
        changes.take_back()
        if person and person_with_id(site.store, person.id):
            log_change(site.store, f"undone: {action}", person)
        return again if files and not files[0].exists() else None

    return Step(text, take_back, "To get the photo back after that, press Undo again." if files else "")


def _adding_again(person: Person, file: Path) -> Step:
    site = web.session().site
    if not file.exists():
        raise Outdated(TOO_LATE)
    photo = file.read_bytes()

    def add() -> None:
        if person_with_id(site.store, person.id) is None:
            raise DoorsightError(TOO_LATE)
        site.add_photo(person.id, photo, file.suffix)
        log_change(site.store, "photo added", person)
        web.session().learner.wake()

    return Step(f"Took back a photo of {person.name}.", add)
