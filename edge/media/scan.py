"""Which files in a folder are photos and videos."""

import os
from collections.abc import Iterator
from pathlib import Path

from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import looks_like_image

PHOTO_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
VIDEO_SUFFIXES = {
    *(".264", ".265", ".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"),
}
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
# What file managers, photo programs and doorsight itself leave beside photos
CLUTTER = {"$recycle.bin", "@eadir", "__macosx", "desktop.ini", "ehthumbs.db", "icon\r", "thumbs.db"}
CLUTTER_ENDINGS = (".aae", ".bundle", ".json", ".xmp", "zone.identifier")


def files_under(folder: Path) -> Iterator[Path]:
    """Every file at any depth, in a fixed order, but for hidden ones and clutter. Follows links, but not in circles."""
    if not folder.is_dir():
        raise DoorsightError(f"{folder} is not a folder; check the path.")
    return _walk(folder, frozenset())


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        if not above:
            raise
        yield folder  # whoever reads it reports why it can't be
        return
    for entry in entries:
        path = folder / entry.name
        if is_clutter(entry.name):
            continue
        if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            yield from _walk(path, above | {real})
        elif not entry.name.lower().endswith(CLUTTER_ENDINGS) and (entry.is_symlink() or entry.is_file()):
            yield path


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def is_media(path: Path) -> bool:
    """Whether a file is named as a photo or video, starts like one, or might be one but can't be opened."""
    if path.suffix.lower() in MEDIA_SUFFIXES:
        return True
    head = _head(path)
    return head is None or looks_like_image(head) or _looks_like_video(head)


def is_video(path: Path) -> bool:
    head = _head(path)
    if head is None or looks_like_image(head):
        return False
    return _looks_like_video(head) or path.suffix.lower() in VIDEO_SUFFIXES


def media_under(folder: Path) -> list[Path]:
    return list(filter(is_media, files_under(folder)))


def media_in(folder: Path) -> list[Path]:
    """`media_under`, for a folder that must hold some."""
    files = media_under(folder)
    if not files:
        raise DoorsightError(f"{folder} holds no photo or video; check the path.")
    return files


def _looks_like_video(head: bytes) -> bool:
    return head[4:8] == b"ftyp" or head[8:12] == b"AVI " or head.startswith(b"\x1a\x45\xdf\xa3")


def _head(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(12)
    except OSError:
        return None
