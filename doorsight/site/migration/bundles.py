"""Each bundle's recipe, findings, gallery and earlier revisions."""

import logging
import zipfile
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.access import Policy
from doorsight.edge.bundle.format import Manifest, read_manifest, verify_bundle
from doorsight.edge.errors import BundleError
from doorsight.site.bundle import keep_gallery
from doorsight.site.findings import Findings, Trained, write_findings
from doorsight.site.migration.formats import OlderSite, Record, read_signed
from doorsight.site.migration.people import Owners
from doorsight.site.recipe import write_recipe
from doorsight.site.store import Store

log = logging.getLogger(__name__)


def import_bundles(store: Store, site: OlderSite, owners: Owners) -> list[Policy]:
    """Returns the policies that are in force, keyed by the record's ids."""
    in_force = []
    for name, record in site.records.items():
        write_recipe(store, name, record.recipe)
        write_findings(store, name, _findings(record, owners))
        _import_revisions(store, record, record.bundle)
        if not record.people:  # Release 0.2.0 deleted a bundle when no one was left in it.
            continue
        try:
            in_force.append(_import_gallery(store, site.folder / name, record, owners).policy)
        except BundleError as error:
            log.warning("The site has no faces for %s until you run `doorsight train`. %s", name, error)
    return in_force


def _keyed_by_owner(manifest: Manifest, record: Record, owners: Owners) -> Manifest:
    """A bundle of release 0.1.0 has names in place of ids."""
    by_label = {name: owners[person_id] for name, person_id in record.ids.items()} | owners
    labels = [by_label.get(label, label) for label in manifest.gallery.people]
    keyholders = {by_label.get(label, label): keyholder for label, keyholder in manifest.policy.keyholders.items()}
    policy = replace(manifest.policy, keyholders=keyholders)
    return replace(manifest, gallery=replace(manifest.gallery, people=labels), policy=policy)


def _import_gallery(store: Store, path: Path, record: Record, owners: Owners) -> Manifest:
    verify_bundle(path)
    bundle_id, manifest = read_manifest(path)
    trained = record.trained_files()
    # Release 0.2.0 may have been cut between signing a bundle again and noting that in its record.
    was_signed_again = manifest.created > record.created and set(manifest.gallery.people) == trained.keys()
    if bundle_id != record.bundle and not was_signed_again:
        raise BundleError(f"{path} is not the one that was last trained here.")
    manifest = _keyed_by_owner(manifest, record, owners)
    if len(manifest.policy.keyholders) < len(manifest.gallery.people):
        raise BundleError(f"{path} has two people who have been merged since.")

    with zipfile.ZipFile(path) as archive:
        keep_gallery(store, path.name, manifest, {part: archive.read(part) for part in manifest.files})
    rows = [(path.name, owners[person_id], content) for person_id, files in trained.items() for content in files]
    store.execute_many("INSERT OR IGNORE INTO trained VALUES (?, ?, ?)", rows)
    _import_revisions(store, record, bundle_id)
    revisions = [(bundle_id, manifest.revision)]
    if manifest.parent and not record.recipe.sign:
        revisions.append((manifest.parent, manifest.revision - 1))
    store.execute_many("INSERT OR IGNORE INTO revisions VALUES (?, ?)", revisions)
    return manifest


def _import_revisions(store: Store, record: Record, bundle_id: str | None) -> None:
    """Only this bundle's ancestors: any other that the key has signed may hold a ban that this one lacks."""
    signed = {issued.id: issued for issued in read_signed(record.recipe.sign)}
    while bundle_id in signed:
        issued = signed.pop(bundle_id)
        store.execute("INSERT OR IGNORE INTO revisions VALUES (?, ?)", issued.id, issued.revision)
        bundle_id = issued.base


def _findings(record: Record, owners: Owners) -> Findings:
    ids = {name: owners[person_id] for name, person_id in record.ids.items()}
    trained = record.trained_files()
    people = []
    for person in record.people:
        contents = {file: content for content, file in trained[record.ids[person.name]].items()}
        photos = [replace(photo, content=contents.get(photo.spot.file, "")) for photo in person.photos]
        people.append(Trained(ids[person.name], photos, person.learned, person.expected_misses))
    return Findings(
        created=record.created,
        calibration=record.calibration,
        people=people,
        questions=[replace(question, person=ids[question.person]) for question in record.questions],
        unknown=record.unknown,
        look_alikes=[replace(pair, first=ids[pair.first], second=ids[pair.second]) for pair in record.look_alikes],
        problems=record.problems,
        sightings=record.sightings,
        tracks=record.tracks,
    )
