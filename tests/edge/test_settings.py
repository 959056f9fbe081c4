import re
import subprocess
import sys
from pathlib import Path

import pytest

from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.settings import Settings, SettingsError, load_settings, overridden, state_home

TEXT = (
    'door = "Tür"\nstate = "state"\n\n[camera]\nsource = "clip.mkv"\nrotation = 90\n\n[bus]\nkeys = "/k/front.door"\n'
)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "door.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "door.toml")

    return load


def test_relative_paths_count_from_the_file_but_cameras_stay_as_they_are(load, tmp_path):
    settings = load(TEXT)
    assert (settings.state, settings.bus.keys) == (tmp_path / "state", Path("/k/front.door"))
    assert settings.camera.source == str(tmp_path / "clip.mkv")
    for source in (0, "1", "picamera", "/dev/video2", "rtsp://camera/1"):
        assert load(f"camera.source = {source!r}").camera.source == source


def test_a_file_from_windows_reads_the_same(load):
    assert load(TEXT.replace("\n", "\r\n"), "utf-8-sig") == load(TEXT)
    with pytest.raises(SettingsError, match="UTF-8"):
        load(TEXT, "utf-16")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("dor = 1", "no setting dor"),
        ("[camera]\nrotate = 90", "no setting camera.rotate"),
        ("[collect]\nenable = true", "no setting collect.enable"),
        ("[camera]\nrotation = 45", "camera.rotation is wrong"),
        ('threads = "4"', "threads is wrong"),
        ("state = 1", "state is wrong"),
        ('trusted_key = ""', "trusted_key is wrong"),
        ("[watch]\nregion = [0.5, 0, 1, 1]", "watch is wrong (region"),
        ("[[relay.allow]]\n[[relay.allow]]\nperson = 'Ada'", "no setting relay.allow[1].person"),
        ("\n\n[camera\n", "line 3"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, place):
    with pytest.raises(SettingsError, match=rf"door\.toml.*{re.escape(place)}"):
        load(text)


def test_a_broken_line_does_not_show_its_password(load):
    with pytest.raises(SettingsError) as error:
        load("[camera]\nsource = rtsp://me:hunter2@camera")
    assert "hunter2" not in str(error.value)


def test_only_flags_that_were_given_override():
    camera = overridden(CameraSettings("a", rotation=90, fps=5), source=None, rotation=0)
    assert camera == CameraSettings("a", rotation=0, fps=5)


def test_a_live_door_keeps_a_journal_unasked_and_a_trial_does_not():
    assert Settings(camera=CameraSettings("clip.mkv")).state_folder is None
    assert Settings(camera=CameraSettings(0)).state_folder == state_home() / "front"
    for door in ("..", "../up", "/root"):
        assert Settings(door, camera=CameraSettings(0)).state_folder.resolve().parent == state_home().resolve()


def test_reading_settings_loads_no_vision_library():
    """The relay must be able to lock when onnxruntime crashes on import, and quickly."""
    code = "import sys, doorsight.edge.settings; sys.exit({'cv2', 'numpy', 'onnxruntime'} & set(sys.modules) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
