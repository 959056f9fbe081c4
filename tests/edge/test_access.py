"""The rules in a bundle, and a real door that enforces them."""

from datetime import date, datetime, timezone
from zoneinfo import ZoneInfo

import cv2
import pytest

from doorsight.edge import schedule
from doorsight.edge.access import Doorkeeper, Keyholder, Policy, Rule
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.daemon import run
from doorsight.edge.journal.reader import read_journal
from doorsight.edge.media.overlay import RED
from doorsight.edge.schedule import Schedule, WallClock
from doorsight.edge.wording import describe
from tests.support.bundles import write_bundle
from tests.support.clients import scrape
from tests.support.programs import free_port

ALL_WEEK = (Rule(schedule=Schedule(("Mon-Sun",))),)


def policy_of(*keyholders, **more):
    return Policy({keyholder.name: keyholder for keyholder in keyholders}, **more)


CLUB = policy_of(
    Keyholder("Ada", (Rule(),)),
    Keyholder("Bo", (Rule(),), suspended=True),
    Keyholder("Cleo", (Rule(doors=("Shop",), schedule=Schedule(("Sat 22:00-03:00",))), Rule(doors=("back",)))),
    Keyholder("Dan", (Rule(schedule=Schedule(None, date(2027, 3, 1), date(2027, 3, 7))),)),
    Keyholder("Eve"),
    Keyholder("Finn", (Rule(),), lapsed=True),
    default=(Rule(doors=("front",), schedule=Schedule(("Mon-Sun 07:00-23:00",))),),
    timezone="Europe/Berlin",
)
BOB_SUSPENDED = policy_of(Keyholder("Ada"), Keyholder("Bob", suspended=True))


@pytest.fixture(autouse=True)
def unsynchronized(monkeypatch, tmp_path):
    monkeypatch.setattr(schedule, "SYNC_MARK", tmp_path / "synchronized")


def give(bundle, policy):
    loaded = load_bundle(bundle)
    write_bundle(bundle, loaded.models, loaded.classifier, revision=loaded.manifest.revision + 1, policy=policy)


@pytest.mark.parametrize(
    ("person", "door", "utc", "reason"),
    [
        ("Ada", "back", None, None),
        ("Bo", "front", None, "suspended"),
        ("Bo", "front", "2027-03-03 12:00", "suspended"),
        ("Finn", "front", None, "membership lapsed"),
        ("Gus", "front", "2027-03-03 12:00", "not enrolled"),
        ("Eve", "back", "2027-03-03 12:00", "not allowed at this door"),
        ("Eve", "front", "2027-03-27 05:30", "outside the allowed hours"),
        ("Eve", "front", "2027-03-28 05:30", None),  # summer time has begun
        ("Eve", "front", None, "the rule depends on the time, and the clock is not synchronized (see trust_clock)"),
        ("Cleo", "shop", "2027-03-28 00:59", None),
        ("Cleo", "shop", "2027-03-28 01:00", "outside the allowed hours"),
        ("Cleo", "back", None, None),
        ("Dan", "front", "2027-02-28 22:59", "access starts on 2027-03-01"),
        ("Dan", "front", "2027-03-07 22:59", None),
        ("Dan", "front", "2027-03-07 23:00", "access ended on 2027-03-07"),  # and the row for everyone does not help
    ],
)
def test_who_may_enter_where_and_when(person, door, utc, reason):
    now = utc and datetime.fromisoformat(utc).replace(tzinfo=timezone.utc).astimezone(ZoneInfo(CLUB.timezone))
    assert CLUB.objection(person, door, now) == reason


def test_a_zone_that_the_door_does_not_know_denies_only_rules_with_times():
    keeper = Doorkeeper("front", WallClock(trusted=True))
    policy = policy_of(
        Keyholder("Ada", ALL_WEEK), Keyholder("Bo", suspended=True), Keyholder("Cy"), timezone="Mars/Olympus"
    )
    assert [bool(keeper.objection(policy, name)) for name in ("Ada", "Bo", "Cy")] == [True, True, False]
    assert "tzdata" in keeper.problem(policy)


def test_denied_takes_the_place_of_recognized_in_journal_metrics_and_overlay(bundle, visits, endpoint, tmp_path):
    give(bundle, BOB_SUSPENDED)
    port, scrapes, video = free_port(), [], tmp_path / "aim.avi"

    def scrape_at_end(status):
        scrapes.extend([scrape(port)] if status.camera == "ended" else [])

    run(
        bundle,
        visits,
        bind=endpoint,
        state=tmp_path / "state",
        metrics=str(port),
        record=video,
        on_status=scrape_at_end,
    )
    assert scrapes[0]["doorsight_events_total:denied"] == scrapes[0]["doorsight_events_total:recognized"] == 1
    bob_in_view = [frame.image for frame in video_frames(video)][23]
    assert (cv2.absdiff(bob_in_view, (*RED, 0)).max(axis=2) < 30).any()
    events = [event for event in read_journal(tmp_path / "state") if event.person]
    assert [(e.type, e.person, e.reason) for e in events] == [
        ("recognized", "Ada", None),
        ("denied", "Bob", "suspended"),
    ]
    assert describe(events[1]).endswith(": suspended")


@pytest.mark.parametrize("settings", ["", "trust_clock = true", "[relay]\ntrust_clock = true"])
def test_hours_hold_only_on_a_clock_that_is_believed(bundle, visits, endpoint, tmp_path, settings):
    give(bundle, policy_of(Keyholder("Ada", ALL_WEEK), Keyholder("Bob")))
    (config := tmp_path / "door.toml").write_text(settings)
    events, statuses = [], []
    run(bundle, visits, bind=endpoint, config=config, on_event=events.append, on_status=statuses.append)
    assert [event.type for event in events if event.person] == ["recognized" if settings else "denied", "recognized"]
    assert any("clock" in problem for problem in statuses[-1].problems) == (not settings)


def test_a_suspension_that_arrives_while_the_door_runs_holds_for_the_next_decision(bundle, visits, endpoint):
    events = []

    def suspend_bob(event):
        events.append(event)
        give(bundle, BOB_SUSPENDED)

    run(bundle, visits, bind=endpoint, on_event=suspend_bob)
    assert [(event.type, event.person) for event in events if event.person] == [
        ("recognized", "Ada"),
        ("denied", "Bob"),
    ]


def test_a_face_that_the_policy_lacks_gets_no_name(bundle, visits, endpoint):
    give(bundle, policy_of(Keyholder("Ada")))
    events = []
    run(bundle, visits, bind=endpoint, on_event=events.append)
    assert [event.person for event in events] == ["Ada", None, None]
    assert events[1].type == "unknown"  # Bob, whose face the gallery still has
