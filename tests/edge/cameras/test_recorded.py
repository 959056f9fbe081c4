import os
import shutil
import struct
import subprocess
import weakref
from contextlib import closing

import cv2
import numpy as np
import pytest

from doorsight.edge.cameras.frame import CameraError, Frame
from doorsight.edge.cameras.recorded import folder_frames, video_frames
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.cameras.sources import open_camera
from tests.support.programs import ffmpeg

CONTAINERS = {
    "a.mkv": (),
    "a.mp4": (),
    "fast.mp4": ("-movflags", "faststart"),
    "fragments.mp4": ("-movflags", "frag_keyframe+empty_moov"),
    "a.avi": ("-c:v", "mpeg4"),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_whole_video_gives_every_frame_and_a_cut_one_says_so(encode, name):
    path = encode(name, *CONTAINERS[name])
    assert np.diff([frame.time for frame in video_frames(path)]) == pytest.approx([0.05] * 19, abs=0.002)

    os.truncate(path, path.stat().st_size * 8 // 10)
    with pytest.raises(CameraError, match=r"cut short|damaged"):
        list(video_frames(path))


def test_a_cut_video_first_gives_what_it_has(encode):
    path, frames = encode("a.mkv"), []
    os.truncate(path, path.stat().st_size * 8 // 10)
    with pytest.raises(CameraError, match="cut short"):
        frames.extend(video_frames(path))
    assert 5 < len(frames) < 20


def test_a_video_that_is_damaged_in_the_middle_is_not_taken_for_a_short_one(encode):
    path = encode("a.mp4", "-vf", "loop=9:20,noise=alls=30:allf=t")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    frames = []
    with pytest.raises(CameraError, match="damaged"):
        frames.extend(video_frames(path))
    assert frames[-1].time > 9


def test_longer_sound_or_an_unknown_length_is_no_cut(encode):
    assert len(list(video_frames(encode("a.mkv", inputs=("-f", "lavfi", "-i", "sine=duration=4"))))) == 20
    assert len(list(video_frames(encode("a.mkv", "-live", 1)))) == 20


def test_frames_keep_uneven_timestamps_and_get_them_where_there_are_none(encode):
    uneven = encode("a.mkv", "-vf", "setpts=PTS+gte(N\\,10)*5/TB", "-fps_mode", "passthrough")
    assert [frame.time for frame in video_frames(uneven)][9:11] == pytest.approx([0.45, 5.5])
    assert all(np.diff([frame.time for frame in video_frames(encode("raw.h264"))]) > 0)


@pytest.mark.parametrize("content", [b"", b"not a video\n" * 100])
def test_junk_gets_one_sentence_and_no_noise_from_the_decoder(tmp_path, capfd, content):
    (path := tmp_path / "junk.mp4").write_bytes(content)
    with pytest.raises(CameraError, match="not a video"):
        list(video_frames(path))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "100%d", "concat:a|b", "客人"])
def test_any_file_name_works(encode, tmp_path, name):
    assert len(list(video_frames(shutil.copy(encode("a.mkv"), tmp_path / f"{name}.mkv")))) == 20
    (tmp_path / f"{name}.png").write_bytes(cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1])
    assert len(list(folder_frames(tmp_path))) == 1


