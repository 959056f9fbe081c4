"""The People tab, each person's own page, and renaming, merging, removing and erasing."""

import re
from collections.abc import Callable
from datetime import date

from flask import Blueprint, Response, request, url_for

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import folded, normalized, searchable
from doorsight.site.erasing.preview import Erasure
from doorsight.site.members import Member
from doorsight.site.people import Person
from doorsight.web import web
from doorsight.web.access import Limits
from doorsight.web.changing import decide, final, told
from doorsight.web.queue import ReviewQueue
from doorsight.web.replies import PageReply
from doorsight.web.undo import Step

PEOPLE_SHOWN = 60
SIGHTINGS_SHOWN = 24
PAIRS_SHOWN = 5

SHOWN_AS_TAGS = re.compile(r"`doorsight pick | is left out")

GROUPS: dict[str, Callable[[Member], bool]] = {
    "Needs attention": lambda member: member.needs_attention,
    "Needs a photo": lambda member: member.state == "needs a photo",
    "Suspended": lambda member: bool(member.person and member.person.suspended),
    "Lapsed": lambda member: bool(member.person and member.person.lapsed),
    "Guests": lambda member: bool(last_day(member)),
    "Removed": lambda member: member.state == "removed",
}

routes = Blueprint("people", __name__)


@routes.get("/people")
def tab() -> Response:
    members = web.session().site.people()
    record = web.session().record
    groups = {title: list(filter(belongs, members)) for title, belongs in GROUPS.items()}
    group = request.args.get("group", "")
    words = searchable(request.args.get("search", "")).split()
    # Only the list of those who need attention has the worst first. In the others, a card stays in its place.
    shown = groups.get(group, members)
    if group != "Needs attention":
        shown = sorted(shown, key=lambda member: (member.state == "removed", searchable(member.name)))
    found = [member for member in shown if all(word in searchable(member.name) for word in words)]
    present = {member.name: member for member in members if member.state == "enrolled"}
    pairs = [pair for pair in record.look_alikes if pair.same_face and {pair.first, pair.second} <= present.keys()]
    doubles = [(present[pair.first], present[pair.second]) for pair in pairs]
    return web.render_tab(
        "people.html",
        everyone=len(members),
        groups={title: len(people) for title, people in groups.items() if people or title == group},
        people=web.page_of(found, PEOPLE_SHOWN),
        doubles=doubles[:PAIRS_SHOWN],
        problems=[problem for problem in record.problems if not SHOWN_AS_TAGS.search(problem)],
        warnings=web.session().learner.warnings,
    )


@routes.get("/person")
def person() -> Response:
    session = web.session()
    member = web.member()
    seen = session.site.answers_mark()
    record = session.record
    galleries = ReviewQueue(session.site.store, record).galleries()
    gallery = next((gallery for gallery in galleries if gallery.person.id == member.id), None)
    sightings = gallery.unchecked + gallery.confirmed + gallery.rejected if gallery else []
    return web.render_tab(
        "person.html",
        limits=Limits.of(member),
        member=member,
        record=record,
        seen=seen,
        gallery=gallery,
        sightings=web.page_of(sightings, SIGHTINGS_SHOWN),
    )


@web.action(routes)
def ask_rename() -> PageReply:
    return web.dialog("rename", member=web.member())


@web.action(routes)
def rename() -> PageReply:
    """Someone else's name makes it a merger, which the operator has to see side by side."""
    site = web.session().site
    member = web.member()
    typed = request.form["name"]
    for other in site.people():
        has_name = other.state != "removed" and folded(other.name) == folded(typed)
        if has_name and web.handle(other) != web.handle(member):
            return web.dialog("merge", member=member, other=other)
    if request.form.get("merge"):
        raise DoorsightError("No one else has that name; choose one from the list.")
    go = url_for("people.person", who=member.id or web.name_handle(normalized(typed)))
    return decide([web.reference(member)], lambda people: site.rename(people[0].id, typed), go)


@web.action(routes)
def ask_merge() -> PageReply:
    return web.dialog("merge", member=web.member(), other=web.member("other"))


@web.action(routes)
def merge() -> PageReply:
    site = web.session().site
    old = web.who()
    new = web.member("other")
    go = url_for("people.person", who=web.handle(new))
    text = site.rename(old, new.name, same_person=True).text
    web.session().learner.wake()
    return final(text, go)


@web.action(routes)
def ask_remove() -> PageReply:
    return web.dialog("remove", member=web.member())


@web.action(routes)
def remove() -> PageReply:
    site = web.session().site

    def remove(people: list[Person]) -> str:
        site.remove(people[0].id)
        return f"Removed {people[0].name}."

    return decide([web.who()], remove)


@web.action(routes)
def reinstate() -> PageReply:
    site = web.session().site
    return decide([web.who()], lambda people: site.reinstate(people[0].id))


@web.action(routes)
def ask_erase() -> PageReply:
    session = web.session()
    member = web.member()
    erasure = session.site.erasure(web.reference(member))
    token = session.tokens.add(erasure)
    return web.dialog("erase", member=member, steps=erasure.steps, token=token)


@web.action(routes)
def erase() -> PageReply:
    """Carry out the very list that was shown."""
    session = web.session()
    try:
        text = session.tokens.get(request.form["erasure"], Erasure).carry_out(None)
    finally:
        session.forget()
    session.steps.add(Step("Erased someone.", None))
    return told(text, url_for("people.tab"))


def last_day(member: Member) -> date | None:
    """Of a guest, all of whose rules end."""
    days = [rule.schedule.last_day for rule in member.person.rules] if member.person else []
    return max(filter(None, days)) if days and all(days) else None
