"""A door's report: how it stood when it was last seen, against the bundle as it is now. No door is asked."""

from datetime import datetime, timezone

from doorsight.edge.access import Policy
from doorsight.site.door_list import door_names
from doorsight.site.doors.addresses import NO_ADDRESS
from doorsight.site.doors.memory import LastSeen, read_last_seen, read_policy
from doorsight.site.doors.outgoing import Outgoing
from doorsight.site.doors.reports import DoorReport, consequences, gains
from doorsight.site.history.names import Names
from doorsight.site.store import Store

ERASED = "Someone who was erased"
UNKNOWN = "Someone whom this site does not know"


def known_reports(store: Store) -> list[DoorReport]:
    names = door_names(store)
    with store.reading():
        wanted = Outgoing(store)
        return [door_report(store, name, read_last_seen(store, name), wanted) for name in names]


def door_report(store: Store, door: str, seen: LastSeen, wanted: Outgoing) -> DoorReport:
    is_held = seen.held_until is not None and seen.held_until > datetime.now(timezone.utc)
    report = DoorReport(
        door,
        store.value("SELECT endpoint FROM doors WHERE name = ?", door),
        seen.state,
        seen.problem,
        bundle=seen.bundle,
        revision=seen.revision,
        last_seen=seen.time,
        camera=seen.camera,
        clock_trusted=seen.clock_trusted,
        clock_offset=seen.clock_offset,
        relays=list(seen.relays),
        notes=list(seen.notes),
        lock=seen.lock,
        admits_revoked_key=seen.admits_revoked_key,
        lockdown=seen.lockdown,
        held_until=seen.held_until if is_held else None,
    )
    if not report.endpoint:
        report.state = "no address"
        report.problem = NO_ADDRESS.format(door)

    policy = wanted.manifest.policy
    has_bundle = seen.bundle == wanted.id and seen.is_kept
    if not has_bundle:
        _add_consequences(report, store, seen, policy)
        _add_lockdown(report, store, seen, policy)
    missed_erasures = len(policy.erased) - seen.erasures
    if missed_erasures > 0:
        people = "people" if missed_erasures > 1 else "person"
        report.pending.append(f"{door} still has the data of {missed_erasures} erased {people}")
    elif has_bundle and report.state == "behind":
        report.state = "current"
    return report


def _add_consequences(report: DoorReport, store: Store, seen: LastSeen, wanted: Policy) -> None:
    names = Names(store)

    def name_of(person_id: str) -> str:
        return ERASED if person_id in names.erased else names.today.get(person_id, UNKNOWN)

    running = read_policy(store, seen.bundle)
    if running is None:  # The door has never said what it runs.
        shut_out = store.column("SELECT name FROM people WHERE had_key AND (removed OR suspended OR lapsed)")
        if wanted.erased:
            shut_out.append(ERASED)
        report.admitted = [f"{name} may still enter at {report.name}" for name in sorted(shut_out)]
        report.pending = list(report.admitted)
        return
    offered = read_policy(store, seen.offered)
    possible = [running, offered] if offered else [running]
    report.admitted, waiting = consequences(report.name, possible, wanted, name_of)
    if seen.state == "unconfirmed":
        report.gains = gains(report.name, running, wanted, name_of)
        waiting = []
    report.pending = report.admitted + waiting


def _add_lockdown(report: DoorReport, store: Store, seen: LastSeen, wanted: Policy) -> None:
    door = report.name
    if not wanted.is_locked_down(door):
        if seen.lockdown:
            report.pending.insert(0, f"{door} is still in lockdown")
        return
    offered = read_policy(store, seen.offered)
    may_have_ended = offered is not None and not offered.is_locked_down(door)
    if may_have_ended or not (seen.lockdown and seen.is_kept):
        sentence = f"The lockdown has not reached {door}, so members can still enter there"
        report.admitted.insert(0, sentence)
        report.pending.insert(0, sentence)
