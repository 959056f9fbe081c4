"""What goes into a backup: the site's folder, and whatever the site uses that lies outside it."""

import itertools
from collections.abc import Iterator
from pathlib import Path, PurePath

import msgspec
from msgspec.structs import replace

from doorsight.edge.bus.keys import WORKSTATION_FILE
from doorsight.edge.bus.register import REGISTER_FILE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import DRAFTS
from doorsight.site.backup.cipher import MAGIC
from doorsight.site.bundle import bundle_names
from doorsight.site.findings import Findings, stored_findings, write_findings
from doorsight.site.recipe import BUILT_IN_FEATURES, Recipe, read_recipe, write_recipe
from doorsight.site.store import EARLIER_FILES, FILE_NAME, LOCK_FILE, SCRATCH, Store

OUTSIDE = "outside"  # the folder for what a site used, and did not hold
LEFT_OUT = (LOCK_FILE, f"*{FILE_NAME}*", f"{SCRATCH}*", DRAFTS, EARLIER_FILES, "__pycache__")
KEY_FILES = ("signing.*", WORKSTATION_FILE, REGISTER_FILE, "*.door", "*.client")


class Contents:
    def __init__(self, site: Path) -> None:
        self.notes: list[str] = []
        self._site = site
        self._outside: dict[Path, PurePath] = {}  # the name in the archive of each file or folder that was taken in
        self.sources = dict(self._walk(site, PurePath(), ()))  # the file or folder for each name in the archive

    def add_record(self, store: Store, scratch: Path) -> None:
        """Add a copy of it, in which every path leads to where that file will be restored."""
        copy = Store(store.bundle, scratch / store.path.name)
        store.copy_to(copy.path)
        self.sources[PurePath(store.path.name)] = copy.path
        for bundle in bundle_names(copy):  # Restoring writes them from the record.
            self.sources.pop(PurePath(bundle), None)

        recipes = {bundle: read_recipe(copy, bundle) for bundle in copy.column("SELECT name FROM bundles")}
        with copy.writing():
            for bundle, recipe in recipes.items():
                assert recipe
                write_recipe(copy, bundle, self._gathered(recipe))
                findings = msgspec.to_builtins(stored_findings(copy, bundle), enc_hook=self._restored)
                write_findings(copy, bundle, msgspec.convert(findings, Findings, dec_hook=_to_path))
            stored_key = copy.setting("workstation_key")
            if stored_key:
                key = copy.placed(stored_key)
                self._take_in_keys(key)
                copy.set_setting("workstation_key", copy.stored(Path(self._restored(key))))

    def _gathered(self, recipe: Recipe) -> Recipe:
        """Take in all that a recipe uses. Returns the recipe with the paths that it will have after a restore."""
        for source in (recipe.people, *recipe.sightings, recipe.generic, recipe.strangers):
            self._take_in(source)
        if recipe.features not in BUILT_IN_FEATURES:
            model = Path(recipe.features)
            self._take_in(model, *filter(Path.exists, [model.with_suffix(".toml")]))
            recipe = replace(recipe, features=self._restored(model))
        if recipe.sign:
            self._take_in_keys(recipe.sign)
        if recipe.report and not recipe.report.is_relative_to(self._site):
            recipe = replace(recipe, report=None)
        earlier = [source for source in recipe.earlier_sightings if source.is_relative_to(self._site)]
        plain = msgspec.to_builtins(replace(recipe, earlier_sightings=earlier), enc_hook=self._restored)
        return msgspec.convert(plain, Recipe, dec_hook=_to_path)

    def _take_in_keys(self, key: Path) -> None:
        """With all the other keys in its folder, and nothing else: that may be someone's home folder."""
        self._take_in(key, *sorted(file for pattern in KEY_FILES for file in key.parent.glob(pattern)))

    def _take_in(self, source: Path | None, *beside: Path) -> None:
        """Add a file or folder from outside the site, in a numbered folder of its own."""
        if not source or any(map(source.is_relative_to, (self._site, *self._outside))):
            return
        if not source.exists():
            raise DoorsightError(f"{source} is out of reach: connect its disk, or train without it.")
        taken = {place.parent for place in self._outside.values()} | self.sources.keys()
        folders = (PurePath(OUTSIDE, str(number)) for number in itertools.count(1))
        folder = next(folder for folder in folders if folder not in taken)
        for path in (source, *beside):
            self._outside[path] = folder / path.name
            self.sources |= self._walk(path, folder / path.name, ())
        self.notes.append(f"{source} is in it too, and will be restored as {folder / source.name}.")

    def _restored(self, path: Path) -> str:
        """Where a file would be if the backup were restored in place of this site."""
        if not path.is_relative_to(self._site):
            for source, place in self._outside.items():
                if path.is_relative_to(source):
                    return str(self._site / place / path.relative_to(source))
        return str(path)

    def _walk(self, path: Path, name: PurePath, above: tuple[Path, ...]) -> Iterator[tuple[PurePath, Path]]:
        """Links are followed, as what they lead to won't be on another computer."""
        if not path.exists():
            self.notes.append(f"{path} leads nowhere, and is left out.")
        elif path.is_file() and not _is_backup(path):
            yield name, path
        elif path.is_dir():
            is_loop = path.resolve() in above
            is_python_environment = bool(above) and (path / "pyvenv.cfg").exists()
            if is_loop or is_python_environment:
                return
            if name.parts:
                yield name, path
            for entry in sorted(path.iterdir()):
                if not any(map(entry.match, LEFT_OUT)):
                    yield from self._walk(entry, name / entry.name, (*above, path.resolve()))


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _to_path(_: type, text: str) -> Path:
    return Path(text)
