import csv
import io
import os
import shutil
import sqlite3
import time
import unicodedata
from contextlib import closing

import pytest
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Outcome
from doorsight.edge.journal.reader import count_person, damaged_copies, erase_person, read_journal
from doorsight.edge.journal.writer import DAY, MEMORY_EVENTS, Journal, connect
from tests.support.bus import event


def opened(folder, keep_days=30):
    return closing(Journal(folder, keep_days))


def fill(folder, people):
    with opened(folder) as journal:
        return [journal.append(event(person=person)) for person in people]


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def numbers(folder):
    return [found.seq for found in read_journal(folder)]


def shift(monkeypatch, clock, seconds):
    real = getattr(time, clock)
    monkeypatch.setattr(time, clock, lambda: real() + seconds)


def test_numbers_go_on_after_a_restart_even_if_every_event_is_gone(tmp_path):
    before = fill(tmp_path, ["Ada", "Ada"])
    erase_person(tmp_path, ["Ada"])
    (after,) = fill(tmp_path, ["Bo"])
    assert (after.seq, after.journal) == (3, before[0].journal)


def test_commits_are_synced_and_files_are_private(tmp_path):
    state = tmp_path / "state"
    with opened(state) as journal, closing(connect(state / "journal.sqlite")) as db:
        journal.append(event())
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)
        assert [path for path in (state, *state.iterdir()) if path.stat().st_mode & 0o077] == []


def test_pruning_on_every_frame_writes_nothing(tmp_path):
    with opened(tmp_path) as journal:
        size = (tmp_path / "journal.sqlite-wal").stat().st_size
        for _ in range(100):
            journal.prune()
        assert (tmp_path / "journal.sqlite-wal").stat().st_size == size


def test_events_expire_down_to_the_bytes(tmp_path, monkeypatch):
    with opened(tmp_path) as journal:
        journal.append(event(person="Earlybird"))
        shift(monkeypatch, "monotonic", 20 * DAY)
        journal.append(event())
    with opened(tmp_path) as journal:
        assert numbers(tmp_path) == [1, 2]
        shift(monkeypatch, "monotonic", 11 * DAY)
        journal.prune()
        assert numbers(tmp_path) == [2]
        assert b"Earlybird" not in all_bytes(tmp_path)


@pytest.mark.parametrize("years", [-50, 50])
def test_a_clock_jump_expires_nothing(tmp_path, monkeypatch, years):
    with opened(tmp_path) as journal:
        journal.append(event())
        shift(monkeypatch, "time", years * 365 * DAY)
        shift(monkeypatch, "monotonic", 7200)
        journal.prune()
    monkeypatch.undo()
    fill(tmp_path, ["Bo"])
    shift(monkeypatch, "time", years * 365 * DAY)
    fill(tmp_path, ["Cy"])
    assert numbers(tmp_path) == [1, 2, 3]


def test_time_switched_off_counts_towards_expiry(tmp_path, monkeypatch):
    fill(tmp_path, ["Ada"])
    shift(monkeypatch, "time", 0.6 * DAY)
    with opened(tmp_path, keep_days=0.5):
        assert numbers(tmp_path) == []


def test_without_a_folder_memory_is_bounded():
    with opened(None) as journal:
        for _ in range(MEMORY_EVENTS + 5):
            journal.append(event())
        assert journal.between(0, 10, 100)[0][0].seq == 6


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"junk" * 5000,
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:8192] + b"\xff" * (len(whole) - 8192),
        lambda whole: whole.replace(b"CREATE TABLE events", b"CREATE TABLE ev\xffnts"),
        lambda whole: whole.replace(b"wall REAL", b"well REAL"),
    ],
    ids=["junk", "cut", "pages", "schema", "column"],
)
def test_a_damaged_journal_is_kept_aside_and_replaced(tmp_path, damage, caplog):
    old = fill(tmp_path, ["Ada"] * 60)
    path = tmp_path / "journal.sqlite"
    path.write_bytes(damaged := damage(path.read_bytes()))
    (new,) = fill(tmp_path, ["Bo"])
    assert new.journal != old[0].journal
    assert damaged_copies(tmp_path)[0].read_bytes() == damaged
    assert "is damaged" in caplog.text
    erase_person(tmp_path, ["Ada"])
    assert b"Ada" not in all_bytes(tmp_path)


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda state: (state / "journal.sqlite").unlink()])
def test_a_journal_deleted_in_use_is_begun_again(tmp_path, remove):
    with opened(tmp_path / "state") as journal:
        journal.append(event())
        remove(tmp_path / "state")
        journal.append(event(person="Bo"))
        assert [(found.seq, found.person) for found in read_journal(tmp_path / "state")] == [(2, "Bo")]


