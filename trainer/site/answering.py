"""Answers about sightings. Each function expects the site's lock to be held."""

from collections.abc import Callable, Sequence

from doorsight.edge.errors import DoorsightError
from doorsight.trainer.data.answers import Answer, fingerprint, read_answers, write_answers
from doorsight.trainer.report.wording import count
from doorsight.trainer.site.folder import ChangeResult, SiteFolder


class Outdated(DoorsightError):
    """The change was asked for in view of something that has changed since."""


def answers_mark(site: SiteFolder) -> str:
    answers = read_answers(site.people)
    return f"{len(answers)}-{fingerprint(answers)}"


def answer(
    site: SiteFolder, person: str | None, yes: Sequence[str], no: Sequence[str], ignore: Sequence[str], seen: str | None
) -> ChangeResult:
    if (person or yes) and all(person != other.name for other in site.record.people):
        raise Outdated("That person is no longer enrolled; reload the page.")
    given = checked_answer(site, person, yes, no, ignore, seen)
    if yes:
        text = f"Confirmed {counted(site, yes)} of {person}."
    else:
        text = f"Noted: not {person}." if person and no else f"Dismissed {counted(site, [*no, *ignore])}."
    return ChangeResult(text, site.undoing(keep(site, given)))


def checked_answer(
    site: SiteFolder, person: str | None, yes: Sequence[str], no: Sequence[str], ignore: Sequence[str], seen: str | None
) -> Answer:
    """An answer about whole approaches, if it overrules none that was given after the mark `seen`."""
    record, sightings = site.record, {*yes, *no, *ignore}
    if not sightings or not record.sightings.keys() >= sightings:
        raise Outdated("Those sightings are no longer in the record of training; reload the page.")
    given = Answer(person, record.whole_tracks(yes), record.whole_tracks(no), ignore=record.whole_tracks(ignore))
    if seen is not None:
        answers, (number, _, digest) = read_answers(site.people), seen.partition("-")
        known = int(number) if number.isdecimal() and len(number) < 10 else 0
        unseen = answers[known:] if fingerprint(answers[:known]) == digest else answers
        if any(other != given and not other.faces.isdisjoint(given.faces) for other in unseen):
            raise Outdated("That was answered elsewhere in the meantime; look again before you change it.")
    return given


def keep(site: SiteFolder, *given: Answer) -> Callable[[], None]:
    """Store answers, and return what takes back these and no others."""
    write_answers(site.people, [*read_answers(site.people), *given])

    def take_back() -> None:
        latest_first = read_answers(site.people)[::-1]
        for each in given:
            if each in latest_first:
                latest_first.remove(each)
        write_answers(site.people, latest_first[::-1])

    return take_back


def counted(site: SiteFolder, sightings: Sequence[str]) -> str:
    return count(len(site.record.one_per_track(sightings)), "sighting")
