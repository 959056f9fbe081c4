"""Downloads, against a server on loopback."""

import hashlib
import http.server
import re
import threading
from dataclasses import replace

import pytest

from doorsight.edge.errors import ModelError
from doorsight.edge.vision.models import missing_liveness
from doorsight.export import downloads
from doorsight.export.downloads import HUB, MINIFASNETS, SFACE, YUNET, Pinned, fetch
from doorsight.export.models import prepare_models

WEIGHTS = bytes(range(256)) * 400
FILE = Pinned(f"{HUB}/maker/model/resolve/main/model.onnx", len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest())


class Hub(http.server.BaseHTTPRequestHandler):
    """Redirects to its storage, as the real one does."""

    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.status is None:
            self.server.finished.wait()
        elif self.path.startswith("/gone"):
            self.send_error(404)
        elif self.path.startswith("/maker"):
            self.send_response(302)
            self.send_header("Location", "/storage")
            self.end_headers()
        else:
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(WEIGHTS)))
            self.end_headers()
            self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        server.status = 200
        server.body = WEIGHTS
        server.finished = threading.Event()
        server.kept = tmp_path / "doorsight/models"
        server.url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_the_kept_copy_goes_bad(hub):
    assert fetch([FILE], None) == fetch([FILE], None) == {FILE: WEIGHTS}
    assert hub.asked == ["/maker/model/resolve/main/model.onnx", "/storage"]
    (hub.kept / FILE.name).write_bytes(WEIGHTS[::-1])
    assert fetch([FILE], None) == {FILE: WEIGHTS}
    assert (hub.kept / FILE.name).read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, WEIGHTS[::-1], "SHA-256"),
        (200, WEIGHTS[:999], "SHA-256"),
        (404, b"", "Not Found"),
        (None, b"", "timed out"),
    ],
    ids=["altered", "cut", "gone", "silent"],
)
def test_a_failed_download_keeps_nothing_and_says_what_to_put_where(hub, monkeypatch, status, body, cause):
    hub.status = status
    hub.body = body
    if status is None:
        monkeypatch.setattr(downloads, "TIMEOUT", 0.2)
    with pytest.raises(ModelError) as error:
        fetch([FILE], None)
    assert all(words in str(error.value) for words in (cause, FILE.url, str(hub.kept), "--models"))
    assert not hub.kept.exists()


def test_the_first_failure_ends_the_tries_and_names_all_that_is_missing(hub):
    hub.status = 503
    with pytest.raises(ModelError, match=f"{YUNET.name} and .*{SFACE.name}"):
        fetch([replace(file, second_url=f"{hub.url}zoo") for file in (YUNET, SFACE)], None)
    assert len(hub.asked) == 2 and YUNET.name in hub.asked[0]


def test_the_second_source_serves_when_the_first_does_not_and_is_checked_alike(hub):
    file = replace(FILE, url=f"{HUB}/gone/model.onnx", second_url=f"{hub.url}zoo")
    hub.body = WEIGHTS[::-1]
    with pytest.raises(ModelError, match="SHA-256"):
        fetch([file], None)
    hub.body = WEIGHTS
    assert fetch([file], None) == {file: WEIGHTS}
    assert hub.asked == ["/gone/model.onnx", "/zoo"] * 2


def test_every_source_names_a_commit():
    files = [YUNET, SFACE, *MINIFASNETS.values(), downloads.CELEBA_SPOOF]
    assert all(re.search("/[0-9a-f]{40}/", url) for file in files for url in (file.url, file.second_url or file.url))


def test_offline_means_no_request(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        fetch([FILE], None)
    assert not hub.asked


def test_a_folder_is_never_completed_by_a_download(hub, tmp_path):
    with pytest.raises(ModelError, match=r"model\.onnx is missing; save https://"):
        fetch([FILE], tmp_path)
    (tmp_path / FILE.name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ModelError, match="is not the pinned file"):
        fetch([FILE], tmp_path)
    assert not hub.asked


def test_without_the_liveness_files_training_stops_unless_that_is_meant(model_folder, tmp_path, monkeypatch):
    for file in (YUNET, SFACE):
        (tmp_path / file.name).symlink_to(model_folder / file.name)
    monkeypatch.setenv("DOORSIGHT_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match=f"{MINIFASNETS[2.7].url} and {MINIFASNETS[4.0].url} .*--no-liveness"):
        prepare_models("sface", cropped=False, liveness=True, folder=None)
    models = prepare_models("sface", cropped=False, liveness=False, folder=None)
    assert not models.liveness
    assert not models.cropped


def test_pixels_on_crops_need_no_file_and_sface_is_never_replaced_by_them(tmp_path):
    assert list(prepare_models("pixels", cropped=True, liveness=True, folder=tmp_path).graphs) == ["embedder"]
    with pytest.raises(ModelError, match=SFACE.name) as error:
        prepare_models("sface", cropped=True, liveness=True, folder=tmp_path)
    assert "liveness" not in str(error.value).replace(str(tmp_path), "")


def test_a_bundle_without_the_optional_network_says_so_until_it_is_there(model_folder, tmp_path):
    def note(*, liveness=True):
        return missing_liveness(prepare_models("pixels", cropped=False, liveness=liveness, folder=tmp_path).graphs)

    for file in (YUNET, *MINIFASNETS.values()):
        (tmp_path / file.name).symlink_to(model_folder / file.name)
    assert downloads.CELEBA_SPOOF.name in note()
    assert note(liveness=False) is None
    (tmp_path / downloads.CELEBA_SPOOF.name).symlink_to(model_folder / downloads.CELEBA_SPOOF.name)
    assert note() is None
