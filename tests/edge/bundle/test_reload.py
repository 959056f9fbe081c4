import os
import shutil
import threading
import zipfile
from contextlib import closing

import pytest

from doorsight.edge.bundle import reload
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.bundle.reload import NEWEST_FILE, Reloader
from doorsight.edge.bus.keys import set_up_keys
from doorsight.edge.daemon import run
from doorsight.edge.errors import DoorsightError
from doorsight.export.bundle import write_bundle
from tests.support.programs import wait_for


@pytest.fixture
def bundles(bundle):
    with closing(Reloader(bundle, 1, None, None)) as bundles:
        yield bundles


def test_new_people_come_with_the_same_running_models(bundles, bundle, export):
    before = bundles.current
    assert not bundles.refresh(wait=True)
    new_id = export(bundle, "Cy")
    wait_for(bundles.refresh, "the bundle is taken up")
    assert (bundles.current.id, bundles.current.classifier.people) == (new_id, ["Cy"])
    assert bundles.current.networks is before.networks


def test_models_that_are_running_already_are_still_checked(bundles, bundle):
    with zipfile.ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(bundle, "w") as archive:
        for name, data in (files | {"embedder.onnx": b"other"}).items():
            archive.writestr(name, data)
    assert not bundles.refresh(wait=True)
    assert "embedder.onnx does not match" in bundles.problem


def test_new_models_are_loaded(bundles, bundle, models):
    write_bundle(bundle, models, load_bundle(bundle).classifier)
    assert bundles.refresh(wait=True)
    assert bundles.current.networks.detector


@pytest.mark.parametrize("spoil", [os.remove, lambda path: os.truncate(path, 500), lambda path: path.write_text("x")])
def test_a_bad_bundle_is_refused_until_a_good_one_comes(bundles, bundle, export, spoil):
    before = bundles.current
    spoil(bundle)
    assert not bundles.refresh(wait=True)
    assert bundles.current is before and "refused" in bundles.problem
    export(bundle, "Cy")
    assert bundles.refresh(wait=True) and bundles.problem is None


def test_frames_go_on_while_a_bundle_loads_yet_a_removed_person_is_not_admitted(
    bundle, export, visits, endpoint, monkeypatch
):
    """The load is held up until the loop, about to admit Bob on the old bundle, waits for it."""
    events, awaited, refresh = [], threading.Event(), Reloader.refresh

    def refreshing(self, *, wait=False):
        if wait and events:
            awaited.set()
        return refresh(self, wait=wait)

    def slow_load(*arguments, **options):
        assert awaited.wait(60)
        return load_bundle(*arguments, **options)

    def remove_bob(event):
        if not events:
            monkeypatch.setattr(reload, "load_bundle", slow_load)
            export(bundle, "Ada")
        events.append(event)

    monkeypatch.setattr(Reloader, "refresh", refreshing)
    run(bundle, visits, bind=endpoint, on_event=remove_bob)
    assert awaited.is_set()
    assert [event.person for event in events if event.person] == ["Ada"]


class TestTrustedKey:
    @pytest.fixture
    def start(self, bundle, export, keys, tmp_path):
        export(tmp_path / "old.bundle", "Ada", "Bob", sign_key=keys / "signing.key")
        export(bundle, "Ada", sign_key=keys / "signing.key")
        return lambda: closing(Reloader(bundle, 1, keys / "signing.pub", tmp_path))

    @pytest.mark.parametrize("flaw", ["not signed", "not signed by", "altered", "older"])
    def test_refuses_while_running_and_after_a_restart(self, start, bundle, export, tmp_path, flaw):
        with start() as bundles:
            if flaw == "older":
                shutil.copy(tmp_path / "old.bundle", bundle)
            elif flaw == "altered":
                bundle.write_bytes(bundle.read_bytes().replace(b'"Ada"', b'"Eve"'))
            else:
                set_up_keys(tmp_path / "other")
                export(bundle, "Cy", sign_key=tmp_path / "other" / "signing.key" if "by" in flaw else None)
            assert not bundles.refresh(wait=True)
            assert flaw in bundles.problem and bundles.current.classifier.people == ["Ada"]
        with pytest.raises(DoorsightError, match=flaw):
            start()

    def test_takes_the_same_and_a_newer_one(self, start, bundle, export, keys):
        with start(), start() as bundles:
            export(bundle, "Cy", sign_key=keys / "signing.key")
            assert bundles.refresh(wait=True)

    @pytest.mark.parametrize(("text", "complaint"), [("", "damaged"), ('{"v": 2}', "newer doorsight")])
    def test_an_unreadable_date_admits_no_bundle(self, start, tmp_path, text, complaint):
        (tmp_path / NEWEST_FILE).write_text(text)
        with pytest.raises(DoorsightError, match=complaint):
            start()

    def test_a_full_disk_neither_delays_a_removal_nor_lets_it_be_undone(self, start, bundle, tmp_path, monkeypatch):
        def full(*_):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(reload, "write_private", full)
        with start() as bundles:
            shutil.copy(tmp_path / "old.bundle", bundle)
            assert not bundles.refresh(wait=True)
            assert bundles.current.classifier.people == ["Ada"]
