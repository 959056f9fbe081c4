"""What was known of each door, and the history that was fetched from them."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from doorsight.edge.bundle.format import Sealed
from doorsight.edge.bus.register import file_stem
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.versioned import Document, read_versioned
from doorsight.site.door_list import door_names, workstation_key
from doorsight.site.doors.memory import LastSeen, keep_policy, write_last_seen
from doorsight.site.history.store import DAY, MAX_DAYS
from doorsight.site.migration.formats import DOORS, HISTORY, Address, Bundles, Fetched, OlderSite
from doorsight.site.store import SIGHTINGS, Store

log = logging.getLogger(__name__)

USUAL_DAYS = 365


def erased_in_history(folder: Path) -> set[str]:
    return {person_id for (person_id,) in _history_rows(folder, "SELECT person_id FROM erased")}


def import_doors(store: Store, site: OlderSite) -> None:
    cursors = dict(_history_rows(site.folder, "SELECT door, CAST(cursor AS TEXT) FROM doors"))
    names = {folder.name: unquote(folder.name) for folder in site.folder.glob(f"{DOORS}/[!.]*")}
    names |= {file_stem(name): name for name in [*cursors, *door_names(store)]}
    has_keys = workstation_key(store).exists()
    for stem, name in names.items():
        # A door that the keys no longer name was revoked.
        store.execute("INSERT OR IGNORE INTO doors (name, revoked) VALUES (?, ?)", name, has_keys)
        address = _read(site.folder / DOORS / stem / "address.json", Address)
        endpoint = address.endpoint if address else None
        store.execute("UPDATE doors SET endpoint = ?, cursor = ? WHERE name = ?", endpoint, cursors.get(name), name)
        _import_what_it_holds(store, site, name, stem)


def _import_what_it_holds(store: Store, site: OlderSite, door: str, stem: str) -> None:
    folder = site.folder / DOORS / stem
    undelivered = {person_id for erasure in site.log.erasures if stem in erasure.doors for person_id in erasure.ids}
    bundles = _read(folder / "bundles.json", Bundles) or Bundles({})
    for bundle_id, manifest in bundles.manifests.items():
        policy = Sealed(json.dumps(manifest).encode(), None).manifest().policy
        nameless = {person_id: replace(keyholder, name="") for person_id, keyholder in policy.keyholders.items()}
        keep_policy(store, bundle_id, replace(policy, keyholders=nameless))

    seen = _read(folder / "last-seen.json", LastSeen)
    if seen:
        offered = next((bundle_id for bundle_id in bundles.manifests if bundle_id != seen.bundle), None)
        finished = store.column("SELECT id FROM erased EXCEPT SELECT id FROM people EXCEPT SELECT id FROM merged_ids")
        write_last_seen(store, door, replace(seen, offered=offered, erasures=len(set(finished) - undelivered)))

    fetched = _read(folder / "fetched.json", Fetched)
    if fetched:
        # An erasure kept no names of approaches. Those that it deleted here are among the ones that are gone.
        sightings = site.folder / SIGHTINGS / stem
        rows = [(door, name, bool(undelivered) and not (sightings / name).exists()) for name in fetched.names]
        store.execute_many("INSERT INTO fetched (door, approach, erased) VALUES (?, ?, ?)", rows)


def import_history(store: Store, site: OlderSite) -> None:
    columns = "id, at, door, seq, time, person, person_id, json, note"
    events = _history_rows(site.folder, f"SELECT {columns} FROM events")
    outcomes = _history_rows(site.folder, "SELECT event, relay, opened, reason FROM outcomes")
    with store.writing() as database:
        database.executemany(f"INSERT INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", events)
        database.executemany("INSERT INTO outcomes (event, relay, opened, reason) VALUES (?, ?, ?, ?)", outcomes)
        database.executemany("DELETE FROM events WHERE person_id = ?", [(other,) for other in site.foreign_ids])

    days = site.settings.history_days
    span = store.value("SELECT max(at) - min(at) FROM events WHERE note IS NULL") or 0
    if days is None and span > USUAL_DAYS * DAY:  # So it had been set, and the file of settings was lost.
        log.warning("How long to keep the history was not on file, so all is kept: see `doorsight history --help`.")
        days = MAX_DAYS
    store.set_setting("history_days", days or USUAL_DAYS)


def _read(path: Path, kind: type[Document]) -> Document | None:
    """None if it is missing or damaged, as the door can be asked again."""
    with suppress(DoorsightError):
        return read_versioned(path, kind, 1, "sync again")
    return None


def _history_rows(folder: Path, query: str) -> Iterator[tuple[Any, ...]]:
    path = folder / HISTORY
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0]:  # Else it was cut before it had its tables.
                yield from database.execute(query)
    except sqlite3.Error as error:
        raise DoorsightError(
            f"Can't read {path} ({error}): check the disk, and if the file is damaged move it away; "
            "the next sync fetches what the doors still have."
        ) from error
