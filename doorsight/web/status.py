"""How far the site's changes have got, for the line and the banners at the top of every tab."""

from dataclasses import dataclass

from doorsight.edge.system.files import stamp_of
from doorsight.site.doors.reports import listed
from doorsight.site.report.wording import count
from doorsight.web.door_watch import Standing
from doorsight.web.session import Session
from doorsight.web.undo import Step


@dataclass(frozen=True)
class Status:
    standing: Standing
    tone: str  # "good", "busy", "warn" or "bad"
    line: str
    learning_problem: str | None
    last_step: Step | None
    record_mark: str  # differs whenever the people may have changed


def status_of(session: Session) -> Status:
    store = session.site.store
    stage = session.learner.stage  # This is read first, lest "done" come with the doors as they stood before.
    standing = session.doors.standing()
    query = "SELECT max(rowid), (SELECT count(*) FROM answers) FROM changes"
    record_mark = hash((*store.rows(query)[0], stamp_of(store.bundle), stage is None))
    tone, line = _summary(session, standing, stage)
    return Status(standing, tone, line, session.learner.problem, session.steps.last(), str(record_mark))


def _summary(session: Session, standing: Standing, stage: str | None) -> tuple[str, str]:
    doors = standing.reports
    bundle = session.site.bundle.name
    if standing.problem:
        return "bad", "Not in force at the doors"
    if standing.stuck:
        return "bad", f"Not in force at {_named([door.name for door in standing.stuck], len(doors))}"
    if stage:
        return "busy", f"Learning faces ({stage[0].lower()}{stage[1:]})…"
    if session.learner.problem or standing.table.holds_back:
        return "bad", "Some changes are not in force"
    if not doors:
        return "warn", "Saved. There is no door yet"
    if not any(door.endpoint for door in doors):
        return "warn", f"Saved. A door needs a copy of {bundle}, or an address"
    if standing.unfinished and not session.doors.is_automatic:
        return "warn", f"Saved. Sync now, under Doors, sends {bundle}"
    if standing.unfinished:
        return "busy", f"Sending to {_named([door.name for door in standing.unfinished], len(doors))}…"
    everywhere = _named([door.name for door in doors], len(doors))
    if standing.locked_down:
        return "bad", f"Lockdown at {_named(standing.locked_down, len(doors))}"
    if troubled := [door.name for door in doors if door.caveat]:
        return "warn", f"In force, but look at {_named(troubled, len(doors))}"
    return "warn" if standing.table.proposals else "good", f"In force at {everywhere}"


def _named(names: list[str], total: int) -> str:
    if len(names) <= 2:
        return listed(names)
    return f"all {total} doors" if len(names) == total else count(len(names), "door")
