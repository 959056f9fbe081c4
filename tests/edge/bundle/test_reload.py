import os
import shutil
import threading
import zipfile
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from doorsight.edge.access import Keyholder, Policy
from doorsight.edge.bundle import reload
from doorsight.edge.bundle.format import load_bundle, policy_file
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bundle.store import COPY_FILE, NEWEST_FILE
from doorsight.edge.bus.keyring import set_up_keys
from doorsight.edge.daemon import run
from doorsight.edge.errors import DoorsightError
from tests.support.bundles import policy_for, write_bundle
from tests.support.disks import full_disk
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
        with start() as bundles:
            assert flaw in bundles.problem and bundles.current.classifier.people == ["Ada"]
        (tmp_path / COPY_FILE).unlink()
        with pytest.raises(DoorsightError, match=flaw):
            start()

    def test_takes_the_same_and_a_newer_one(self, start, bundle, export, keys):
        with start(), start() as bundles:
            export(bundle, "Cy", sign_key=keys / "signing.key")
            assert bundles.refresh(wait=True)

    @pytest.mark.parametrize(("text", "complaint"), [("", "damaged"), ('{"v": 3}', "newer doorsight")])
    def test_an_unreadable_date_admits_no_bundle(self, start, tmp_path, text, complaint):
        (tmp_path / NEWEST_FILE).write_text(text)
        with pytest.raises(DoorsightError, match=complaint):
            start()

    @pytest.mark.parametrize("has_run", [False, True])
    def test_a_full_disk_neither_delays_a_removal_nor_lets_it_be_undone(self, start, bundle, tmp_path, has_run):
        old, new = tmp_path / "old.bundle", bundle.rename(tmp_path / "new.bundle")
        if has_run:
            shutil.copy(old, bundle)
            with start():
                pass
        new.replace(bundle)
        with full_disk(), start() as bundles:
            assert "check the disk" in bundles.problem
            old.replace(bundle)
            assert not bundles.refresh(wait=True)
            assert bundles.current.classifier.people == ["Ada"]
        with pytest.raises(DoorsightError, match="older than revision 2"):
            start()

    def test_the_bundle_is_kept_once_there_is_room(self, start, bundle, tmp_path, monkeypatch):
        monkeypatch.setattr(reload, "RETRY_SECONDS", 0.01)
        with full_disk():
            started = start()
        with started as bundles:
            wait_for(lambda: bundles.refresh() or not bundles.problem, "the disk is tried again")
        assert [file.name for file in tmp_path.glob("newest-bundle.*")] == [NEWEST_FILE]
        assert (tmp_path / COPY_FILE).read_bytes() == bundle.read_bytes()

    def test_the_copy_never_takes_the_journals_room(self, start, bundle, tmp_path, monkeypatch):
        usage = shutil.disk_usage(tmp_path)._replace(free=bundle.stat().st_size + 4096)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        with start() as bundles:
            assert "No space left" in bundles.problem and not (tmp_path / COPY_FILE).exists()

    def test_an_outdated_copy_is_never_fallen_back_on(self, start, bundle, tmp_path):
        with start():
            os.truncate(bundle, 500)
        shutil.copy(tmp_path / "old.bundle", tmp_path / COPY_FILE)
        with pytest.raises(DoorsightError, match="cut short"):
            start()

    def test_a_clock_that_was_a_year_ahead_blocks_nothing(self, start, bundle, export, keys, monkeypatch):
        class Ahead(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(zone) + timedelta(days=365)

        with monkeypatch.context() as patch:
            patch.setattr("doorsight.export.bundle.datetime", Ahead)
            export(bundle, "Ada", "Bob", sign_key=keys / "signing.key")
        with start() as bundles:
            ahead = bundles.current.manifest.created
            export(bundle, "Ada", sign_key=keys / "signing.key")
            assert bundles.refresh(wait=True) and bundles.current.manifest.created < ahead

    def test_a_newer_bundle_that_was_tried_by_hand_stops_nothing(self, start, export, keys, tmp_path):
        tried = export(tmp_path / "new.bundle", "Cy", sign_key=keys / "signing.key")
        Reloader(tmp_path / "new.bundle", 1, keys / "signing.pub", tmp_path).close()
        (tmp_path / "new.bundle").unlink()
        with start() as bundles:
            assert bundles.current.id == tried and "older" in bundles.problem

    def test_another_bundle_of_the_same_revision_is_refused_with_the_remedy(self, start, bundle, export, keys):
        with start() as bundles:
            old = load_bundle(bundle.with_name("old.bundle"))
            write_bundle(bundle, old.models, old.classifier, sign_key=keys / "signing.key", revision=2)
            assert not bundles.refresh(wait=True) and "--revision 3" in bundles.problem

    def test_a_new_key_counts_afresh_and_the_old_one_is_not_forgotten(self, start, bundle, export, keys, tmp_path):
        set_up_keys(other := tmp_path / "other")
        export(tmp_path / "first.bundle", "Cy", sign_key=other / "signing.key")
        with start():
            Reloader(tmp_path / "first.bundle", 1, other / "signing.pub", tmp_path).close()
        with pytest.raises(DoorsightError, match="older"):
            Reloader(tmp_path / "old.bundle", 1, keys / "signing.pub", tmp_path)

    def test_an_offered_bundle_runs_and_outlasts_restarts(self, start, bundle, export, keys, tmp_path):
        new_id, before = export(tmp_path / "new.bundle", "Cy", sign_key=keys / "signing.key"), bundle.read_bytes()
        with start() as bundles:
            for _ in range(2):  # an offer whose answer was lost can be made again
                answer = bundles.offer((tmp_path / "new.bundle").read_bytes())
                assert not answer.done()
                bundles.refresh(wait=True)
                assert answer.result(0).id == bundles.current.id == new_id
        assert bundle.read_bytes() == before
        for _ in range(2):
            with start() as bundles:
                assert (bundles.current.id, bundles.problem) == (new_id, None)
        last_id = export(bundle, "Ada", sign_key=keys / "signing.key")
        with start() as bundles:
            assert bundles.current.id == last_id

    def test_a_refused_offer_says_why_and_changes_nothing(self, start, bundle, export, keys, tmp_path):
        export(tmp_path / "new.bundle", "Cy", sign_key=keys / "signing.key")
        export(tmp_path / "unsigned.bundle", "Cy")
        new, old, unsigned = ((tmp_path / f"{name}.bundle").read_bytes() for name in ("new", "old", "unsigned"))
        with start() as bundles:
            answers = {"cut short": new[:500], "older than revision 2": old, "not signed": unsigned}
            answers = {why: bundles.offer(data) for why, data in answers.items()}
            assert not bundles.refresh(wait=True)
            answers["check the disk"] = bundles.offer(new)
            with full_disk():
                assert not bundles.refresh(wait=True)
            assert (bundles.current.classifier.people, bundles.problem) == (["Ada"], None)
            answers["The door stopped"] = bundles.offer(new)
        for why, answer in answers.items():
            assert why in str(answer.exception(0))
        assert [file.read_bytes() for file in tmp_path.glob(f"{COPY_FILE}*")] == [bundle.read_bytes()]

    @pytest.mark.skipif(os.geteuid(), reason="only root can make files for another user")
    def test_what_root_leaves_in_a_services_folder_belongs_to_the_service(self, start, bundle, keys, visits, tmp_path):
        (state := tmp_path / "state").mkdir()
        os.chown(state, 4321, 4321)
        run(bundle, visits, bind="tcp://127.0.0.1:*", state=state, trusted_key=keys / "signing.pub", collect=True)
        assert (state / COPY_FILE).exists() and {path.stat().st_uid for path in state.rglob("*")} == {4321}


class TestPolicyFile:
    """The door's own file admits Bob, and a later policy has suspended him."""

    SUSPENDED = Policy({"Ada": Keyholder("Ada"), "Bob": Keyholder("Bob", suspended=True)})
    RESUMED = Policy({"Ada": Keyholder("Ada"), "Bob": Keyholder("Bob")})

    @pytest.fixture
    def start(self, bundle, export, keys, tmp_path):
        def start():
            return closing(Reloader(bundle, 1, keys / "signing.pub", tmp_path))

        export(bundle, "Ada", "Bob", sign_key=keys / "signing.key")
        with start() as bundles:
            answer = bundles.offer(policy_for(bundle, self.SUSPENDED, 3, keys / "signing.key"), is_policy=True)
            assert bundles.refresh(wait=True) and answer.result(0)
        return start

    @pytest.fixture(params=["older", "unsigned", "signed by another", "for other faces", "cut short", "altered"])
    def bad_policy(self, request, start, bundle, export, keys, tmp_path):
        """Each would admit Bob."""
        key = keys / "signing.key"
        set_up_keys(tmp_path / "other")
        export(tmp_path / "other.bundle", "Bob", "Cy")
        good = policy_for(bundle, self.RESUMED, 4, key)
        return {
            "older": policy_for(bundle, self.RESUMED, 2, key),
            "unsigned": policy_for(bundle, self.RESUMED, 4, None),
            "signed by another": policy_for(bundle, self.RESUMED, 4, tmp_path / "other/signing.key"),
            "for other faces": policy_for(tmp_path / "other.bundle", self.RESUMED, 4, key),
            "cut short": good[:-30],
            "altered": good[:100] + bytes([good[100] ^ 1]) + good[101:],
        }[request.param]

    def test_it_outlasts_restarts_and_leaves_the_copy_as_it_is(self, start, bundle, tmp_path):
        for _ in range(2):
            with start() as bundles:
                assert (bundles.current.manifest.policy, bundles.problem) == (self.SUSPENDED, None)
        assert (tmp_path / COPY_FILE).read_bytes() == bundle.read_bytes()

    def test_a_bad_one_is_refused_when_offered(self, start, bad_policy):
        with start() as bundles:
            answer = bundles.offer(bad_policy, is_policy=True)
            assert not bundles.refresh(wait=True) and isinstance(answer.exception(0), DoorsightError)
        with start() as bundles:
            assert bundles.current.manifest.policy == self.SUSPENDED

    def test_a_bad_one_on_the_disk_admits_no_one(self, start, bad_policy, tmp_path):
        policy_file(tmp_path / COPY_FILE).write_bytes(bad_policy)
        with pytest.raises(DoorsightError, match="older than revision 3"):
            start()

    def test_a_missing_one_admits_no_one_until_the_latest_bundle_is_copied_over(self, start, bundle, keys, tmp_path):
        policy_file(tmp_path / COPY_FILE).unlink()
        with pytest.raises(DoorsightError, match="older than revision 3"):
            start()
        old = load_bundle(bundle)
        write_bundle(
            bundle, old.models, old.classifier, sign_key=keys / "signing.key", revision=4, policy=self.SUSPENDED
        )
        with start() as bundles:
            assert bundles.current.manifest.policy == self.SUSPENDED

    def test_a_new_bundle_takes_its_place(self, start, bundle, keys, tmp_path):
        old = load_bundle(bundle)
        write_bundle(bundle, old.models, old.classifier, sign_key=keys / "signing.key", revision=4)
        with start() as bundles:
            assert (bundles.current.manifest.policy, bundles.problem) == (self.RESUMED, None)
        assert not policy_file(tmp_path / COPY_FILE).exists()


def test_a_door_that_checks_no_signature_takes_no_offer(bundles, bundle):
    answer = bundles.offer(bundle.read_bytes())
    assert not bundles.refresh(wait=True) and "trusted_key" in str(answer.exception(0))


def test_without_a_key_the_copy_stands_in_only_for_the_file_that_it_came_from(bundle, tmp_path):
    Reloader(bundle, 1, None, tmp_path).close()
    os.truncate(bundle, 500)
    with closing(Reloader(bundle, 1, None, tmp_path)) as bundles:
        assert bundles.current.classifier.people == ["Ada", "Bob"] and "cut short" in bundles.problem
    with pytest.raises(DoorsightError, match="Can't read the bundle"):
        Reloader(tmp_path / "mistyped.bundle", 1, None, tmp_path)
