"""`evaluate`: how a bundle does on photos whose names are known."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress, work_through
from doorsight.edge.text import printable
from doorsight.edge.tools.identify import Face, Recognizer
from doorsight.site.findings import read_findings
from doorsight.site.listing import list_people
from doorsight.site.opening import open_site
from doorsight.site.report.summary import section
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.spot import content_of

MOST_WORST = 10
Z = 1.959964  # for 95%


class Rate(msgspec.Struct, frozen=True):
    count: int
    total: int
    rate: float
    low: float  # of the 95% confidence interval
    high: float

    def __str__(self) -> str:
        return f"{self.rate:7.2%}  ({self.count} of {self.total}; 95% interval {self.low:.2%} to {self.high:.2%})"


def rate_of(outcomes: Sequence[Sequence[bool]]) -> Rate:
    """The share of true outcomes, given as one list for each person.

    One person's photos tend to fare alike, so they count for fewer trials than there are: Wilson's interval is taken
    at the number of independent trials that would give the variance seen between people.
    """
    counts, totals = np.array([(sum(photos), len(photos)) for photos in outcomes if photos]).T
    count = int(counts.sum())
    total = int(totals.sum())
    people = len(totals)
    rate = count / total
    trials = float(total)
    scatter = float(((counts - rate * totals) ** 2).sum())
    if people > 1 and scatter:
        variance = people / (people - 1) * scatter / total**2
        trials = min(trials, rate * (1 - rate) / variance)
    center = (rate + Z**2 / (2 * trials)) / (1 + Z**2 / trials)
    reach = Z * math.sqrt(rate * (1 - rate) / trials + (Z / (2 * trials)) ** 2) / (1 + Z**2 / trials)
    return Rate(count, total, rate, center - reach if count else 0.0, center + reach if count < total else 1.0)


class Fared(msgspec.Struct, frozen=True):
    person: str
    photos: int
    misses: int
    taken_for: list[str]  # the wrong names that they were given


class Evaluation(msgspec.Struct, frozen=True):
    """Each photo is one trial, judged by its most prominent face."""

    bundle: str
    fpir: float  # what the bundle was trained for
    rank1: Rate  # the closest person is the right one, whatever the threshold
    misses: Rate  # not given their own name, for any reason
    wrong_names: Rate  # given someone else's
    strangers_admitted: Rate | None
    worst: list[Fared]
    not_enrolled: list[str]  # visitors whom the bundle lacks; all their photos are misses
    no_face: list[str]  # a visitor's counts as a miss, and a stranger's is not counted
    unreadable: list[str]  # a sentence for each such file, which is not counted
    trained_on: list[str]  # visitors' photos that training has seen; they are counted, and flatter the bundle

    def __str__(self) -> str:
        admitted = f"{self.strangers_admitted}; trained for {self.fpir:.2%}"
        lines = [
            f"Rank-1              {self.rank1}",
            f"Misses              {self.misses}",
            f"Wrong names         {self.wrong_names}",
            f"Strangers admitted  {admitted if self.strangers_admitted else 'not measured; add --strangers DIR'}",
        ]
        if self.trained_on:
            lines.insert(
                0,
                f"Training has seen {len(self.trained_on)} of these {self.misses.total} photos, so the door will miss "
                "more than this shows. Evaluate on other photos, taken on another day.",
            )
        worst = [
            f"{fared.person}: missed in {fared.misses} of {fared.photos}"
            + "".join(f", taken for {name}" for name in fared.taken_for)
            for fared in self.worst
        ]
        lines += section("Who fares worst:", worst)
        lines += section(
            "Not in the bundle, so counted as missed (if they are strangers, move them there):", self.not_enrolled
        )
        lines += section("No face found (a miss for a visitor, and not counted for a stranger):", self.no_face)
        lines += section("Not counted:", self.unreadable)
        return "\n".join(map(printable, lines))


class _Trial(NamedTuple):
    file: Path
    face: Face | None
    error: str | None = None

    @property
    def named(self) -> str | None:
        return self.face.person if self.face else None


def evaluate(
    bundle: Path | str,
    visitors: Path | str,
    *,
    strangers: Path | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """`visitors` and `strangers` are laid out like the folder of people."""
    recognizer = Recognizer(bundle, threads)
    known = _files_in(Path(visitors))
    unknown = {} if strangers is None else _files_in(Path(strangers))
    enrolled = set(recognizer.people)
    if enrolled.isdisjoint(known):
        raise DoorsightError(f"No one in {visitors} is in {bundle}; name its folders as the people were enrolled.")
    known_trials = _try_all(recognizer, known, "Visitors", progress)
    unknown_trials = _try_all(recognizer, unknown, "Strangers", progress)
    trials = [trial for group in (known_trials, unknown_trials) for photos in group.values() for trial in photos]

    visits = {name: [trial for trial in photos if not trial.error] for name, photos in known_trials.items()}
    admitted = [[trial.named is not None for trial in photos if trial.face] for photos in unknown_trials.values()]
    if not any(visits.values()):
        raise DoorsightError(f"No file in {visitors} can be read: {trials[0].error}")
    if unknown and not any(admitted):
        raise DoorsightError(f"Nothing in {strangers} shows a face; check the path, or leave out --strangers.")

    def share(holds: Callable[[str, _Trial], bool]) -> Rate:
        return rate_of([[holds(name, trial) for trial in photos] for name, photos in visits.items()])

    counted = [trial.file for photos in visits.values() for trial in photos]
    return Evaluation(
        bundle=recognizer.bundle.id,
        fpir=recognizer.bundle.classifier.fpir,
        rank1=share(lambda name, trial: trial.face is not None and trial.face.closest == name),
        misses=share(lambda name, trial: trial.named != name),
        wrong_names=share(lambda name, trial: trial.named not in (None, name)),
        strangers_admitted=rate_of(admitted) if unknown else None,
        worst=_worst(visits),
        not_enrolled=[printable(name) for name in known if name not in enrolled],
        no_face=[printable(str(trial.file)) for trial in trials if not trial.face and not trial.error],
        unreadable=[printable(trial.error) for trial in trials if trial.error],
        trained_on=[printable(str(file)) for file in _trained_on(Path(bundle), counted)],
    )


def _trained_on(bundle: Path, files: list[Path]) -> list[Path]:
    """Those that the bundle has learned from, by their content."""
    try:
        findings = read_findings(open_site(bundle))
    except DoorsightError:  # A bundle may be evaluated on its own.
        return []
    contents = {photo.content for person in findings.people for photo in person.photos}
    contents.update(content_of(sighting) for person in findings.people for sighting in person.learned)
    return [file for file in files if content_of(file_digest(file)) in contents]


def _files_in(folder: Path) -> dict[str, list[Path]]:
    people = {name: files for name, files in list_people(folder).people.items() if files}
    if not people:
        raise DoorsightError(f"{folder} holds no photo; lay it out as Name.jpg or Name/any.jpg.")
    return people


def _try_all(
    recognizer: Recognizer, people: dict[str, list[Path]], stage: str, progress: Progress | None
) -> dict[str, list[_Trial]]:
    def attempt(file: Path) -> _Trial:
        try:
            return _Trial(file, recognizer.identify_subject(file))
        except DoorsightError as error:
            return _Trial(file, None, str(error))

    files = [file for own_files in people.values() for file in own_files]
    trials = {trial.file: trial for trial in work_through(attempt, files, recognizer.threads, stage, progress)}
    return {name: [trials[file] for file in own_files] for name, own_files in people.items()}


def _worst(visits: dict[str, list[_Trial]]) -> list[Fared]:
    everyone = [
        Fared(
            printable(name),
            len(photos),
            sum(trial.named != name for trial in photos),
            sorted({trial.named for trial in photos if trial.named and trial.named != name}),
        )
        for name, photos in visits.items()
    ]
    missed = [fared for fared in everyone if fared.misses]
    missed.sort(key=lambda fared: (not fared.taken_for, -fared.misses / fared.photos, -fared.misses))
    return missed[:MOST_WORST]
