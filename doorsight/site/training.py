"""`train`: from folders of photos to a bundle."""

import os
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.access import Policy
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.system.files import AnyPath, optional_path
from doorsight.edge.system.parallel import Progress
from doorsight.edge.vision.models import missing_liveness
from doorsight.site.access.sheet import AccessError
from doorsight.site.access.table import Approval, TableOutcome, is_table_missing, missing_table, take_up_table
from doorsight.site.bundle import bundle_names, current_policy, issue, take_over_policy
from doorsight.site.changes import log_change
from doorsight.site.door_list import doors_for_rules
from doorsight.site.faces.answers_file import read_answers, take_up_answers
from doorsight.site.faces.doubts import doubt_about
from doorsight.site.faces.gate import run_gate
from doorsight.site.faces.intake import Intake, read_folder, take_in
from doorsight.site.faces.reading import FaceReading, models_for, reading_faces
from doorsight.site.faces.sightings import read_sightings
from doorsight.site.faces.stored import read_photos
from doorsight.site.faces.verdicts import keep_features
from doorsight.site.findings import Findings, KeyChanges, Training, read_findings
from doorsight.site.inputs import inputs_mark, photo_stamps
from doorsight.site.learning import Lesson, keep_lesson, learn_gallery
from doorsight.site.listing import people_in
from doorsight.site.lock import PATIENCE, taking
from doorsight.site.opening import record_for, start_record
from doorsight.site.people import drop_empty_people, everyone
from doorsight.site.recipe import (
    BUILT_IN_FEATURES,
    Recipe,
    check,
    check_bundle_path,
    lost_signature,
    read_recipe,
    settle,
    write_recipe,
)
from doorsight.site.store import BUNDLE, LOCK_FILE, Store
from doorsight.trainer.calibration.threshold import check_fpir
from doorsight.trainer.types import KernelName, as_kernel

WITH_PHOTOS = "SELECT person FROM photos WHERE state = 'accepted' AND file IS NOT NULL"


@dataclass(frozen=True)
class _Job:
    recipe: Recipe
    threads: int | None = None
    progress: Progress | None = None
    remembered: list[str] = field(default_factory=list)
    revision: int = 0
    closed_set: bool = False  # It vouches for today's sightings, not for those that a later training will find.
    drops_access: bool = False
    yes: Approval = False


