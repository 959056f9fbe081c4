"""The People tab, each person's own page, and renaming, merging, removing and erasing."""

from collections.abc import Callable
from datetime import date

from flask import Blueprint, Response, request, url_for

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import folded, normalized, searchable
from doorsight.site.members import Member
from doorsight.site.undo import ChangeResult
from doorsight.web import web
from doorsight.web.access import Limits
from doorsight.web.doors import delivered
from doorsight.web.jobs import PageReply
from doorsight.web.queue import ReviewQueue

PEOPLE_SHOWN, SIGHTINGS_SHOWN, PAIRS_SHOWN = 60, 24, 5

GROUPS: dict[str, Callable[[Member], bool]] = {
    "Needs attention": lambda member: member.needs_attention,
    "Waits for Retrain": lambda member: any(photo.state == "waiting" for photo in member.photos),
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
    groups = {title: [each for each in members if belongs(each)] for title, belongs in GROUPS.items()}
    group, words = request.args.get("group", ""), searchable(request.args.get("search", "")).split()
    found = [each for each in groups.get(group, members) if not words or _has_all(searchable(each.name), words)]
    present = {member.name: member for member in members if member.state == "enrolled"}
    pairs = [pair for pair in record.look_alikes if pair.same_face and {pair.first, pair.second} <= present.keys()]
    doubles = [(present[pair.first], present[pair.second]) for pair in pairs]
    return web.render_tab(
        "people.html",
        everyone=len(members),
        groups={title: len(each) for title, each in groups.items() if each or title == group},
        people=web.page_of(found, PEOPLE_SHOWN),
        doubles=doubles[:PAIRS_SHOWN],
        problems=record.problems,
    )


@routes.get("/person")
def person() -> Response:
    session, member = web.session(), web.member()
    seen, record = session.site.answers_mark(), session.record
    galleries = ReviewQueue.of(session.site.store, record).galleries()
    gallery = next((each for each in galleries if each.person.id == member.id), None)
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
    return PageReply(dialog=web.render_dialog("rename", member=web.member(), members=web.session().site.people()))


@web.action(routes)
def rename() -> PageReply:
    """Someone else's name makes it a merger, which the operator has to see side by side."""
    site, member, typed = web.session().site, web.member(), request.form["name"]
    others = (each for each in site.people() if web.handle(each) != web.handle(member) and each.state != "removed")
    if other := next((each for each in others if folded(each.name) == folded(typed)), None):
        return PageReply(dialog=web.render_dialog("merge", member=member, other=other))
    if request.form.get("merge"):
        raise DoorsightError("No one else has that name; choose one from the list.")
    go = url_for("people.person", who=member.id or web.name_handle(normalized(typed)))
    return _change("Renaming", lambda progress: site.rename(web.reference(member), typed, progress=progress), go)


@web.action(routes)
def ask_merge() -> PageReply:
    return PageReply(dialog=web.render_dialog("merge", member=web.member(), other=web.member("other")))


@web.action(routes)
def merge() -> PageReply:
    site = web.session().site
    old = web.reference(web.member())
    new = web.member("other")
    go = url_for("people.person", who=web.handle(new))
    return _change("Merging", lambda progress: site.rename(old, new.name, same_person=True, progress=progress), go)


@web.action(routes)
def ask_remove() -> PageReply:
    return PageReply(dialog=web.render_dialog("remove", member=web.member()))


@web.action(routes)
def remove() -> PageReply:
    site, who = web.session().site, web.reference(web.member())
    return _change("Removing", lambda progress: site.remove(who, progress))


@web.action(routes)
def reinstate() -> PageReply:
    site, who = web.session().site, web.reference(web.member())
    return _change("Reinstating", lambda progress: site.reinstate(who, progress))


@web.action(routes)
def ask_erase() -> PageReply:
    session, member = web.session(), web.member()

    def work(progress: Progress) -> PageReply:
        erasure = session.site.erasure(web.reference(member), progress=progress)
        token = session.erasures.add(erasure)
        return PageReply(dialog=web.render_dialog("erase", member=member, steps=erasure.steps, token=token))

    return web.start_job("Looking for what would be erased", work)


@web.action(routes)
def erase() -> PageReply:
    """Carry out the very list that was shown."""
    session = web.session()
    erasure = session.erasures.get(request.form["erasure"])

    def work(progress: Progress) -> ChangeResult:
        try:
            return ChangeResult(erasure.carry_out(progress))
        finally:
            session.forget()

    return _change("Erasing", work, url_for("people.tab"))


def last_day(member: Member) -> date | None:
    """Of a guest, all of whose rules end."""
    days = [rule.schedule.last_day for rule in member.person.rules] if member.person else []
    return max(filter(None, days)) if days and all(days) else None


def _change(title: str, change: Callable[[Progress], ChangeResult], go: str | None = None) -> PageReply:
    """A change that writes a bundle. What it has to say stays on the page."""

    def work(progress: Progress) -> PageReply:
        text, *lines = change(progress).text.splitlines()
        return delivered(text, warnings=lines, go=go)

    return web.start_job(title, work)


def _has_all(name: str, words: list[str]) -> bool:
    return all(word in name for word in words)
