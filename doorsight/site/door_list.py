"""Which doors a site has. The keys bring a door into the record, and only its revocation takes it out."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from doorsight.edge.bus.keys import WORKSTATION_FILE, load_keys
from doorsight.edge.bus.register import REGISTER_FILE, file_stem, key_files, read_register
from doorsight.edge.errors import DoorsightError
from doorsight.site.people import decode_rules
from doorsight.site.recipe import read_recipe
from doorsight.site.store import KEYS, Store


class DoorKey(NamedTuple):
    public: str | None
    is_revoked: bool


def workstation_key(store: Store) -> Path:
    """The one that was named with --keys, or the one beside the signing key, or the site's own."""
    named = store.setting("workstation_key")
    recipe = read_recipe(store, store.bundle.name)
    files = [store.placed(named)] if named else []
    if recipe and recipe.sign:
        files.append(recipe.sign.with_name(WORKSTATION_FILE))
    return next(filter(Path.exists, files), store.folder / KEYS / WORKSTATION_FILE)


def door_names(store: Store) -> list[str]:
    """Also notes what the keys say, so that an older key file can't make a door drop out of sight."""
    doors = _doors(store)
    known = {row["name"]: (row["public_key"], bool(row["revoked"])) for row in store.rows("SELECT * FROM doors")}
    changed = [(name, *door) for name, door in doors.items() if known.get(name) != door]
    if changed:
        store.execute_many(
            "INSERT INTO doors (name, public_key, revoked) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET public_key = excluded.public_key, revoked = excluded.revoked",
            changed,
        )
    return sorted(name for name, key in doors.items() if not key.is_revoked)


def doors_for_rules(store: Store) -> list[str]:
    """The names that a rule may have. That of a door which is gone stays readable, and opens nothing."""
    names = set(_doors(store))
    if names:
        for text in store.column("SELECT rules FROM people UNION SELECT default_rules FROM settings"):
            names.update(door for rule in decode_rules(text) for door in rule.doors or ())
    return sorted(names)


def _doors(store: Store) -> dict[str, DoorKey]:
    key_file = workstation_key(store)
    folder = key_file.parent
    register = read_register(folder, () if (folder / REGISTER_FILE).exists() else key_files(folder).values())
    in_force = dict(load_keys(key_file, "workstation").peers) if key_file.exists() else {}
    in_force |= register.publics("door")

    doors = {}
    for name, public, revoked in store.rows("SELECT name, public_key, revoked FROM doors"):
        doors[name] = DoorKey(public, bool(revoked) or register.is_revoked(public))
    in_force |= _unlisted_doors(folder, [*doors, *in_force])
    for name, public in in_force.items():
        was_revoked = doors.get(name) == DoorKey(public, is_revoked=True)
        doors[name] = DoorKey(public, was_revoked or register.is_revoked(public))
    return doors


def _unlisted_doors(folder: Path, known: list[str]) -> dict[str, str]:
    """A door's own file still tells of it when both the register and the workstation's key are older."""
    stems = set(map(file_stem, known))
    found = {}
    for file in folder.glob("[!.]*.door"):
        if file.stem not in stems:
            with suppress(DoorsightError):  # A stray file must not hold up a suspension.
                keys = load_keys(file, "door")
                if file.stem == file_stem(keys.name):
                    found[keys.name] = keys.public
    return found
