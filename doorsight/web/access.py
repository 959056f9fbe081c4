"""Suspending someone, and their doors, hours and dates. Each change goes to the doors at once."""

from flask import Blueprint, Response, request

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.site.access.reader import EVERYONE
from doorsight.site.access.site import AccessOutcome, Row
from doorsight.web import web
from doorsight.web.doors import delivered
from doorsight.web.jobs import PageReply, explanation
from doorsight.web.session import PATIENCE
from doorsight.site.answering import Outdated
from doorsight.trainer.state.lock import out_of_turn

routes = Blueprint("access", __name__)


class Rules:
    """The site's access, for a template. A mistake in access.csv leaves the way to a suspension open."""

    def __init__(self) -> None:
        access = web.session().access
        self.suspended, self.problem = access.suspended(), ""
        self.rows: dict[str, list[Row]] = {}
        try:
            self.rows = access.rows()
        except (DoorsightError, OSError) as error:
            self.problem = explanation(error)

    def last_day(self, name: str) -> str:
        """Of a guest, and empty for anyone else."""
        days = [row.last_day for row in self.rows.get(name, ())]
        return max(days) if days and all(days) else ""

    def mark(self, name: str) -> str:
        return _mark(self.rows.get(name, []))


@routes.get("/everyone")
def everyone() -> Response:
    return web.render_tab("everyone.html", rules=Rules(), timezone=web.session().access.timezone)


@web.action(routes)
def suspend() -> PageReply:
    return _told(web.session().access.suspend(_name()))


@web.action(routes)
def resume() -> PageReply:
    return _told(web.session().access.resume(_name()))


@web.action(routes)
def ask_rule() -> PageReply:
    """Someone's first rule starts as everyone's, so that giving them dates does not lift their hours."""
    access, name = web.session().access, _name()
    rows, place = _rows_shown(name)
    start = rows[place : place + 1] or ([] if rows else access.rows().get(EVERYONE, [])) or [Row()]
    values = {"name": name, "row": start[0], "exists": place < len(rows), "is_only": len(rows) == 1}
    ticked = access.doors_in(start[0])
    return PageReply(
        dialog=web.render_dialog("rule", doors=access.doors(), ticked=ticked, zone=access.timezone, **values)
    )


@web.action(routes)
def save_rule() -> PageReply:
    form, doors = request.form, ""
    if form["where"] != "all" and not (doors := "; ".join(form.getlist("door"))):
        raise DoorsightError("Tick at least one door. To keep someone out of all, suspend them.")
    return _put([Row(doors, form["hours"], form["first_day"], form["last_day"])])


@web.action(routes)
def delete_rule() -> PageReply:
    return _put([])


def _put(instead: list[Row]) -> PageReply:
    session, name = web.session(), _name()
    with out_of_turn(session.site.folder, PATIENCE):
        rows, place = _rows_shown(name)
        outcome = session.access.set_rows(name, [*rows[:place], *instead, *rows[place + 1 :]])
    return _told(outcome)


def _rows_shown(name: str) -> tuple[list[Row], int]:
    """A person's rows, and the place of the one that is meant."""
    rows = web.session().access.rows().get(name, [])
    if request.form["mark"] != _mark(rows):
        raise Outdated("These rules were changed elsewhere in the meantime; look again.")
    return rows, request.form.get("row", len(rows), type=int)


def _name() -> str:
    return EVERYONE if request.form["who"] == EVERYONE else web.member().name


def _mark(rows: list[Row]) -> str:
    return sha256(ascii(rows).encode())[:16]


def _told(outcome: AccessOutcome) -> PageReply:
    text, *notes = outcome.text.splitlines() or ["Saved."]
    return web.session().jobs.show(delivered(text, warnings=notes))
