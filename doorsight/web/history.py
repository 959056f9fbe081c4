"""The History tab, and naming a face that is seen there."""

from dataclasses import dataclass
from pathlib import Path

from flask import Blueprint, Response, request

from doorsight.edge.bus.register import file_stem
from doorsight.edge.errors import DoorsightError
from doorsight.site.bundle import door_policies
from doorsight.site.history.entries import Entry
from doorsight.site.history.pictures import picture_of
from doorsight.site.history.query import history
from doorsight.site.people import Person, everyone, person_with_id
from doorsight.site.store import SIGHTINGS, Outdated, Store
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.spot import content_of
from doorsight.web import web
from doorsight.web.changing import settled
from doorsight.web.replies import PageReply, explanation

ENTRIES_SHOWN = 50
LAST_PAGE = 1000
NO_ONE_SEEN = ("unknown", "unverified")

# A sighting's id begins with its file's content, and then has a hyphen.
NAMED_LATER = """SELECT person FROM photos WHERE content = ?1 AND state = 'accepted' AND file IS NOT NULL
UNION SELECT person FROM answers WHERE verdict = 'yes' AND face > ?1 AND face < ?1 || '.'"""

routes = Blueprint("history", __name__)


@dataclass(frozen=True)
class Visit:
    entry: Entry
    picture: Path | None = None
    named_later: Person | None = None
    no_picture: str = ""  # why not, at a door that collects


@routes.get("/history")
def tab() -> Response:
    site = web.session().site
    people = sorted(everyone(site.store).values(), key=lambda person: person.name.casefold())
    names = {person.id: f"{person.name} (removed)" if person.removed else person.name for person in people}
    number = min(max(request.args.get("page", 1, type=int), 1), LAST_PAGE)
    filters = {name: request.args.get(name) or None for name in ("since", "until", "door")}
    who = request.args.get("who") or None
    try:
        if who and who not in names:
            raise Outdated("That person was merged or erased; choose another.")
        found = list(history(site.store, person=who, last=number * ENTRIES_SHOWN + 1, **filters))
        problem = ""
    except DoorsightError as error:
        found = []
        problem = explanation(error)
    entries = web.page_of(found[::-1], ENTRIES_SHOWN)
    with site.store.reading():
        visits = [_visit(site.store, entry) for entry in entries.items]
    values = {"names": names, "problem": problem, "timezone": site.access.timezone}
    return web.render_tab("history.html", 200, entries=entries, visits=visits, **values)


@web.action(routes)
def ask_visitor() -> PageReply:
    spots = [web.session().pictures.spot(request.form["file"])]
    return web.dialog("name", spots=spots)


@web.action(routes)
def name_visitor() -> PageReply:
    """The picture becomes their photo, with the checks of any other: no training may have seen this visit yet."""
    session = web.session()
    name = request.form["name"]
    return settled("photo added", name, session.site.add_photo(name, session.pictures.spot(request.form["file"]).file))


def _visit(store: Store, entry: Entry) -> Visit:
    event = entry.event
    picture = picture_of(store.folder, event) if event else None
    if event is None or event.person or event.type not in NO_ONE_SEEN:
        return Visit(entry, picture)
    if picture:
        person_id = store.value(NAMED_LATER, content_of(file_digest(picture)))
        return Visit(entry, picture, person_with_id(store, person_id))
    policy = door_policies(store).get(event.door)
    collects = policy.collect if policy else None
    if collects is None:  # The board's own settings decide, so only the pictures that it has sent can tell.
        collects = (store.folder / SIGHTINGS / file_stem(event.door)).is_dir()
    if not collects:
        return Visit(entry)
    if event.liveness != "live":
        return Visit(entry, no_picture="No picture: the door keeps none until it has seen that a face is live.")
    return Visit(entry, no_picture="No picture: the visit is not over yet, or the picture has been deleted.")
