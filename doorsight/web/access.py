"""Suspending someone, and their doors, hours and dates. Each change goes to the doors at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from flask import Blueprint, Response, request

from doorsight.edge.access import Rules
from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.site.access.compare import widens
from doorsight.site.access.dates import read_date
from doorsight.site.access.rules import NOWHERE, Row, describe, describe_in_force, rows_of
from doorsight.site.access.table_rows import EVERYONE
from doorsight.site.clock import site_time
from doorsight.site.members import Member
from doorsight.site.people import Person, default_rules
from doorsight.site.store import Outdated
from doorsight.web import web
from doorsight.web.changing import decide, final, told
from doorsight.web.replies import PageReply
from doorsight.web.undo import Step, default_rules_undo

routes = Blueprint("access", __name__)


@dataclass(frozen=True)
class Limits:
    """The rules of one member, or with no member those for everyone."""

    member: Member | None
    own: Rules
    inherited: Rules  # what holds while there are none of their own

    @classmethod
    def of(cls, member: Member | None) -> "Limits":
        default = default_rules(web.session().site.store)
        if member is None:
            return cls(None, default, ())
        return cls(member, member.person.rules if member.person else (), default)

    @property
    def who(self) -> str:
        return web.handle(self.member) if self.member else EVERYONE

    @property
    def name(self) -> str:
        return self.member.name if self.member else "everyone"

    @property
    def rows(self) -> list[Row]:
        return rows_of(self.own)

    @property
    def inherited_rows(self) -> list[Row]:
        return rows_of(self.inherited)

    @property
    def admits_no_one(self) -> bool:
        return (self.own or self.inherited) == (NOWHERE,)

    @property
    def shared_dates(self) -> Row | None:
        """The first and last day, if all the rules have the same."""
        dates = {Row(first_day=row.first_day, last_day=row.last_day) for row in self.rows}
        return dates.pop() if len(dates) == 1 else None

    @property
    def mark(self) -> str:
        return sha256(ascii([self.own, self.inherited]).encode())[:16]


@routes.get("/everyone")
def everyone() -> Response:
    return web.render_tab("everyone.html", limits=Limits.of(None), timezone=web.session().site.access.timezone)


@web.action(routes)
def suspend() -> PageReply:
    access = web.session().site.access
    return decide([web.who()], lambda people: access.suspend(people[0].id))


@web.action(routes)
def resume() -> PageReply:
    access = web.session().site.access
    return decide([web.who()], lambda people: access.resume(people[0].id))


@web.action(routes)
def ask_rule() -> PageReply:
    """A new rule starts with the limits that hold now, so that setting one of them lifts no other."""
    access = web.session().site.access
    limits, place = _limits_shown()
    exists = place < len(limits.rows)
    if exists:
        row = limits.rows[place]
    elif not limits.rows and len(limits.inherited_rows) == 1:
        row = limits.inherited_rows[0]
    else:
        row = limits.shared_dates or Row()
    values = {"limits": limits, "row": row, "exists": exists, "zone": access.timezone}
    return web.dialog("rule", doors=access.doors(), ticked=access.doors_in(row), **values)


@web.action(routes)
def save_rule() -> PageReply:
    form = request.form
    dates = Row(first_day=form["first_day"], last_day=form["last_day"])
    if _is_past(dates.last_day) and not form.get("sure"):
        line = f"The last day, {web.day(dates.last_day)}, has passed. This rule would let no one in."
        return web.confirmation("Is the year right?", [line], "Save anyway")
    limits, place = _limits_shown()
    if form["where"] == "inherited":
        rows = _within(limits.inherited_rows, dates)
    else:
        rows = limits.rows
        rows[place : place + 1] = [replace(dates, doors=_doors_ticked(), hours=form["hours"])]
    if form.get("dates_for_all"):
        rows = [replace(row, first_day=dates.first_day, last_day=dates.last_day) for row in rows]
    return _set_rows(limits, rows)


@web.action(routes)
def delete_rule() -> PageReply:
    limits, place = _limits_shown()
    shown = tuple(rule for rule in limits.own if rule != NOWHERE)
    rest = shown[:place] + shown[place + 1 :]
    after = rest or limits.inherited
    if widens(limits.own, after) and not request.form.get("sure"):
        lines = [f"Now: {describe(limits.own)}.", f"Without this rule: {describe_in_force(after)}."]
        return web.confirmation(f"This gives {limits.name} more access", lines, "Delete rule")
    return _set_rows(limits, rows_of(rest))


@web.action(routes)
def ask_table() -> PageReply:
    return web.dialog("table", table=web.session().doors.standing().table)


@web.action(routes)
def settle_table() -> PageReply:
    """Only the proposals that were shown, and ticked."""
    access = web.session().site.access
    ticked = request.form.getlist("proposal")
    is_allowed = request.form["choice"] == "allow"
    outcome = access.publish(yes=ticked) if is_allowed else access.publish(no=ticked)
    web.session().doors.note_news()
    return final(f"Taken up from access.csv.\n{outcome.text}") if outcome.text else told("Nothing was changed.")


def guest_rows(last_day: str) -> list[Row]:
    """The hours for everyone, until that day."""
    if _is_past(last_day):
        raise DoorsightError(f"The last day, {web.day(last_day)}, has passed: check its year.")
    limits = Limits.of(None)
    if limits.admits_no_one:
        raise DoorsightError("The rules for everyone let no one in: add this person first, and then set their hours.")
    return _within(limits.rows or [Row()], Row(last_day=last_day))


def _set_rows(limits: Limits, rows: Sequence[Row]) -> PageReply:
    session = web.session()
    access = session.site.access
    text = f"Changed the access of {limits.name}."

    def change(people: list[Person]) -> str:
        access.set_rows(people[0].id, rows)
        return text

    with session.deciding:
        _limits_shown()  # Another admin may have come in between.
        if limits.member:
            return decide([web.reference(limits.member)], change)
        with default_rules_undo(access.store) as take_back:
            access.set_rows(EVERYONE, rows)
    session.steps.add(Step(text, take_back))
    return told(text)


def _limits_shown() -> tuple[Limits, int]:
    """The rules that the form is about, and the place of the one that is meant."""
    limits = Limits.of(None if request.form["who"] == EVERYONE else web.member())
    if request.form["mark"] != limits.mark:
        raise Outdated("These rules were changed elsewhere in the meantime; look again.")
    return limits, request.form.get("row", len(limits.rows), type=int)


def _doors_ticked() -> str:
    if request.form["where"] == "all":
        return ""
    if not request.form.getlist("door"):
        raise DoorsightError("Tick at least one door. To keep someone out of all, suspend them.")
    return "; ".join(request.form.getlist("door"))


def _is_past(day: str) -> bool:
    try:
        return bool(day) and read_date(day) < site_time(web.session().site.store).date()
    except ValueError as error:
        raise DoorsightError(f"Nothing is changed, as {error}.") from error


def _within(rows: Sequence[Row], dates: Row) -> list[Row]:
    """These rows, cut to those dates. Days are written year first, so they compare as text."""
    narrowed = []
    for row in rows:
        first_day = max(row.first_day, dates.first_day)
        last_day = min(filter(None, [row.last_day, dates.last_day]), default="")
        if not last_day or first_day <= last_day:
            narrowed.append(replace(row, first_day=first_day, last_day=last_day))
    if not narrowed:
        raise DoorsightError("The hours for everyone hold on none of those days: check the dates.")
    return narrowed