def train(
    people: AnyPath | None = None,
    output: AnyPath = BUNDLE,
    *,
    sightings: AnyPath | Sequence[AnyPath] | None = None,
    closed_set: bool = False,
    generic: AnyPath | None = None,
    strangers: AnyPath | None = None,
    fpir: float | None = None,
    features: AnyPath | None = None,
    cropped: bool | None = None,
    liveness: bool | None = None,
    kernel: Kernel | KernelName | None = None,
    models: AnyPath | None = None,
    report: AnyPath | None = None,
    sign: AnyPath | None = None,
    unset: str | Collection[str] = (),
    revision: int | None = None,
    yes: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Training:
    """Learn the people in a folder and write a bundle. The arguments are the flags of `doorsight train`.

    One that is not given stays as it was when `output` was last trained, unless `unset` names it.
    A file that can't be used is skipped and listed in the result. If training fails, `output` stays as it was.
    """
    sources = [sightings] if isinstance(sightings, str | os.PathLike) else sightings
    dropped = {unset} if isinstance(unset, str) else set(unset)
    if sources is not None and not sources:
        dropped.add("sightings")
    if not models and "models" not in dropped:
        models = os.environ.get("DOORSIGHT_MODELS")
    arguments = {
        "people": optional_path(people),
        "sightings": [Path(source) for source in sources or ()] or None,
        "generic": optional_path(generic),
        "strangers": optional_path(strangers),
        "fpir": fpir,
        "features": features if features is None or features in BUILT_IN_FEATURES else str(Path(features).absolute()),
        "cropped": cropped,
        "liveness": liveness,
        "kernel": None if kernel is None else as_kernel(kernel),
        "models": optional_path(models or None),
        "report": optional_path(report),
        "sign": optional_path(sign),
    }
    given = {name: value for name, value in arguments.items() if value is not None}
    check_bundle_path(Path(output))
    bundle = Path(os.path.abspath(output))  # noqa: PTH100 (it follows no link)
    with taking(bundle.parent / LOCK_FILE, PATIENCE):
        store = record_for(bundle, optional_path(people))
        last = read_recipe(store, bundle.name) if store else None
        recipe, remembered = settle(Path(output).parent, last, given, dropped - {"access"})
        job = _Job(recipe, threads, progress, remembered, revision or 0, closed_set, "access" in dropped, yes)
        return _train(store, Path(output), job)


def retrain(store: Store, progress: Progress | None = None) -> Training:
    """As `train` with no flags: those of the last time hold, and sightings or keys that have come since are taken."""
    with store.locked():
        recipe, remembered = settle(store.folder, read_recipe(store, store.bundle.name), {}, ())
        return _train(store, store.bundle, _Job(recipe, progress=progress, remembered=remembered))


def _train(store: Store | None, output: Path, job: _Job) -> Training:
    recipe = replace(job.recipe, people=Path(os.path.abspath(job.recipe.people)))  # noqa: PTH100
    check_fpir(recipe.fpir)
    check(recipe, output)
    # The last member may have left. But a folder that is new and empty is a mistake.
    if store is None or not bundle_names(store) or recipe.people != store.people_folder:
        people_in(job.recipe.people)
    read_answers(recipe.people)  # A mistake in it shows before the long part.
    warnings = lost_signature(recipe, output)
    models = models_for(recipe)
    store = store or _start_site(output, recipe)
    before = current_policy(store)
    # These are taken before the photos are read, so that one which changes meanwhile calls for another training.
    stamps = photo_stamps(recipe.people)

    with reading_faces(store, recipe=recipe, models=models, threads=job.threads, progress=job.progress) as reading:
        intake, table = _take_up_files(reading, job)
        left_out, problems = _who_waits(reading, intake, output)
        if not store.column(WITH_PHOTOS) and not bundle_names(store):
            raise DoorsightError(_why_no_one(problems))
        findings = _take_up_sightings(reading, problems)
        warnings += take_up_answers(reading, findings)
        findings = replace(findings, inputs=inputs_mark(store, stamps))
        lesson = learn_gallery(reading, findings, only=None, closed_set=job.closed_set)
        with store.writing():
            changes = _keep(reading, lesson, before, intake)
    issue(store, least_revision=job.revision)

    record = read_findings(store)
    if recipe.report:
        from doorsight.site.report.html import write_report

        write_report(recipe.report.resolve(), record)
    warnings += table.warnings + lesson.warnings + _cautions(reading, findings)
    threshold = lesson.learned.classifier.threshold
    return Training(
        output, threshold, left_out, record, changes, warnings, job.remembered, table.changes, table.proposals
    )


def _start_site(output: Path, recipe: Recipe) -> Store:
    def fill(draft: Store) -> None:
        draft.set_setting("people", draft.stored(recipe.people))
        take_over_policy(draft)

    bundle = Path(os.path.abspath(output))  # noqa: PTH100
    return Store(bundle, start_record(bundle, fill))


def _take_up_files(reading: FaceReading, job: _Job) -> tuple[Intake, TableOutcome]:
    """The photos and the table are taken together, so that no newcomer is taken without their limits."""
    store = reading.store
    folder = read_folder(reading)
    with store.writing():
        if read_recipe(store, reading.bundle) is None:  # `pick` needs one, also if this training fails.
            write_recipe(store, reading.bundle, reading.recipe)
        store.set_setting("people", store.stored(reading.recipe.people))
        intake = take_in(reading, folder)
        intake.problems += run_gate(reading)
        table = take_up_table(store, yes=job.yes, drop=job.drops_access)
        newcomer = store.value(f"SELECT name FROM people WHERE NOT (had_key OR removed) AND id IN ({WITH_PHOTOS})")
        if newcomer and not job.drops_access and is_table_missing(store):
            raise AccessError(missing_table(store, f"and may have had limits for {newcomer}"))
    return intake, table


def _who_waits(reading: FaceReading, intake: Intake, output: Path) -> tuple[list[str], list[str]]:
    """The names of those who get no key, and a sentence for each of them and for each skipped or doubtful file."""
    store = reading.store
    with store.reading():
        people = everyone(store)
        photos = read_photos(store, reading.space)
        with_photos = set(store.column(WITH_PHOTOS))
    is_usual = output.absolute() == Path(BUNDLE).absolute()
    flags = "" if is_usual else f"--bundle {shlex.quote(str(output))} "
    left_out = []
    problems = list(intake.problems)
    for person_id in dict.fromkeys(intake.listed):
        doubts = list(filter(None, (doubt_about(photo, photos, people) for photo in photos.get(person_id, ()))))
        problems += [doubt.advice(flags) for doubt in doubts]
        if person_id not in with_photos:
            why = " until that is settled" if doubts else ", having no usable photo; add a clear one of them alone"
            problems.append(f"{people[person_id].name} is left out{why}.")
            left_out.append(people[person_id].name)
    return left_out, [problem.replace(f"{Path.cwd()}{os.sep}", "") for problem in problems]


def _why_no_one(problems: list[str]) -> str:
    causes = [problem for problem in problems if " is left out" not in problem] or problems
    more = f" (and {len(causes) - 1} more like it)" if len(causes) > 1 else ""
    return f"No one could be enrolled: {causes[0].rstrip('.') if causes else 'add a photo of someone'}{more}."


def _take_up_sightings(reading: FaceReading, problems: list[str]) -> Findings:
    began = datetime.now(timezone.utc)  # A sighting that comes from now on may be missed, and so counts as new.
    seen = read_sightings(reading.reader, reading.recipe.sightings)
    keep_features(reading.store, reading.space, dict(zip(seen.ids, seen.features, strict=True)))
    return Findings(
        created=began,
        questions=read_findings(reading.store).questions,  # A yes to one of them needs no second look.
        problems=problems + seen.problems,
        sightings=dict(zip(seen.ids, seen.spots, strict=True)),
        tracks=dict(zip(seen.ids, seen.tracks.tolist(), strict=True)),
    )


def _keep(reading: FaceReading, lesson: Lesson, before: Policy, intake: Intake) -> KeyChanges:
    """Keep the gallery, and log who has gained or lost a key by it."""
    store = reading.store
    earlier = {tuple(row) for row in store.rows("SELECT person, content FROM trained WHERE bundle = ?", reading.bundle)}
    keep_lesson(reading, lesson)
    store.set_setting("origin", str(store.folder))
    people = everyone(store)
    holders = current_policy(store).keyholders
    had_gallery = {person_id for person_id, _ in earlier}
    replaced = [
        person.id
        for person in lesson.findings.people
        if person.id in had_gallery and not any((person.id, photo.content) in earlier for photo in person.photos)
    ]

    def logged(action: str, ids: list[str]) -> list[str]:
        concerned = [people[person_id] for person_id in ids if person_id in people]
        concerned.sort(key=lambda person: person.name)
        for person in concerned:
            log_change(store, action, person)
        return [person.name for person in concerned]

    gained = [person_id for person_id in holders if person_id not in before.keyholders and person_id not in replaced]
    lost = [person_id for person_id in before.keyholders if person_id not in holders]
    changes = KeyChanges(
        gained=logged("enrolled", gained),
        lost=logged("lost key", lost),
        replaced=logged("face replaced", replaced),
        renamed=intake.renamed,
    )
    drop_empty_people(store)
    return changes


def _cautions(reading: FaceReading, findings: Findings) -> list[str]:
    store = reading.store
    policy = current_policy(store)
    weak_liveness = missing_liveness(reading.models.graphs)
    cautions = [weak_liveness] if weak_liveness else []
    rules = [rule for keyholder in policy.keyholders.values() for rule in policy.rules_of(keyholder)]
    if any(rule.doors for rule in rules) and not doors_for_rules(store):
        cautions.append("The doors that the rules name can't be checked, as `doorsight keys` has named none.")
    doors = [door for door in doors_for_rules(store) or [""] if not policy.is_locked_down(door)]
    # Without a time, these are the answers of a door that has lost its clock.
    objections = (policy.objection(person_id, door, None) for person_id in policy.keyholders for door in doors)
    if doors and policy.needs_clock and all(objections):
        cautions.append("No one gets in at a door that has lost the time: give someone a rule without times.")

    confirmed = store.rows("SELECT face, name FROM answers JOIN people ON id = person WHERE verdict = 'yes'")
    missing = Counter(name for sighting, name in confirmed if sighting not in findings.sightings)
    if missing:
        whose = ", ".join(f"{name} ({number})" for name, number in sorted(missing.items()))
        cautions.append(f"Confirmed sightings of {whose} are missing, and teach nothing; put them back if you can.")
    for name in store.column("SELECT name FROM people JOIN erased USING (id)"):
        cautions.append(f"The erasure of {name} is unfinished; run `forget` again.")
    return cautions
