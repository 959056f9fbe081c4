"""A site's bundles, which are written from its record alone: a learned gallery, and the policy of the moment."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date

import msgspec
from msgspec.structs import replace

from doorsight.edge.access import DoorPolicy, Keyholder, Policy, Rule, Rules
from doorsight.edge.bundle.format import Manifest, Sealed, read_manifest, read_sealed, sha256, verify_bundle
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.vision.models import Models
from doorsight.export.bundle import save_bundle, seal, signature_of
from doorsight.site.access.rules import NOWHERE
from doorsight.site.card_readers import encrypted_cards
from doorsight.site.clock import site_zone
from doorsight.site.people import Person, add_person, default_rules, encode_rules, everyone
from doorsight.site.recipe import read_recipe
from doorsight.site.store import Store

# Someone has a key while the gallery knows a face that is still taken for theirs, and they have a photo left.
KEYHOLDERS = """
SELECT person, group_concat(content) FROM trained JOIN photos USING (person, content)
WHERE bundle = ? AND state = 'accepted'
  AND person IN (SELECT person FROM photos WHERE state = 'accepted' AND file IS NOT NULL)
  AND person IN (SELECT id FROM people WHERE NOT removed)
GROUP BY person
"""


def bundle_names(store: Store) -> list[str]:
    """Those that have been trained."""
    return store.column("SELECT name FROM bundles WHERE gallery IS NOT NULL ORDER BY name != ?", store.bundle.name)


def keyholder_of(person: Person, default: Rules, faces: str = "") -> Keyholder:
    """A membership's end date cuts every rule short, so that it holds at a door that is never synced again."""
    rules = person.rules
    if person.paid_until:
        rules = _ending_by(rules or default or (Rule(),), person.paid_until)
    return Keyholder(person.name, rules, person.suspended, person.lapsed, faces)


def current_policy(store: Store, bundle: str | None = None) -> Policy:
    """Who may enter where and when, by the record as it is now."""
    with store.reading():
        people = everyone(store)
        default = default_rules(store)
        keyholders = {}
        for person_id, contents in store.rows(KEYHOLDERS, bundle or store.bundle.name):
            faces = sha256(",".join(sorted(contents.split(","))).encode())[:6]
            keyholders[person_id] = keyholder_of(people[person_id], default, faces)
        erased = tuple(store.column("SELECT id FROM erased ORDER BY id"))
        timezone = store.setting("timezone") or "UTC"
        return Policy(keyholders, default, timezone, erased, bool(store.setting("lockdown")), door_policies(store))


def door_policies(store: Store) -> dict[str, DoorPolicy]:
    rows = store.rows("SELECT name, policy FROM doors WHERE policy != '{}' ORDER BY name")
    return {name: msgspec.json.decode(policy, type=DoorPolicy) for name, policy in rows}


def read_gallery(store: Store, bundle: str) -> Manifest | None:
    gallery = store.value("SELECT gallery FROM bundles WHERE name = ?", bundle)
    return msgspec.json.decode(gallery, type=Manifest) if gallery else None


def keep_gallery(store: Store, bundle: str, gallery: Manifest, parts: Mapping[str, bytes]) -> None:
    """`parts` are the graphs and arrays that the gallery lists, by name."""
    with store.writing():
        text = msgspec.json.encode(replace(gallery, policy=Policy()))
        store.execute("UPDATE bundles SET gallery = ?, manifest = NULL WHERE name = ?", text, bundle)
        held = set(store.column("SELECT digest FROM parts"))
        new = {digest: parts[name] for name, digest in gallery.files.items() if digest not in held}
        store.execute_many("INSERT INTO parts VALUES (?, ?)", list(new.items()))
        galleries = filter(None, (read_gallery(store, name) for name in bundle_names(store)))
        unused = held - {digest for in_use in galleries for digest in in_use.files.values()}
        store.execute_many("DELETE FROM parts WHERE digest = ?", [(digest,) for digest in unused])


def read_part(store: Store, digest: str) -> bytes:
    data: bytes | None = store.value("SELECT data FROM parts WHERE digest = ?", digest)
    if data is None:
        raise BundleError("The site was trained again meanwhile: sync again.")
    return data


def models_in_use(store: Store, bundle: str) -> Models | None:
    """Those of the last training, which need no download."""
    with store.reading():
        gallery = read_gallery(store, bundle)
        if gallery is None:
            return None
        files = {name: digest for name, digest in gallery.files.items() if not name.endswith(".npy")}
        graphs = {name.rpartition(".")[0]: read_part(store, digest) for name, digest in files.items()}
        return Models(gallery.extractor, graphs)


