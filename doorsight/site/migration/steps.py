"""The order of a migration. Wherever it is cut, the older records are still in place, and so it is run again."""

import logging
import shutil
from functools import partial
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import private_folder, replacing
from doorsight.site.bundle import issue
from doorsight.site.folder import free_path
from doorsight.site.lock import PATIENCE, taking
from doorsight.site.migration import formats
from doorsight.site.migration.access import import_access
from doorsight.site.migration.answers import import_answers
from doorsight.site.migration.bundles import import_bundles
from doorsight.site.migration.doors import import_doors, import_history
from doorsight.site.migration.formats import RECORD_SUFFIX, OlderSite, Record
from doorsight.site.migration.people import import_changes, import_people
from doorsight.site.opening import OLDER_RECORDS, record_files_in, start_record
from doorsight.site.recipe import read_recipe
from doorsight.site.store import BUNDLE, EARLIER_FILES, FILE_NAME, LOCK_FILE, Store

log = logging.getLogger(__name__)

STATE_FILES = [formats.LOG, formats.SETTINGS, f"{formats.HISTORY}*", formats.DOORS, ".doorsight-writing.lock"]


def migrate(folder: Path) -> None:
    """A bundle that is in a record already is never imported again: its older files are only moved aside."""
    with taking(folder / LOCK_FILE, PATIENCE):
        record_files = sorted(folder.glob(OLDER_RECORDS))
        if not record_files:  # Another program has done it meanwhile.
            return
        aside = folder / EARLIER_FILES
        sites = _sites_to_import(folder, record_files)
        for site in sites:
            _keep_bundles(site, private_folder(aside))
            first_bundle = BUNDLE if BUNDLE in site.records else min(site.records)
            start_record(folder / first_bundle, partial(_fill, site))

        older_files = [path for pattern in STATE_FILES for path in folder.glob(pattern)]
        for store in _stores(folder):
            older_files += _files_among_inputs(store)
            try:
                issue(store)
            except DoorsightError as error:  # The key may be on a drive that is not plugged in.
                log.warning("%s stays as it was until the next change. %s", store.bundle, error)
        for path in dict.fromkeys([*older_files, *record_files]):
            shutil.move(path, free_path(private_folder(aside) / path.name))

    done = "Migrated this site to" if sites else "Found files of an earlier release beside"
    log.warning("%s %s. The earlier files are in %s: delete it once all is well.", done, folder / FILE_NAME, aside)


def _fill(site: OlderSite, store: Store) -> None:
    store.set_setting("origin", site.latest.folder)
    store.set_setting("people", store.stored(site.people_folder))
    owners = import_people(store, site)
    import_changes(store, site, owners)
    import_answers(store, site)
    in_force = import_bundles(store, site, owners)
    import_access(store, site, owners, in_force)
    import_doors(store, site)
    import_history(store, site)


def _stores(folder: Path) -> list[Store]:
    return [Store(folder / BUNDLE, path) for path in record_files_in(folder)]


def _sites_to_import(folder: Path, record_files: list[Path]) -> list[OlderSite]:
    """One for each folder of photos that has no record yet. That of door.bundle comes first."""
    stores = _stores(folder)
    held_bundles = {name for store in stores for name in store.column("SELECT name FROM bundles")}
    held_people = {store.people_folder.resolve() for store in stores}
    files = {file.name.removesuffix(RECORD_SUFFIX): file for file in record_files}
    records = {name: formats.read_record(file) for name, file in files.items() if name not in held_bundles}

    groups: dict[Path, dict[str, Record]] = {}
    for name in sorted(records, key=lambda name: records[name].created, reverse=True):
        groups.setdefault(records[name].recipe.people.resolve(), {})[name] = records[name]
    all_ids = _ids_in(records)
    for store in stores:
        all_ids.update(store.column("SELECT id FROM people UNION SELECT id FROM merged_ids"))
    sites = [
        OlderSite(folder, group, formats.read_log(folder), formats.read_settings(folder), all_ids - _ids_in(group))
        for people, group in groups.items()
        if people not in held_people
    ]
    return sorted(sites, key=lambda site: BUNDLE not in site.records)


def _ids_in(records: dict[str, Record]) -> set[str]:
    return {person_id for record in records.values() for identity in record.identities for person_id in identity.ids}


def _keep_bundles(site: OlderSite, aside: Path) -> None:
    """They are about to be written in a format that the earlier release can't read."""
    for name in site.records:
        if (site.folder / name).is_file():
            with (site.folder / name).open("rb") as bundle, replacing(aside / name) as copy:
                shutil.copyfileobj(bundle, copy)


def _files_among_inputs(store: Store) -> list[Path]:
    """What lies outside the site's folder stays, as another site may need it for its own migration."""
    paths = [store.people_folder / formats.ANSWERS]
    for name in store.column("SELECT name FROM bundles"):
        recipe = read_recipe(store, name)
        if recipe and recipe.sign:
            paths.append(formats.revisions_file(recipe.sign))
    return [path for path in paths if path.is_file() and path.is_relative_to(store.folder)]
