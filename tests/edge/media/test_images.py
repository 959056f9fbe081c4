import io
import os
import struct
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from doorsight.edge.media.images import ImageError, decode_image, read_image, read_reduced
from doorsight.edge.media.scan import is_video, media_under
from tests.support.photographs import face, film, save

pytestmark = pytest.mark.filterwarnings(
    "ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin"
)  # as doorsight.edge.media.images does

GRAY = face(0)[..., 0]
RGB = (GRAY[..., None] * np.array([1.0, 0.8, 0.5])).astype(np.uint8)
BGR = RGB[..., ::-1]
# What a camera stores under each EXIF orientation, given what is to be shown
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def encoded(picture, kind, **options):
    pillow_heif.register_heif_opener()
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def decoded(data):
    return decode_image(io.BytesIO(data), "photo")[0]


def assert_shows(image, expected):
    assert (image.shape, image.dtype) == (expected.shape, np.uint8)
    assert np.abs(image.astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"quality": 95, "progressive": True}),
        ("JPEG", "CMYK", {"quality": 95}),
        ("HEIF", "RGB", {"quality": 90}),
        ("AVIF", "RGB", {"quality": 90, "speed": 10}),
        ("WEBP", "RGB", {"quality": 95}),
        ("PNG", "RGBA", {}),
        ("PNG", "P", {}),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}),
        ("TIFF", "CMYK", {}),
        ("BMP", "RGB", {}),
        ("PPM", "RGB", {}),
    ],
)
def test_every_format_gives_the_same_picture_whatever_its_name(tmp_path, kind, mode, options):
    picture = Image.fromarray(RGB)
    path = tmp_path / "photo.JPG"
    path.write_bytes(encoded(picture.quantize() if mode == "P" else picture.convert(mode), kind, **options))
    assert_shows(read_image(path), BGR)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm"])
@pytest.mark.parametrize("gain", [1, 16, 257])
def test_deep_gray_keeps_its_tones(tmp_path, suffix, gain):
    values = GRAY if gain == 1 else GRAY.astype(np.uint16) * gain
    assert_shows(read_image(save(tmp_path / f"scan{suffix}", values)), face(0))


def test_deep_color_keeps_its_tones(tmp_path):
    assert_shows(read_image(save(tmp_path / "scan.png", BGR.astype(np.uint16) * 257)), BGR)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(np.ascontiguousarray(STORED[orientation](RGB)))
    options = {} if kind == "TIFF" else {"quality": 95}
    assert_shows(decoded(encoded(stored, kind, exif=exif.tobytes(), **options)), BGR)


def test_what_is_transparent_is_white_not_what_hides_there():
    alpha = np.full_like(GRAY, 255)
    alpha[:30] = 0
    image = decoded(encoded(Image.fromarray(np.dstack([RGB, alpha])), "PNG"))
    assert (image[:30] == 255).all()
    assert (image[30:] == BGR[30:]).all()


def test_a_large_jpeg_is_decoded_small_on_request(tmp_path):
    image, reduction = read_reduced(save(tmp_path / "large.jpg", cv2.resize(BGR, (2000, 2400))), 500)
    assert (image.shape, reduction) == ((600, 500, 3), 4)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_by_the_header_alone(side):
    data = bytearray(encoded(Image.fromarray(GRAY), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(ImageError, match="more than 120 megapixels"):
        decoded(data)


def test_a_cut_photo_is_refused_rather_than_filled_in():
    with pytest.raises(ImageError, match="cut short"):
        decoded(encoded(Image.fromarray(RGB), "JPEG")[:-600])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP", "BMP"]), st.integers(0, 300), st.binary(max_size=4))
def test_a_damaged_photo_gives_a_picture_or_a_sentence(kind, place, damage):
    data = encoded(Image.fromarray(RGB[::4, ::4]), kind)
    try:
        assert decoded(data[:place] + damage + data[place + 2 :]).shape[2] == 3
    except ImageError as error:
        assert str(error).startswith("photo ")


def test_heic_without_the_trainer_extra_says_so(monkeypatch):
    data = encoded(Image.fromarray(RGB), "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match="needs the trainer extra"):
        decoded(data)


def test_a_folder_gives_its_photos_and_videos_alone(tmp_path):
    wanted = [save(tmp_path / name, BGR, ".jpg") for name in ("a.JPEG", "deep/er/b.png", "no extension", "photo.dat")]
    wanted.append(film(tmp_path / "z.avi", [BGR]).rename(tmp_path / "z.jpg"))
    for name in ("._a.JPEG", ".hidden/c.jpg", "Thumbs.db", "__MACOSX/d.jpg", "@eaDir/e.jpg", "a.JPEG:Zone.Identifier"):
        save(tmp_path / name, BGR, ".jpg")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "deep" / "circle").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.jpg")
    assert media_under(tmp_path) == wanted
    assert [is_video(path) for path in wanted] == [False] * 4 + [True]
