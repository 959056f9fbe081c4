"""The History tab, and naming a face that is seen there."""

from flask import Blueprint, Response, request

from doorsight.edge.errors import DoorsightError
from doorsight.site.history.pictures import picture_of
from doorsight.site.history.query import history
from doorsight.site.people import everyone
from doorsight.site.store import Outdated
from doorsight.web import web
from doorsight.web.jobs import PageReply, explanation
from doorsight.web.photos import settled

ENTRIES_SHOWN, LAST_PAGE = 50, 1000

routes = Blueprint("history", __name__)


@routes.get("/history")
def tab() -> Response:
    session, asked = web.session(), request.args
    people = sorted(everyone(session.site.store).values(), key=lambda person: person.name.casefold())
    names = {person.id: f"{person.name} (removed)" if person.removed else person.name for person in people}
    number = min(max(asked.get("page", 1, type=int), 1), LAST_PAGE)
    filters = {name: asked.get(name) or None for name in ("since", "until", "door")}
    try:
        who = asked.get("who") or None
        if who and who not in names:
            raise Outdated("That person was merged or erased; choose another.")
        found = list(history(session.site.store, person=who, last=number * ENTRIES_SHOWN + 1, **filters))
        problem = ""
    except DoorsightError as error:
        found, problem = [], explanation(error)
    entries = web.page_of(found[::-1], ENTRIES_SHOWN)
    pictures = [entry.event and picture_of(session.site.folder, entry.event) for entry in entries.items]
    return web.render_tab(
        "history.html",
        entries=entries,
        pictures=pictures,
        names=names,
        problem=problem,
        timezone=session.site.access.timezone,
    )


@web.action(routes)
def ask_visitor() -> PageReply:
    session = web.session()
    spots = [session.pictures.spot(request.form["file"])]
    return PageReply(dialog=web.render_dialog("name", spots=spots, members=session.site.people()))


@web.action(routes)
def name_visitor() -> PageReply:
    """The picture becomes their photo, with the checks of any other: no training may have seen this visit yet."""
    session = web.session()
    return settled(session.site.add_photo(request.form["name"], session.pictures.spot(request.form["file"]).file))
