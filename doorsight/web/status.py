"""How far the site's changes have got, for the line and the banners at the top of every tab."""

from dataclasses import dataclass

from doorsight.edge.system.files import stamp_of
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
        return "bad", f"Not in force at {standing.in_words([door.name for door in standing.stuck])}"
    if stage:
        return "busy", f"Learning faces ({stage[0].lower()}{stage[1:]})…"
    if session.learner.problem or standing.table.holds_back:
        return "bad", "Some changes are not in force"
    if not doors:
        return "warn", "Saved. There is no door yet"
    if not standing.has_addresses:
        return "warn", f"Saved. A door needs a copy of {bundle}, or an address"
    if standing.unfinished and not session.doors.is_automatic:
        return "warn", f"Saved. Sync now, under Doors, sends {bundle}"
    if standing.unfinished:
        return "busy", f"Sending to {standing.in_words([door.name for door in standing.unfinished])}…"
    everywhere = standing.in_words([door.name for door in doors])
    if standing.locked_down:
        return "bad", f"Lockdown at {standing.in_words(standing.locked_down)}"
    troubled = [door.name for door in doors if door.caveat]
    if troubled:
        return "warn", f"In force, but look at {standing.in_words(troubled)}"
    tone = "warn" if standing.table.proposals else "good"
    return tone, f"In force at {everywhere}"