def test_a_folder_plays_in_natural_order_past_clutter_and_broken_frames(tmp_path, caplog):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"frame{number}.PNG"), np.full((8, 8), number, np.uint8))
    for name in ("._frame1.png", "Thumbs.db", "frame3.jpg"):
        (tmp_path / name).touch()
    frames = [(frame.time, frame.image[0, 0].tolist()) for frame in folder_frames(tmp_path, fps=10)]
    assert frames == [(0, [1] * 3), (0.1, [2] * 3), (0.3, [10] * 3)]
    assert len(caplog.records) == 1 and "frame3.jpg" in caplog.text


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(CameraError, match="no readable picture"):
        list(folder_frames(tmp_path))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_is_clockwise(chart, degrees):
    with closing(open_camera(CameraSettings(str(chart[0]), rotation=degrees))) as camera:
        assert np.array_equal(next(iter(camera)).image, np.rot90(chart[1], -degrees // 90))


def test_a_frame_is_converted_once_and_only_when_looked_at():
    calls = []
    frame = Frame(0, lambda: calls.append(1) or np.zeros((2, 4, 3), np.uint8)).turned(90)
    assert not calls
    assert frame.image is frame.image
    assert len(calls) == 1


def test_a_recording_does_not_hold_on_to_its_first_picture(encode):
    with closing(open_camera(CameraSettings(str(encode("a.mkv"))))) as camera:
        frames = iter(camera)
        first = weakref.ref(next(frames).image)
        next(frames)
        assert first() is None


def test_the_decoder_uses_the_threads_that_it_is_given(encode):
    def extra_threads(threads):
        before = set(os.listdir("/proc/self/task"))  # noqa: PTH208
        with closing(video_frames(path, threads)) as frames:
            assert next(frames).image.any()
            return len(set(os.listdir("/proc/self/task")) - before)  # noqa: PTH208

    path = encode("a.mkv")
    assert extra_threads(1) == 0
    assert extra_threads(3) >= 2


@pytest.mark.parametrize("source", ["rtsp:/me:hunter2@camera/1", "me:hunter2@camera", "camera/?password=hunter2"])
def test_a_mistyped_url_is_not_repeated(source):
    with pytest.raises(CameraError, match="does not exist") as error:
        open_camera(CameraSettings(source))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.avi", "a.m2ts", "a.flv", "a.h264"])
def test_a_squeezed_video_gets_its_true_shape_in_any_container(encode, name):
    path = encode(name, "-vf", "scale=64:96,setsar=2", "-c:v", "libx264")
    assert [frame.image.shape for frame in video_frames(path)] == [(96, 128, 3)] * 20


@pytest.mark.parametrize(
    ("size", "stated", "aspect", "shape"),
    [
        ("128x48", "1/2", None, (96, 128)),
        ("64x96", "0", None, (96, 64)),
        ("64x96", "0", "4:3", (96, 128)),
        ("64x96", "3", "4:3", (96, 128)),
        ("64x96", "50", None, (96, 64)),
        ("960x1080", "0", None, (1080, 1920)),
        ("960x1080", "1", None, (1080, 960)),
        ("960x1080", "0", "8:9", (1080, 960)),
    ],
)
def test_the_shape_is_the_operators_or_the_streams_or_that_of_a_recorders_format(encode, size, stated, aspect, shape):
    path = encode("a.mkv", "-vf", f"setsar={stated}", "-frames:v", 1, size=size)
    with closing(open_camera(CameraSettings(str(path), aspect=aspect))) as camera:
        assert [frame.image.shape[:2] for frame in camera] == [shape]


@pytest.mark.parametrize("aspect", ["wide", "16:0", "0:9", "100:1", "1.78", ""])
def test_an_aspect_that_is_no_shape_is_refused(aspect):
    with pytest.raises(ValueError, match="16:9"):
        CameraSettings(aspect=aspect)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_rotation_tag_is_followed_as_a_player_does_also_when_squeezed(encode, tmp_path, degrees):
    plain, tagged, shown = encode("a.mp4", "-vf", "scale=64:96,setsar=2"), tmp_path / "a.mp4", tmp_path / "a.png"
    cos, sin = round(np.cos(np.radians(degrees))) << 16, round(np.sin(np.radians(degrees))) << 16
    data = bytearray(plain.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, cos, sin, 0, -sin, cos)
    tagged.write_bytes(data)
    size = "128x96" if degrees == 180 else "96x128"
    subprocess.run(ffmpeg("-i", tagged, "-frames:v", 1, "-s", size, shown), check=True)
    frames = video_frames(tagged)
    assert cv2.absdiff(next(frames).image, cv2.imread(str(shown))).mean() < 10
