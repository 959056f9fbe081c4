"""Events in words. The terminal, the relay's log, History and Home Assistant all take their sentences from here."""

from doorsight.edge.events import Event, Message, Status
from doorsight.edge.text import printable

NEVER_OPENS = {
    "unknown": "the face is unknown",
    "spoof": "the face seemed to be a print or a screen",
    "unverified": "the door did not see them well enough, or long enough, to verify them",
    "denied": "they may not enter",
    "watched": "the live view was watched",
}
UNCHECKED = "the door could not check that the face is live"


def why_shut(event: Event) -> str | None:
    """Why an event can open no lock, however fresh it is. None for a live member, and for an opening by hand."""
    if event.type == "opened":
        return None
    if event.type != "recognized":
        return event.reason or NEVER_OPENS[event.type]
    if not event.person:
        return NEVER_OPENS["unknown"]
    if event.liveness != "live":
        return UNCHECKED
    return None


def what_happened(event: Event, *, opened: bool | None = None, relay_reason: str = "") -> str:
    """What became of an event. `opened` is None unless a relay has said."""
    reason = why_shut(event)
    if event.type == "watched":
        return NEVER_OPENS["watched"]
    if event.type == "denied":
        return f"denied: {reason}"
    if opened and event.type == "opened":
        return "held open by hand" if event.hold_seconds else "opened by hand"
    if opened:
        return "opened"
    if reason:
        return f"stayed shut: {reason}"
    request = "opening by hand" if event.type == "opened" else "recognized"
    if opened is False:
        return f"{request}, but the relay kept it shut: {relay_reason}"
    if event.recording:
        return f"{request} in a recording"
    return request


def describe(message: Message) -> str:
    """One line for a terminal."""
    details = _status_details(message) if isinstance(message, Status) else _event_details(message)
    return printable(f"{message.time}  {message.door}  {message.type:<10}  {details}")


def _status_details(status: Status) -> str:
    parts = [f"camera {status.camera}, {status.fps:.0f} fps, bundle {status.bundle}"]
    if status.liveness_note:
        parts.append(f"liveness unchecked: {status.liveness_note}")
    if status.hint:
        parts.append(f"hint: {status.hint}")
    return "; ".join([*parts, *status.problems])


def _event_details(event: Event) -> str:
    facts = [event.liveness, f"seq {event.seq}"]
    if event.score is not None:
        facts.insert(0, f"score {event.score:.2f}")
    if event.caught_up:
        facts.append("caught up")
    if event.recording:
        facts.append("recording")
    details = f"({', '.join(facts)})"
    if event.person:
        details = f"{event.person} {details}"
    reason = why_shut(event)
    return f"{details}: {reason}" if reason else details
