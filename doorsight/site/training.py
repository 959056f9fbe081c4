"""`train`: from folders of photos to a bundle."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.system.files import AnyPath, optional_path
from doorsight.edge.system.parallel import Progress, thread_count
from doorsight.edge.vision.models import Models
from doorsight.export.bundle import write_bundle
from doorsight.site.access.policy import Policy, follow_names
from doorsight.site.access.reader import Roll
from doorsight.site.access.sheet import AccessError
from doorsight.trainer.calibration.prior import Prior, prior_for
from doorsight.trainer.data.answers import Answer, apply_answers, fingerprint, read_answers, write_answers
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.confirmed import missing_sightings, without_earlier_faces
from doorsight.site.faces.reading import read_generic
from doorsight.trainer.data.features import FeatureReader
from doorsight.site.folder import people_in
from doorsight.trainer.data.roster import Roster, read_roster
from doorsight.site.faces.sightings import read_sightings
from doorsight.trainer.fit import fit
from doorsight.site.recipe import check, check_bundle_path, lost_signature, settle
from doorsight.trainer.diagnostics import diagnose
from doorsight.trainer.questions import ask
from doorsight.trainer.state.changes import Change, add_to_log, read_log
from doorsight.trainer.state.lock import locked, making_way
from doorsight.trainer.state.record import (
    BUILT_IN_FEATURES,
    KeyChanges,
    Recipe,
    Record,
    Training,
    blank_record,
    last_record,
    make_record,
    read_record,
    write_record,
)
from doorsight.trainer.state.settings import BUNDLE
from doorsight.trainer.types import Enrolled, Learned, LearningSettings, Sighted

_shipped_prior = lru_cache(prior_for)  # the page asks for it after each change


class NoOneLeft(DoorsightError):
    """No one who had a key can be enrolled again."""


@dataclass(frozen=True)
class _Job:
    recipe: Recipe
    last: Record | None
    threads: int
    progress: Progress | None
    remembered: list[str] = field(default_factory=list)
    revision: int | None = None
    closed_set: bool = False  # it vouches for today's sightings, not for those that a later training will find
    drops_access: bool = False
    newcomers: bool = True
    renames: Mapping[str, str] = field(default_factory=dict)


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
    kernel: Kernel | Literal["linear", "hellinger", "polynomial", "rbf"] | None = None,
    models: AnyPath | None = None,
    report: AnyPath | None = None,
    sign: AnyPath | None = None,
    unset: str | Collection[str] = (),
    revision: int | None = None,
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
    arguments = {
        "people": optional_path(people),
        "sightings": [Path(source) for source in sources or ()] or None,
        "generic": optional_path(generic),
        "strangers": optional_path(strangers),
        "fpir": fpir,
        "features": features if features is None or features in BUILT_IN_FEATURES else str(Path(features).absolute()),
        "cropped": cropped,
        "liveness": liveness,
        "kernel": _kernel_named(kernel) if isinstance(kernel, str) else kernel,
        "models": optional_path(models or ("models" not in dropped and os.environ.get("DOORSIGHT_MODELS")) or None),
        "report": optional_path(report),
        "sign": optional_path(sign),
    }
    given, bundle = {name: value for name, value in arguments.items() if value is not None}, Path(output)
    check_bundle_path(bundle)
    with locked(bundle.parent):
        last = last_record(bundle)
        recipe, remembered = settle(bundle.parent, last.recipe if last else None, given, dropped - {"access"})
        people_in(recipe.people)
        job = _Job(recipe, last, thread_count(threads), progress, remembered, revision, closed_set, "access" in dropped)
        return _train(bundle, job)


def retrain(bundle: Path, progress: Progress | None = None) -> Training:
    """As `train` with no flags: those of the last time hold, and sightings or keys that have come since are taken."""
    with locked(bundle.parent):
        last = read_record(bundle)
        recipe, remembered = settle(bundle.parent, last.recipe, {}, ())
        return _train(bundle, _Job(recipe, last, thread_count(None), progress, remembered))


def retrain_holders(bundle: Path, progress: Progress | None = None, renames: Mapping[str, str] = {}) -> Training:
    """Train again on the faces that have a key, so that no other change goes out with a removal or a new name."""
    with locked(bundle.parent):
        last = read_record(bundle)
        return _train(bundle, _Job(last.recipe, last, thread_count(None), progress, newcomers=False, renames=renames))


def models_for(recipe: Recipe) -> Models:
    from doorsight.export.models import prepare_models  # onnx is slow to import, and `models_in_use` needs none

    return prepare_models(recipe.features, cropped=recipe.cropped, liveness=recipe.liveness, folder=recipe.models)


def models_in_use(bundle: Path, record: Record) -> Models:
    """Those of the last training. Taking them from its bundle is quick, and needs no download."""
    with suppress(BundleError):
        if (loaded := load_bundle(bundle)).id == record.bundle and loaded.manifest.revision:
            return loaded.models
    return models_for(record.recipe)


@contextmanager
def reading(
    recipe: Recipe, models: Models, threads: int, progress: Progress | None
) -> Iterator[tuple[FeatureReader, Prior]]:
    # BLAS threads gain little on these small matrices, and on a busy machine their spinning costs several times over.
    with Cache() as cache, threadpool_limits(1):
        reader = FeatureReader(models, cache, threads, progress)
        generic = read_generic(reader, recipe.generic) if recipe.generic else None
        prior = prior_for(models.extractor, generic) if generic else _shipped_prior(models.extractor)
        reader.centered = prior.centered
        yield reader, prior


def renamed_since(bundle: Path, record: Record | None) -> dict[str, str]:
    """The changes of name that another bundle of the site has been through since this one was trained."""
    changes = read_log(bundle.parent).changes
    return {
        each.was: each.person for each in changes if record and each.was and each.person and each.time > record.created
    }


def _train(bundle: Path, job: _Job) -> Training:
    recipe, last = job.recipe, job.last
    followed, stored_answers = renamed_since(bundle, last), read_answers(recipe.people)
    check(recipe, bundle)
    unsigning = lost_signature(recipe, bundle)
    with making_way(bundle.parent), ExitStack() as stack:
        models = models_in_use(bundle, last) if last and not job.newcomers else models_for(recipe)
        reader, prior = stack.enter_context(reading(recipe, models, job.threads, job.progress))
        roster = read_roster(
            recipe.people, last, reader, prior.likeness, renames=job.renames, followed=followed, newcomers=job.newcomers
        )
        enrollment, faces = roster.enrollment, roster.enrollment.face_ids
        if not job.newcomers:
            _refuse_to_drop_anyone(roster)
        elif not faces:
            if enrollment.doubts and not last:  # a pick needs a record
                write_record(bundle, blank_record(recipe))
            raise DoorsightError(_for_bundle(enrollment.why_no_one, bundle))
        identities = roster.succession.after(faces, read_log(bundle.parent).ids)
        roll = Roll(recipe.people, identities + roster.erasing, roster.renamed)
        _policy(bundle, job, roll, faces)  # so that a mistake in access.csv shows before the long part
        enrolled = enrollment.enrolled
        erased = {found for identity in roster.erasing for found in identity.erasing or ()}
        seen = read_sightings(reader, recipe.sightings, without=erased)
        strangers, skipped = _read_strangers(reader, recipe.strangers) if recipe.strangers else (None, [])
        answers, warnings = without_earlier_faces(roster, seen, prior.likeness)
        sighted = apply_answers(answers, enrolled.names, seen.ids, seen.features, seen.tracks)
        if job.progress:
            job.progress("Learning", 0, 1)
        settings = LearningSettings(recipe.fpir, recipe.kernel, cropped=recipe.cropped, closed_set=job.closed_set)
        learned = learn(enrolled, sighted if seen.ids else None, prior, settings, strangers)

    policy = _policy(bundle, job, roll, faces)
    record = make_record(
        recipe,
        learned,
        photos=enrollment.photos,
        sightings=list(zip(seen.ids, seen.spots, seen.tracks.tolist(), strict=True)),
        answers=fingerprint(answers),
        problems=[_for_bundle(problem, bundle) for problem in roster.problems] + seen.problems + skipped,
    )
    ids = {identity.name: identity.id for identity in identities if identity.name in faces}
    record = msgspec.structs.replace(
        record,
        bundle=write_bundle(
            bundle.resolve(),
            models,
            learned.classifier,
            sign_key=recipe.sign,
            revision=job.revision,
            identities=ids,
            access=policy.access,
        ),
        identities=identities + roster.erasing,
        earlier_sightings=_earlier_sightings(last, recipe),
    )
    changes = roster.succession.changes([person.name for person in last.people] if last else [], faces, roster.waiting)
    try:
        follow_names(bundle.parent, recipe.people, roster.renamed)
    except AccessError as error:  # a former name is understood too
        warnings.append(f"The new names are not in the file of access rules. {error}")
    _store(bundle, record, roster, changes, answers if answers != stored_answers else None)
    policy.store()
    warnings += policy.warnings

    warnings += unsigning + learned.diagnosis.warnings + missing_sightings(answers, faces, seen.ids)
    if job.newcomers:
        warnings += [f"The erasure of {each.name} is unfinished; run `forget` again." for each in roster.erasing]
    threshold, access = learned.classifier.threshold, list(map(str, policy.changes))
    return Training(bundle, threshold, enrollment.left_out, record, changes, warnings, job.remembered, access)


def learn(
    enrolled: Enrolled,
    sighted: Sighted | None,
    prior: Prior,
    settings: LearningSettings,
    strangers: Floats | None = None,
) -> Learned:
    """Fit the classifier, and find what to tell and to ask the operator."""
    fitted = fit(enrolled, sighted, prior, settings, strangers)
    return Learned(fitted.classifier, fitted.basis, fitted.assigned, diagnose(fitted, enrolled, settings), *ask(fitted))


def _policy(bundle: Path, job: _Job, roll: Roll, enrolled: Collection[str]) -> Policy:
    policy = Policy(bundle, job.recipe, roll, enrolled)
    if job.newcomers:
        policy.follow_file(drop=job.drops_access)
    else:
        policy.keep()
    return policy


def _for_bundle(sentence: str, bundle: Path) -> str:
    """So that the commands which it advises can be run as they are printed."""
    if bundle.absolute() == Path(BUNDLE).absolute():
        return sentence
    return re.sub(
        "`doorsight (pick|rename) ", lambda start: f"{start[0]}--bundle {shlex.quote(str(bundle))} ", sentence
    )


def _refuse_to_drop_anyone(roster: Roster) -> None:
    """Whoever still has their photos keeps their key."""
    for name in roster.enrollment.left_out:
        if unreadable := [reading.problem for reading in roster.readings[name] if not reading.digest]:
            raise DoorsightError(f"{name} would lose their key: {unreadable[0]}")
    if not roster.enrollment.faces:
        raise NoOneLeft("No one else has a key, and a bundle needs someone.")


def _store(bundle: Path, record: Record, roster: Roster, changes: KeyChanges, answers: list[Answer] | None) -> None:
    """All that goes with a new bundle."""
    if answers is not None:
        write_answers(record.recipe.people, answers)
    ids = {identity.name: identity.id for identity in reversed(record.identities)}
    merged = {identity.name for identity in roster.succession.before if identity.id in roster.succession.merged}
    entries = [
        Change("merged" if old in merged else "renamed", new, ids[new], old)
        for old, new in roster.renamed.items()
        if new in ids and new != old
    ]
    for action, names in (
        ("enrolled", changes.gained),
        ("lost key", changes.lost),
        ("face replaced", changes.replaced),
    ):
        entries += [Change(action, name, ids.get(name)) for name in names]
    entries = [msgspec.structs.replace(entry, time=record.created) for entry in entries]
    write_record(bundle, record)
    add_to_log(bundle.parent, entries)
    if record.recipe.report:
        from doorsight.site.report.html import write_report

        write_report(record.recipe.report.resolve(), record)


def _earlier_sightings(last: Record | None, recipe: Recipe) -> list[Path]:
    earlier = [*last.earlier_sightings, *last.recipe.sightings] if last else []
    present = {source.resolve() for source in recipe.sightings}
    return [source for source in dict.fromkeys(earlier) if source.resolve() not in present]


def _read_strangers(reader: FeatureReader, folder: Path) -> tuple[Floats, list[str]]:
    seen = read_sightings(reader, [folder], "Strangers")
    if not seen.ids:
        raise DoorsightError(f"Nothing in {folder} shows a face; check the path, or train with --unset strangers.")
    # More frames of one approach would pass for more strangers.
    return seen.features[np.unique(seen.tracks, return_index=True)[1]], seen.problems


def _kernel_named(name: str) -> Kernel:
    try:
        return msgspec.convert({"name": name}, Kernel)
    except msgspec.ValidationError:
        raise DoorsightError(f"There is no kernel {name!r}; use linear, hellinger, polynomial or rbf.") from None
