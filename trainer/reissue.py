"""Signing a site's bundle again, with only its manifest amended. It needs no training, nor training's libraries."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.bundle.format import Manifest, read_manifest
from doorsight.edge.errors import DoorsightError
from doorsight.export.bundle import reissue_bundle
from doorsight.trainer.record import Record, read_record, write_record


def reissue(
    bundle: Path, amend: Callable[[Manifest], Manifest], record: Record | None = None, *, revision: int | None = None
) -> str:
    """With the site's lock held. Returns the new id. `record` is the bundle's, if it has been read under that lock."""
    record = record or read_record(bundle)
    check_trained_here(bundle, record)
    bundle_id = reissue_bundle(bundle.resolve(), amend, sign_key=record.recipe.sign, revision=revision)
    write_record(bundle, replace(record, bundle=bundle_id))
    return bundle_id


def check_trained_here(bundle: Path, record: Record) -> None:
    """An older bundle must not get a new revision. One that is later than its record was signed just before a cut."""
    bundle_id, manifest = read_manifest(bundle)
    people = {person.name for person in record.people}
    ids = {identity.name: identity.id for identity in record.identities if identity.name in people}
    if bundle_id != record.bundle and not (ids and manifest.identities == ids and manifest.created > record.created):
        raise DoorsightError(f"{bundle} is not the one that was last trained here; run `doorsight train`.")
