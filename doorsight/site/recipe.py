"""What `train` is to do: the flags that were given, those of the last time, and what the site's folder holds."""

import json
import os
import shlex
import tempfile
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from doorsight.edge.bundle.format import MANIFEST, SIGNATURE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.scan import MEDIA_SUFFIXES
from doorsight.edge.recognition.kernels import Kernel
from doorsight.site.store import PEOPLE, SIGHTINGS, SIGNING_KEY, Store

BUILT_IN_FEATURES = ("sface", "pixels")
REPORT_TITLE = b"<title>doorsight training report</title>"
OTHER_KINDS = {*MEDIA_SUFFIXES, ".csv", ".json", ".key", ".onnx", ".sqlite", ".toml"}


class Recipe(msgspec.Struct, frozen=True):
    """The arguments of `train`, to train the same way again."""

    people: Path
    sightings: list[Path] = []
    generic: Path | None = None
    strangers: Path | None = None
    fpir: float = 0.001
    features: str = "sface"
    cropped: bool = False
    liveness: bool = True
    kernel: Kernel = Kernel()
    models: Path | None = None
    report: Path | None = None
    sign: Path | None = None
    unset: list[str] = []  # flags that were taken back, and so get no default from the site's folder
    earlier_sightings: list[Path] = []  # sources that were learned from once, and that an erasure still searches


REMEMBERED = [field for field in Recipe.__struct_fields__ if field not in ("people", "unset", "earlier_sightings")]


def read_recipe(store: Store, bundle: str) -> Recipe | None:
    text = store.value("SELECT recipe FROM bundles WHERE name = ?", bundle)
    if text is None:
        return None
    plain = json.loads(text) | {"people": store.setting("people")}
    recipe = msgspec.convert(plain, Recipe, dec_hook=lambda _, stored: store.placed(stored))
    if recipe.features in BUILT_IN_FEATURES:
        return recipe
    return replace(recipe, features=str(store.placed(recipe.features)))


def write_recipe(store: Store, bundle: str, recipe: Recipe) -> None:
    """The folder of photos is the site's, so it is stored once for all its bundles."""
    plain = msgspec.to_builtins(recipe, enc_hook=store.stored)
    if recipe.features not in BUILT_IN_FEATURES:
        plain["features"] = store.stored(Path(recipe.features))
    with store.writing():
        store.set_setting("people", plain.pop("people"))
        statement = (
            "INSERT INTO bundles (name, recipe) VALUES (?, ?) ON CONFLICT DO UPDATE SET recipe = excluded.recipe"
        )
        store.execute(statement, bundle, json.dumps(plain))


def settle(site: Path, last: Recipe | None, given: dict[str, Any], unset: Collection[str]) -> tuple[Recipe, list[str]]:
    """The recipe, and the flags in it that were not given."""
    for flag in unset:
        if flag not in REMEMBERED or flag in given:
            cause = "is also given" if flag in given else f"is not one of {', '.join(REMEMBERED)}"
            raise DoorsightError(f"Can't unset {flag!r}, which {cause}.")
    dropped = {*unset, *(last.unset if last else ())} - given.keys()
    defaults = asdict(Recipe(site / PEOPLE))
    kept: dict[str, Any] = {}
    if last:
        kept = {field: _nearby(value) for field, value in asdict(last).items() if value != defaults[field]}
    people = (defaults | kept | given)["people"]
    if people.resolve() == (site / PEOPLE).resolve():  # In the usual layout, the other folders are found too.
        if (site / SIGHTINGS).is_dir():
            kept.setdefault("sightings", [site / SIGHTINGS])
        if (site / SIGNING_KEY).exists():
            kept.setdefault("sign", site / SIGNING_KEY)
    kept = {field: value for field, value in kept.items() if field not in dropped and field not in given}
    flags = [_as_flag(field, kept[field]) for field in REMEMBERED if field in kept]

    fields: dict[str, Any] = defaults | kept | given | {"unset": sorted(dropped)}
    earlier = [*last.earlier_sightings, *last.sightings] if last else []
    in_use = {source.resolve() for source in fields["sightings"]}
    fields["earlier_sightings"] = [source for source in dict.fromkeys(earlier) if source.resolve() not in in_use]
    return Recipe(**fields), flags


def check(recipe: Recipe, output: Path) -> None:
    """Find the mistakes that would otherwise show only after all the work."""
    sources = [("sightings", source) for source in recipe.sightings]
    sources += [(flag, getattr(recipe, flag)) for flag in ("generic", "strangers", "sign")]
    for flag, source in sources:
        if source and not source.exists():
            raise DoorsightError(f"{source} does not exist; check the path, or train with --unset {flag}.")
    if recipe.sign:
        from doorsight.edge.bundle.signing import sign

        sign(b"", recipe.sign)
    check_bundle_path(output)
    if recipe.report:
        if recipe.report.resolve() == output.resolve():
            raise DoorsightError(f"The report would overwrite the bundle {output}; name another file.")
        _check_output(recipe.report, "report", lambda path: REPORT_TITLE in _head(path))


def lost_signature(recipe: Recipe, output: Path) -> list[str]:
    """A warning, if the record that named the signing key has been lost."""
    if not recipe.sign and "sign" not in recipe.unset:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(output) as archive:
            if SIGNATURE in archive.namelist():
                return [
                    "The last bundle was signed, and this one is not, so doors may refuse it; train with --sign KEY."
                ]
    return []


def check_bundle_path(output: Path) -> None:
    _check_output(output, "bundle", lambda path: path.suffix == ".bundle" or is_bundle(path))


def is_bundle(path: Path) -> bool:
    """Also one that was cut short: it starts as a zip whose first member is the manifest."""
    head = _head(path)
    return head.startswith(b"PK") and head[30:].startswith(MANIFEST.encode())


def _check_output(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    target = Path(os.path.realpath(path))  # a link is written through
    if target.is_dir() or target.suffix.lower() in MEDIA_SUFFIXES:
        raise DoorsightError(f"{path} names a folder, a photo or a video; name a file to write instead.")
    is_free = not target.exists() or (target.is_file() and (not target.stat().st_size or is_of_kind(target)))
    if not is_free or target.suffix.lower() in OTHER_KINDS:
        raise DoorsightError(f"{path} is not a {kind}, and stays as it is; name another file.")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise DoorsightError(f"Can't write {path} ({error.strerror}); choose another place.") from error


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _nearby(value: object) -> object:
    """Paths under the working folder as they would be typed there."""
    if isinstance(value, list):
        return list(map(_nearby, value))
    return value.relative_to(Path.cwd()) if isinstance(value, Path) and value.is_relative_to(Path.cwd()) else value


def _as_flag(field: str, value: object) -> str:
    if isinstance(value, list):
        return " ".join(_as_flag(field, each) for each in value)
    if isinstance(value, bool):
        return f"--{field}" if value else f"--no-{field}"
    return f"--{field} {shlex.quote(value.name if isinstance(value, Kernel) else str(value))}"
