"""Looking for a person's name and ids in the files around a site, which doorsight does not manage."""

import html
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from doorsight.edge.errors import BundleError
from doorsight.edge.remote.erasing import people_in_bundle
from doorsight.edge.system.files import DRAFTS
from doorsight.edge.text import composed, folded
from doorsight.site.backup.cipher import MAGIC as BACKUP
from doorsight.site.bundle import bundle_names
from doorsight.site.opening import records_in
from doorsight.site.recipe import REPORT_TITLE, is_bundle, read_recipe
from doorsight.site.store import EARLIER_FILES, SCRATCH, SIGHTINGS, Store

SQLITE = b"SQLite format 3\0"
SPREADSHEETS = (".docx", ".ods", ".odt", ".xlsx", ".xlsm")
TEXTS = (".bak", ".csv", ".htm", ".html", ".json", ".log", ".md", ".tsv", ".txt", ".xls", ".sqlite-wal")
ENCODINGS = ("utf-8", "utf-16-le", "cp1252", "cp1250")  # what spreadsheets save
APOSTROPHE = "['\u2019\u02bc]"  # A spreadsheet makes a straight one curly.


class Mentions:
    """Tells whether a file holds a person. `others` are names within which theirs does not count, as in Ada Byrne."""

    def __init__(self, names: Collection[str], ids: Collection[str], others: Collection[str]) -> None:
        self._names = set(map(folded, names))
        self._ids = set(ids)
        words = "|".join(map(_any_spelling, [*names, *ids]))
        self._pattern = re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.IGNORECASE)
        self._longer = [name for name in others if self._pattern.search(name) and folded(name) not in self._names]

    def in_text(self, text: str) -> bool:
        for name in self._longer:
            text = text.replace(name, "")
        return bool(self._pattern.search(text))

    def in_file(self, file: Path) -> bool:
        with suppress(OSError, BundleError, zipfile.BadZipFile):
            people = people_in_bundle(file) if is_bundle(file) else []
            if people:
                return any(person_id in self._ids or folded(name or "") in self._names for name, person_id in people)
            return any(map(self.in_text, _texts(file)))
        return False


def leftovers(store: Store, mentions: Mentions) -> list[Path]:
    """What doorsight wrote once and no longer uses: older bundles and reports, and half-written files."""
    recipes = filter(None, (read_recipe(store, name) for name in bundle_names(store)))
    reports = [recipe.report.resolve() for recipe in recipes if recipe.report]
    folders = {store.folder.resolve(), *(report.parent for report in reports)}
    in_use = {*reports, *_files_in_use(store)}

    paths = [draft for folder in folders for draft in folder.glob(DRAFTS)]
    paths += store.people_folder.rglob(DRAFTS)
    paths += store.folder.glob(f"{SCRATCH}*")
    paths += (store.folder / SIGHTINGS).glob("*/.*Z-*")
    if any(map(mentions.in_file, _files((store.folder / EARLIER_FILES).rglob("*")))):
        paths.append(store.folder / EARLIER_FILES)  # Its other files may hold them in ways that no search finds.
    for file in _files_beside(store, (entry for folder in folders for entry in folder.iterdir())):
        is_output = REPORT_TITLE in _head(file) or (file.parent == store.folder.resolve() and is_bundle(file))
        if is_output and file not in in_use and mentions.in_file(file):
            paths.append(file)
    return sorted(set(paths))


def remains(store: Store, mentions: Mentions) -> list[Path]:
    """The files beside the record and among the photos that name them, or may. They are the operator's."""
    bundles = {(store.folder / name).resolve() for name in bundle_names(store)}
    entries = [*store.folder.iterdir(), *store.people_folder.rglob("*"), *(store.folder / EARLIER_FILES).rglob("*")]
    files = [file for file in _files_beside(store, entries) if file.resolve() not in bundles]
    return sorted({file for file in files if _head(file).startswith(BACKUP) or mentions.in_file(file)})


def _files_in_use(store: Store) -> Iterator[Path]:
    for record in records_in(store.folder):
        yield from ((store.folder / name).resolve() for name in bundle_names(record))


def _any_spelling(name: str) -> str:
    """As a regular expression."""
    words = [re.sub(APOSTROPHE, APOSTROPHE, re.escape(word)) for word in composed(name).split()]
    return r"\s+".join(words)


def _files_beside(store: Store, entries: Iterable[Path]) -> list[Path]:
    """The record's own files are never opened: closing one would drop the locks that SQLite holds in this program."""
    record = store.path.resolve()
    record_files = {record.with_name(record.name + suffix) for suffix in ("", "-wal", "-shm")}
    return [file for file in _files(entries) if file.resolve() not in record_files]


def _files(entries: Iterable[Path]) -> list[Path]:
    return [entry for entry in entries if entry.is_file() and not entry.is_symlink()]


def _head(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(4096)
    return b""


def _texts(file: Path) -> Iterator[str]:
    """Other kinds of file are not searched, as a short name turns up in random bytes."""
    suffix = file.suffix.lower()
    if suffix in SPREADSHEETS:
        with zipfile.ZipFile(file) as archive:
            for name in filter(lambda name: name.endswith(".xml"), archive.namelist()):
                yield html.unescape(re.sub("<[^>]*>", " ", archive.read(name).decode(errors="replace")))
    elif suffix in TEXTS or _head(file).startswith(SQLITE) or is_bundle(file):
        data = file.read_bytes()
        for encoding in ENCODINGS:
            yield composed(html.unescape(data.decode(encoding, "replace")))