def test_a_journal_replaced_in_use_is_taken_up(tmp_path):
    fill(tmp_path / "backup", ["Old"])
    with opened(tmp_path / "state") as journal:
        journal.append(event())
        (tmp_path / "backup/journal.sqlite").replace(tmp_path / "state/journal.sqlite")
        journal.append(event(person="Bo"))
    assert [found.person for found in read_journal(tmp_path / "state")] == ["Old", "Bo"]


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    fill(tmp_path, ["Ada"])
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    for attempt in (lambda: fill(tmp_path, ["Bo"]), lambda: numbers(tmp_path)):
        with pytest.raises(DoorsightError, match="newer doorsight"):
            attempt()
    assert not damaged_copies(tmp_path)


def test_two_daemons_cannot_share_a_state_folder(tmp_path):
    with opened(tmp_path), pytest.raises(DoorsightError, match="Another doorsight"):
        Journal(tmp_path, 30)


def test_erasing_leaves_no_trace_while_the_daemon_runs(tmp_path):
    name = "Zoë'; DROP TABLE events; --"
    with opened(tmp_path) as journal:
        for person in [name, "Ada"] * 40:
            journal.append(event(person=person))
        assert count_person(tmp_path, [name]) == 40
        assert erase_person(tmp_path, [unicodedata.normalize("NFD", name)]) == 40
        assert name.encode() not in all_bytes(tmp_path)
        assert journal.append(event()).seq == 81
    assert [found.person for found in read_journal(tmp_path)] == ["Ada"] * 41


def test_csv_keeps_names_as_text(tmp_path):
    fill(tmp_path, ['Lee, "Bo"', "李 Zoë", "=1+1", " @SUM(A1)", "-x", None])
    printed = CliRunner().invoke(main, ["journal", str(tmp_path)]).stdout_bytes
    rows = list(csv.DictReader(io.StringIO(printed.decode())))
    assert [row["person"] for row in rows] == ['Lee, "Bo"', "李 Zoë", "'=1+1", "' @SUM(A1)", "'-x", ""]
    assert (rows[0]["seq"], rows[0]["score"], rows[0]["height"]) == ("1", "0.71", "74")

    output = tmp_path / "out.csv"
    assert CliRunner().invoke(main, ["journal", str(tmp_path), "-o", str(output), "--since", "4"]).exit_code == 0
    assert output.read_bytes().startswith(b"\xef\xbb\xbfseq,")
    assert len(output.read_bytes().splitlines()) == 3
    assert not output.stat().st_mode & 0o077


def test_csv_mistakes_get_a_sentence(tmp_path):
    result = CliRunner().invoke(main, ["journal", str(tmp_path)])
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert "holds no journal" in result.stderr
    fill(tmp_path, ["Ada"])
    assert CliRunner().invoke(main, ["journal", str(tmp_path), "-o", str(tmp_path / "journal.sqlite")]).exit_code == 1
    assert numbers(tmp_path) == [1]


