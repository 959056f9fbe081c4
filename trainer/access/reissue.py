"""Signing a site's bundle again, with only its manifest amended. It needs no training, nor training's libraries."""

from collections.abc import Callable
from pathlib import Path

from doorsight.edge.bundle.format import Manifest, read_manifest
from doorsight.edge.errors import DoorsightError
from doorsight.export.bundle import reissue_bundle
from doorsight.trainer.state.record import Outline, note_bundle, read_outline


def reissue(bundle: Path, amend: Callable[[Manifest], Manifest], *, revision: int | None = None) -> str:
    """With the site's lock held. Returns the new id."""
    _check_trained_here(bundle, record := read_outline(bundle))
    bundle_id = reissue_bundle(bundle.resolve(), amend, sign_key=record.recipe.sign, revision=revision)
    note_bundle(bundle, bundle_id)
    return bundle_id


def _check_trained_here(bundle: Path, record: Outline) -> None:
    """An older bundle must not get a new revision. One that is later than its record was signed just before a cut."""
    bundle_id, manifest = read_manifest(bundle)
    people = {person.name for person in record.people}
    ids = {identity.name: identity.id for identity in record.everyone if identity.name in people}
    if bundle_id != record.bundle and not (ids and manifest.identities == ids and manifest.created > record.created):
        raise DoorsightError(f"{bundle} is not the one that was last trained here; run `doorsight train`.")
