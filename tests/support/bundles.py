"""Bundles that are made with no site, whose record would count their revisions."""

from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.access import Keyholder, Policy
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.vision.models import Models
from doorsight.export.bundle import assemble, save_bundle, seal

_revisions: Counter[Path] = Counter()


def write_bundle(
    path: Path,
    models: Models,
    classifier: Classifier,
    *,
    sign_key: Path | None = None,
    revision: int = 1,
    policy: Policy | None = None,
) -> str:
    """Write a bundle in one step, and return its id. With no `policy`, the labels are names, and have no limits."""
    manifest, parts = assemble(models, classifier)
    policy = policy or Policy({label: Keyholder(label) for label in classifier.people})
    sealed = seal(replace(manifest, policy=policy, revision=revision), sign_key)
    save_bundle(path, sealed, parts.items())
    return sealed.id


def write_next_bundle(path: Path, models: Models, classifier: Classifier, *, sign_key: Path | None = None) -> str:
    """Its revision follows that of the last bundle with this key, or of the last unsigned one at this path."""
    _revisions[sign_key or path] += 1
    return write_bundle(path, models, classifier, sign_key=sign_key, revision=_revisions[sign_key or path])


def policy_for(bundle: Path, policy: Policy, revision: int, sign_key: Path | None) -> bytes:
    """A policy file that amends this bundle."""
    return seal(replace(load_bundle(bundle).manifest, policy=policy, revision=revision), sign_key).packed()