def test_an_export_replaces_only_an_earlier_one(tmp_path):
    fill(state := tmp_path / "state", ["Ada"])
    (tmp_path / "door.bundle").write_bytes(b"PK")
    (tmp_path / "link.csv").symlink_to("door.bundle")
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "access.csv").write_text("name,status\nBo,suspended\n")
    for flag in ("-o", "--backup"):
        others = [(name, 1) for name in ("door.bundle", "link.csv", "pipe.csv", "access.csv")]
        for name, code in [*others, (f"new{flag}", 0), (f"new{flag}", 0)]:
            assert CliRunner().invoke(main, ["journal", str(state), flag, str(tmp_path / name)]).exit_code == code
        assert CliRunner().invoke(main, ["journal", str(state), flag, str(state / "journal.sqlite")]).exit_code == 1
    assert (tmp_path / "link.csv").is_symlink() and (tmp_path / "link.csv").read_bytes() == b"PK"
    assert (tmp_path / "pipe.csv").is_fifo()


def test_the_csv_marks_events_from_a_recording(tmp_path):
    with opened(tmp_path) as journal:
        for recording in (True, False):
            journal.append(event(recording=recording))
    rows = csv.DictReader(io.StringIO(CliRunner().invoke(main, ["journal", str(tmp_path)]).stdout))
    assert [row["recording"] for row in rows] == ["yes", ""]


def test_a_running_journal_can_be_backed_up_or_plainly_copied(tmp_path):
    state, backup, copy = (tmp_path / name for name in ("state", "backup", "copy"))
    backup.mkdir()
    copy.mkdir()
    with opened(state) as journal:
        journal.append(event())
        CliRunner().invoke(main, ["journal", str(state), "--backup", str(backup / "journal.sqlite")])
        journal.prune()  # as with each status
        shutil.copy(state / "journal.sqlite", copy)
    assert numbers(backup) == numbers(copy) == [1]
    assert [(file.name, file.stat().st_mode & 0o777) for file in backup.iterdir()] == [("journal.sqlite", 0o600)]


@pytest.mark.parametrize(
    "restore",
    [
        lambda backup, state: shutil.copy(backup / "journal.sqlite", state),
        lambda backup, state: shutil.copytree(backup, state, dirs_exist_ok=True),
        lambda backup, state: shutil.rmtree(state) or shutil.copytree(backup, state),
    ],
    ids=["the file", "over the folder", "in place of the folder"],
)
@pytest.mark.parametrize("while_running", [False, True])
def test_a_restored_journal_is_a_new_history(tmp_path, restore, while_running):
    fill(state := tmp_path / "state", ["Ada"])
    shutil.copytree(state, tmp_path / "backup")
    with opened(state) as journal:
        lost = journal.append(event(person="Bo"))
        journal.prune()
        if while_running:
            time.sleep(0.02)  # file times are coarse
            restore(tmp_path / "backup", state)
            journal.append(event(person="Cy"))
    if not while_running:
        time.sleep(0.02)
        restore(tmp_path / "backup", state)
        fill(state, ["Cy"])
    fill(state, ["Di"])
    ada, cy, di = read_journal(state)
    assert ada.journal == lost.journal != cy.journal == di.journal


def test_no_wrong_byte_in_the_header_stops_the_door(tmp_path):
    fill(tmp_path / "good", ["Ada"])
    good = (tmp_path / "good/journal.sqlite").read_bytes()
    for offset in range(100):
        (state := tmp_path / str(offset)).mkdir()
        (state / "journal.sqlite").write_bytes(good[:offset] + bytes([good[offset] ^ 0x55]) + good[offset + 1 :])
        fill(state, ["Bo"])
        assert [found.person for found in read_journal(state)] == (["Bo"] if damaged_copies(state) else ["Ada", "Bo"])


def test_an_outcome_is_kept_once_and_goes_with_its_event(tmp_path):
    with opened(tmp_path) as journal:
        seen = journal.append(event())
        for seq, when, reason in [
            (2, seen.time, "absent"),
            (1, "", "another"),
            (1, seen.time, "kept"),
            (1, seen.time, ""),
        ]:
            journal.add_outcome(Outcome(seq=seq, time=when, opened=True, reason=reason, relay="relay"))
        assert [(outcome.seq, outcome.reason) for outcome in journal.outcomes(0, 10)] == [(1, "kept")]
        erase_person(tmp_path, ["Ada"])
        assert journal.outcomes(0, 10) == [] and b"kept" not in all_bytes(tmp_path)
        assert journal.id == seen.journal
