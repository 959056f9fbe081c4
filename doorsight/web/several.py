"""Acting on the people who are ticked in the list."""

from flask import Blueprint, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.access.facts import set_suspended
from doorsight.site.bundle import issue
from doorsight.site.doors.reports import listed
from doorsight.site.people import Person
from doorsight.web import web
from doorsight.web.changing import decide
from doorsight.web.replies import PageReply

routes = Blueprint("several", __name__)


@web.action(routes)
def suspend_several() -> PageReply:
    def suspend(people: list[Person]) -> str:
        store = web.session().site.store
        with store.writing():  # One bundle then has them all.
            for person in people:
                if not person.suspended:
                    set_suspended(store, person, True)
        issue(store)
        return f"Suspended {_names(people)}."

    return _question("Suspend") or decide(_ticked(), suspend)


@web.action(routes)
def resume_several() -> PageReply:
    def resume(people: list[Person]) -> str:
        access = web.session().site.access
        for person in people:
            access.resume(person.id)
        objections = [(person.name, access.objection(person)) for person in people]
        notes = [f"{name} can't enter now: {objection}." for name, objection in objections if objection]
        return "\n".join([f"No longer suspended: {_names(people)}.", *notes])

    return _question("Resume") or decide(_ticked(), resume)


@web.action(routes)
def remove_several() -> PageReply:
    def remove(people: list[Person]) -> str:
        for person in people:
            web.session().site.remove(person.id)
        return f"Removed {_names(people)}."

    return _question("Remove") or decide(_ticked(), remove)


def _question(verb: str) -> PageReply | None:
    if request.form.get("sure"):
        return None
    names = [member.name for member in web.members(request.form.getlist("ticked"))]
    if not names:
        raise DoorsightError("Tick at least one person.")
    return web.confirmation(f"{verb} {names[0] if len(names) == 1 else f'these {len(names)}'}?", names, verb)


def _ticked() -> list[str]:
    return list(map(web.reference, web.members(request.form.getlist("ticked"))))


def _names(people: list[Person]) -> str:
    return listed([person.name for person in people])
