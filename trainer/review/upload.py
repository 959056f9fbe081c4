"""Putting a photo into the people folder, if `train` would take it."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import decode_image
from doorsight.edge.media.scan import PHOTO_SUFFIXES, is_clutter
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.text import checked_name, folded, normalized
from doorsight.edge.vision.models import Models
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.data import cache
from doorsight.trainer.data.enrollment import Listing, enroll, list_people, name_of, read_generic
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.record import Recipe, Spot

MAX_NAME_BYTES = 255  # of a folder's name


def name_for(typed: str, known: Iterable[str]) -> str:
    """The spelling of someone who is known already, or else a name that a folder can have."""
    name = normalized(typed)
    if same := [other for other in known if folded(other) == folded(name)]:
        return name if name in same else same[0]
    if not name:
        raise DoorsightError("Type the person's name.")
    if Path(name).name != name or "\\" in name or is_clutter(name) or len(name.encode()) > MAX_NAME_BYTES:
        raise DoorsightError("A name becomes a folder, so it can't hold a slash, start with a dot or be very long.")
    return checked_name(name)


def add_photo(recipe: Recipe, name: str, photo: bytes, suffix: str, models: Models) -> Spot:
    """Keep `photo` as one of `name`'s, and say where their face is in it."""
    decode_image(io.BytesIO(photo), "That file", side=64)
    people = recipe.people
    own = list_people(people).people.get(name, [])
    if any(file.is_file() and file.stat().st_size == len(photo) and file.read_bytes() == photo for file in own):
        raise DoorsightError(f"{name} has this photo already; choose another.")
    folders = (entry for entry in people.iterdir() if entry.is_dir() and name_of(entry) == name)
    folder = next(folders, None) or private_folder(people / name)
    path = folder / (sha256(photo)[:12] + (suffix.lower() if suffix.lower() in PHOTO_SUFFIXES else ".jpg"))
    try:
        write_private(path, photo)
        return _enrolled_spot(path, Listing({name: [*own, path]}, []), models, recipe.generic)
    except BaseException:
        remove_photo(path)
        raise


def remove_photo(path: Path) -> None:
    cache.forget([path])
    path.unlink(missing_ok=True)
    with suppress(OSError):  # it stays if it holds anything else
        path.parent.rmdir()


def _enrolled_spot(path: Path, listing: Listing, models: Models, generic: Path | None) -> Spot:
    (name,) = listing.people
    with cache.Cache() as features:
        reader = FeatureReader(models, features)
        (reading,) = reader.portraits([path], "People")
        if not reading.shots:
            raise DoorsightError("No face can be found in this photo; use a clear one, taken from the front.")
        prior = prior_for(models.extractor, read_generic(reader, generic) if generic else None)
        with suppress(DoorsightError):  # nothing could be enrolled
            for _, spot, _ in enroll(reader, listing, prior.likeness).photos:
                if spot.file == path:
                    return spot
    if len(reading.shots) > 1:
        raise DoorsightError(f"This photo shows several people, and it is not clear which is {name}; crop it.")
    raise DoorsightError(
        f"This face doesn't match the photos of {name}; use a clearer one, or another name if it is someone else."
    )
