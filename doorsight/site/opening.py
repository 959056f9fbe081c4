"""Finding the record that a bundle belongs to, and starting one."""

import os
from collections.abc import Callable
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath, private_folder
from doorsight.site.lock import PATIENCE, taking
from doorsight.site.store import BUNDLE, FILE_NAME, LOCK_FILE, PEOPLE, Store

OLDER_RECORDS = "[!.]*.record.json"  # what releases 0.1.0 and 0.2.0 kept beside each bundle


def bundle_at(path: AnyPath) -> Path:
    """The bundle that is named, or that of a site's folder. A linked one belongs to the site that has the link."""
    place = Path(os.path.abspath(path))  # noqa: PTH100 (it follows no link)
    return place / BUNDLE if place.is_dir() else place


def is_site(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() or any(folder.glob(OLDER_RECORDS))


def record_files_in(folder: Path) -> list[Path]:
    return [*folder.glob(FILE_NAME), *sorted(folder.glob(f"[!.]*.{FILE_NAME}"))]


def records_in(folder: Path, patience: float = PATIENCE) -> list[Store]:
    """Every record in a folder, with its first bundle. The site of an earlier release is migrated on the way."""
    if any(folder.glob(OLDER_RECORDS)):
        from doorsight.site.migration import migrate

        migrate(folder)
    stores = []
    for path in record_files_in(folder):
        names = Store(folder / BUNDLE, path).column("SELECT name FROM bundles ORDER BY name != ?, name", BUNDLE)
        stores.append(Store(folder / (names[0] if names else BUNDLE), path, patience))
    return stores


def open_site(path: AnyPath, patience: float = PATIENCE) -> Store:
    """The record of a site's folder, or of one bundle in it."""
    bundle = bundle_at(path)
    stores = records_in(bundle.parent, patience)
    store = _holding(stores, bundle, patience)
    if store:
        return store
    if stores and bundle.name == BUNDLE and not bundle.exists():
        return stores[0]
    raise DoorsightError(
        f"Nothing has been trained as {bundle}: go to your site's folder, or run `doorsight train` to start one."
    )


def record_for(bundle: Path, people: Path | None, patience: float = PATIENCE) -> Store | None:
    """Bundles of the same people share a record. One of other people needs its own, as it is another site."""
    stores = records_in(bundle.parent, patience)
    store = _holding(stores, bundle, patience)
    if store:
        return store
    people = people or bundle.parent / PEOPLE
    for store in stores:
        if store.people_folder.resolve() == people.resolve() or not store.value("SELECT 1 FROM bundles"):
            return Store(bundle, store.path, patience)
    return None


def start_record(bundle: Path, fill: Callable[[Store], object]) -> Path:
    """A new record appears whole, with all that `fill` has put into it, or not at all."""
    folder = private_folder(bundle.parent)
    draft = Store(bundle, folder / f".{FILE_NAME}.draft")
    with taking(folder / LOCK_FILE, PATIENCE):
        is_first = not (folder / FILE_NAME).exists()
        path = folder / (FILE_NAME if is_first else f"{bundle.name}.{FILE_NAME}")
        for leftover in folder.glob(f"{draft.path.name}*"):
            leftover.unlink()
        draft.create()
        with draft.writing():
            draft.set_setting("origin", str(folder))
            fill(draft)
        draft.path.replace(path)
    return path


def _holding(stores: list[Store], bundle: Path, patience: float) -> Store | None:
    for store in stores:
        if store.value("SELECT 1 FROM bundles WHERE name = ?", bundle.name):
            return Store(bundle, store.path, patience)
    return None