def issued(store: Store, bundle: str | None = None) -> Sealed | None:
    """The manifest that was last signed."""
    query = "SELECT manifest, signature FROM bundles WHERE name = ? AND manifest IS NOT NULL"
    return next((Sealed(*row) for row in store.rows(query, bundle or store.bundle.name)), None)


def issue(store: Store, *, least_revision: int = 0) -> bool:
    """Bring each bundle's manifest and file up to date with the record. Returns whether any had to be written."""
    with store.kept_open():
        names = bundle_names(store)
        with store.writing():
            for name in names:
                _sign_if_stale(store, name, least_revision)
        # The record comes first, so that no door can ever hold a bundle that the record has not heard of.
        with store.writing():
            written = [name for name in names if _write_if_stale(store, name)]
    return bool(written)


def take_over_policy(store: Store) -> None:
    """A record that starts beside a bundle keeps that bundle's bans and limits, as the one before it was lost."""
    try:
        bundle_id, manifest = read_manifest(store.bundle)
    except BundleError:
        return
    policy = manifest.policy
    for keyholder in policy.keyholders.values():
        person = add_person(store, keyholder.name, person_id=policy.event_id(keyholder.name))
        statement = "UPDATE people SET suspended = ?, lapsed = ?, rules = ?, had_key = 1 WHERE id = ?"
        store.execute(statement, keyholder.suspended, keyholder.lapsed, encode_rules(keyholder.rules), person.id)
    store.set_setting("default_rules", encode_rules(policy.default))
    store.set_setting("timezone", policy.timezone if policy.needs_clock else None)
    store.set_setting("lockdown", policy.lockdown)
    doors = [(name, msgspec.json.encode(door_policy).decode()) for name, door_policy in policy.doors.items()]
    store.execute_many("INSERT INTO doors (name, policy) VALUES (?, ?)", doors)
    store.execute_many("INSERT INTO erased VALUES (?)", [(person_id,) for person_id in policy.erased])
    store.execute("INSERT INTO revisions VALUES (?, ?)", bundle_id, manifest.revision)


def _sign_if_stale(store: Store, name: str, least_revision: int) -> None:
    gallery = read_gallery(store, name)
    recipe = read_recipe(store, name)
    assert gallery and recipe
    policy = current_policy(store, name)
    if policy.needs_clock and not store.setting("timezone"):
        store.set_setting("timezone", site_zone(store).key)
        policy = current_policy(store, name)
    policy = replace(policy, cards=encrypted_cards(store, policy.keyholders))

    last = issued(store, name)
    manifest = last.manifest() if last else None
    if last and manifest and manifest.policy == policy and manifest.revision >= least_revision:
        is_key_away = recipe.sign is not None and not recipe.sign.exists()  # It may be kept on a stick.
        if is_key_away or last.signature == signature_of(last.text, recipe.sign):
            return
    latest = store.rows("SELECT bundle, revision FROM revisions ORDER BY revision DESC LIMIT 1")
    parent, revision = latest[0] if latest else (None, 0)
    revision = max(revision + 1, least_revision)
    sealed = seal(replace(gallery, policy=policy, revision=revision, parent=parent), recipe.sign)
    store.execute("UPDATE bundles SET manifest = ?, signature = ? WHERE name = ?", sealed.text, sealed.signature, name)
    store.execute("INSERT OR REPLACE INTO revisions VALUES (?, ?)", sealed.id, revision)


def _write_if_stale(store: Store, name: str) -> bool:
    path = (store.folder / name).resolve()
    sealed = issued(store, name)
    if sealed is None:  # A training has just ended, and issues its own.
        return False
    with suppress(DoorsightError):
        if read_sealed(path).id == sealed.id and verify_bundle(path):
            return False
    files = sealed.manifest().files
    save_bundle(path, sealed, ((part, read_part(store, digest)) for part, digest in files.items()))
    return True


def _ending_by(rules: Iterable[Rule], last_day: date) -> Rules:
    """If no rule begins by then, the result admits no one. It is never empty, as that would lift all limits."""
    shortened = []
    for rule in rules:
        schedule = rule.schedule
        if schedule.first_day is None or schedule.first_day <= last_day:
            schedule = replace(schedule, last_day=min(schedule.last_day or last_day, last_day))
            shortened.append(replace(rule, schedule=schedule))
    return tuple(shortened) or (NOWHERE,)
