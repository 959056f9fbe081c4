"""Reading photos as people have them. A file's content tells its format; its name does not."""

import io
import warnings
from pathlib import Path
from typing import IO, TYPE_CHECKING

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from doorsight.edge.errors import DoorsightError

if TYPE_CHECKING:
    import PIL.Image

MAX_PIXELS = 120_000_000
# Pillow tries these in order and loads its rarer plugins only on reaching them. Some others start programs.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "WEBP", "TIFF", "AVIF", "JPEG2000")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
JPEG_START = b"\xff\xd8\xff"
_SIGNATURES = (JPEG_START, b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"P5\n", b"P6\n")
_JPEG_END = b"\xff\xd9"

# Pillow warns of large pictures, for which we have a limit, and of odd metadata, which does no harm.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


class ImageError(DoorsightError):
    """A file can't be read as a photo."""


def read_image(path: Path | str) -> Image:
    """The photo as a viewer shows it: upright by its EXIF tag, 8-bit BGR, and on white where it is transparent."""
    return read_reduced(Path(path))[0]


def read_reduced(path: Path, side: int | None = None) -> tuple[Image, int]:
    """The photo, and by how much it is reduced. A JPEG decodes faster at a fraction of its size, at least `side`."""
    try:
        with path.open("rb") as file:
            return decode_image(file, path, side)
    except OSError as error:
        raise ImageError(f"{path} can't be opened ({error.strerror}); check the path and its permissions.") from error


def decode_image(file: IO[bytes], name: object, side: int | None = None) -> tuple[Image, int]:
    """`read_reduced` for an open file. Messages call it `name`."""
    from PIL import Image as Pillow
    from PIL import ImageOps, UnidentifiedImageError

    head = file.read(12)
    formats = FORMATS + _heif_format(head, name)
    too_large = f"{name} has more than {MAX_PIXELS // 10**6} megapixels; save a smaller copy."
    try:
        picture = Pillow.open(file, formats=formats)
        width, height = picture.size
        if width * height > MAX_PIXELS:
            raise Pillow.DecompressionBombError
        factor = max(width, height) // side if side else 1
        if factor > 1:
            picture.draft(None, (max(1, width // factor), max(1, height // factor)))
        reduction = round(width / picture.width)
        ImageOps.exif_transpose(picture, in_place=True)
        return _to_bgr(picture), reduction
    except Pillow.DecompressionBombError:
        raise ImageError(too_large) from None
    except UnidentifiedImageError:
        raise ImageError(f"{name} is not a photo, or is damaged; save it again as JPEG or PNG.") from None
    except Exception as error:  # decoders raise all kinds
        whole = _with_end_marker(file) if head.startswith(JPEG_START) else None
        if whole:
            return decode_image(whole, name, side)
        raise ImageError(f"{name} is damaged or cut short ({str(error).strip()}); copy or save it again.") from error


def looks_like_image(head: bytes) -> bool:
    """Whether a file that starts with these 12 bytes is in one of the usual formats."""
    return head.startswith(_SIGNATURES) or head[8:12] in (b"WEBP", b"avif", b"avis", *HEIF_BRANDS)


def _with_end_marker(file: IO[bytes]) -> IO[bytes] | None:
    """A JPEG that lacks only its end marker, mended. Given one, a decoder would also make up any missing pixels."""
    from PIL import Image as Pillow

    file.seek(0)
    data = file.read()
    if data.endswith(_JPEG_END):
        return None
    try:
        # If every pixel is there, it makes no difference what follows.
        pictures = [Pillow.open(io.BytesIO(data + filler * 64 + _JPEG_END)) for filler in (b"\x00", b"\xaa")]
        whole = pictures[0].tobytes() == pictures[1].tobytes()
    except (OSError, ValueError):
        return None
    return io.BytesIO(data + _JPEG_END) if whole else None


def _heif_format(head: bytes, name: object) -> tuple[str, ...]:
    if head[4:8] != b"ftyp" or head[8:12] not in HEIF_BRANDS:
        return ()
    try:
        from pillow_heif import register_heif_opener
    except ModuleNotFoundError:
        remedy = 'run pip install ".[trainer]" in the doorsight folder, or save it as JPEG.'
        raise ImageError(f"{name} is a HEIC photo, which needs the trainer extra; {remedy}") from None
    register_heif_opener()
    return ("HEIF",)


def _to_bgr(picture: "PIL.Image.Image") -> Image:
    from PIL import Image as Pillow

    if picture.mode.startswith(("I", "F")):
        # Pillow would clip these to white. Scanners fill 10, 12 or 16 bits, and floats end at 1 or 255.
        values = np.asarray(picture, np.float32)
        white = next((top for top in (1, 255, 1023, 4095) if values.max() <= top), 65535)
        picture = Pillow.fromarray(cv2.convertScaleAbs(values, alpha=255 / white))
    elif picture.has_transparency_data:
        picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode == "L":
        return cv2.cvtColor(np.asarray(picture), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB")), cv2.COLOR_RGB2BGR)
