"""The states of an approach, from lists of observations. No model is needed."""

import random

import pytest

from doorsight.edge.liveness.fusion import BOUND, Evidence, LivenessTest
from doorsight.edge.watch.approach import MOVES, NOT_ENROLLED, Approach, Observation, Signal, State

LIVE, FAKE, STILL = Evidence(0, 4.0), Evidence(0, -7.0), Evidence(0, 7.0, has_moved=False)
OPEN, SPOOF = ("recognized", "ada", "live"), ("spoof", "ada", "spoof")
UNCHECKED, UNVERIFIED = ("recognized", "ada", "unchecked"), ("unverified", "ada", "unchecked")
UNKNOWN, UNSEEN = ("unknown", None, "unchecked"), ("unverified", None, "unchecked")


def seen(person="ada", evidence=None, height=50, **facts):
    return {"person": person, "evidence": evidence, "box": (0, 0, 40, height), **facts}


def begin(access=lambda person: None):
    return Approach(1, access, lambda person: LivenessTest())


def said(observations, approach=None, *, ends=True):
    approach = approach or begin()
    decisions, start = [], approach.latest.time + 0.1 if approach.latest else 0
    for index, facts in enumerate(observations):
        now = start + index / 10
        evidence = facts["evidence"] and facts["evidence"]._replace(time=now)
        decisions.append(approach.observe(Observation(now, score=0.5, **facts | {"evidence": evidence})))
    if ends:
        decisions += [approach.leave(), approach.end()]
    return [(it.type, it.person, it.liveness) for it in decisions if it]


@pytest.mark.parametrize(
    ("observations", "expected"),
    [
        pytest.param([seen(evidence=LIVE)] * 9, [OPEN], id="live"),
        pytest.param([seen(evidence=FAKE)] * 9, [SPOOF], id="fake"),
        pytest.param([seen(None)] * 20, [UNKNOWN], id="stranger"),
        pytest.param([seen(None)] * 2, [UNKNOWN], id="a stranger walks through"),
        pytest.param([seen(None, is_at_door=False)] * 99, [], id="a stranger in the background"),
        pytest.param([seen(None, is_clear=False)] * 99, [UNSEEN], id="a poor picture"),
        pytest.param([seen(None, resembles=True)] * 5, [UNSEEN], id="nearly a match, in passing"),
        pytest.param([seen(None, resembles=True)] * 20, [UNKNOWN], id="a look-alike who waits"),
        pytest.param(
            [seen(None, height=50 + 2 * step) for step in range(30)] + [seen(evidence=LIVE)] * 2,
            [OPEN],
            id="matches only at the end of the walk",
        ),
        pytest.param([seen(evidence=LIVE, earlier=[LIVE._replace(time=-0.1)])], [OPEN], id="read on the way"),
        pytest.param([seen(evidence=LIVE)], [UNVERIFIED], id="leaves early"),
        pytest.param([seen(evidence=STILL)] * 99, [UNVERIFIED], id="never moves"),
        pytest.param([seen()] * 3 + [seen(evidence=LIVE)] * 2, [UNCHECKED, OPEN], id="porch light"),
        pytest.param([seen(evidence=FAKE)] * 99 + [seen(evidence=LIVE)] * 20, [SPOOF], id="a fake's best seconds"),
        pytest.param(
            [seen(evidence=FAKE)] * 99 + [seen(evidence=LIVE, has_changed=True)] + [seen(evidence=LIVE)] * 9,
            [SPOOF, OPEN],
            id="the person takes the fake's place",
        ),
        pytest.param([seen(evidence=FAKE)] * 3 + [seen()] * 3, [SPOOF], id="a fake turns gray"),
        pytest.param([seen(None)] * 20 + [seen(evidence=LIVE)] * 2, [UNKNOWN, OPEN], id="mask off"),
        pytest.param([seen(evidence=LIVE)] * 2 + [seen(None)] * 20, [OPEN], id="mask on"),
        pytest.param([seen(evidence=LIVE, is_at_door=False)] * 9, [UNVERIFIED], id="stays behind"),
        pytest.param([seen(is_at_door=False)] * 9 + [seen(evidence=LIVE)] * 2, [OPEN], id="comes forward"),
        pytest.param([seen(None, LIVE)] * 3 + [seen(evidence=STILL)] * 9, [UNVERIFIED], id="a stranger vouches"),
        pytest.param([seen(evidence=STILL)] + [seen("bo", LIVE)] * 9, [UNVERIFIED], id="a member vouches"),
        pytest.param([seen(evidence=LIVE, continues=False)] * 9, [UNVERIFIED], id="swapped at every frame"),
    ],
)
def test_what_is_said(observations, expected):
    assert said(observations) == expected


@pytest.mark.parametrize(
    ("before", "spared"),
    [
        pytest.param([seen(evidence=FAKE)], [LIVE, FAKE, STILL], id="doubted"),
        pytest.param([seen(evidence=FAKE)] * 5, [LIVE, FAKE, STILL, None], id="refused"),
        pytest.param([seen(evidence=LIVE)], [FAKE, STILL], id="one frame short of live"),
        pytest.param([seen(evidence=FAKE), seen(None)], [], id="last seen as someone else"),
        pytest.param([seen(evidence=FAKE, is_at_door=False)], [], id="not at the door"),
        pytest.param([seen(None, FAKE)], [], id="no name"),
    ],
)
def test_only_a_frame_that_can_admit_no_one_goes_without_a_name(before, spared):
    said(before, approach := begin(), ends=False)
    frames = {it: it and it._replace(time=approach.latest.time + 0.1) for it in (LIVE, FAKE, STILL, None)}
    assert [kind for kind, frame in frames.items() if approach.can_do_without_name(frame)] == spared


def test_someone_who_is_live_but_denied_is_identified_in_every_frame():
    said([seen(evidence=LIVE)] * 3, approach := begin(lambda person: "suspended"), ends=False)
    assert approach.state is State.DENIED and not approach.can_do_without_name(STILL)


@pytest.mark.parametrize("evidence", [LIVE, FAKE, STILL, None])
def test_someone_who_has_been_removed_is_not_named(evidence):
    assert said([seen(evidence=evidence)] * 9, begin(lambda person: NOT_ENROLLED)) == [UNKNOWN]


@pytest.mark.parametrize("rest", [[], [seen(evidence=LIVE)] * 9, [seen(evidence=FAKE)] * 9])
def test_nor_is_someone_who_is_removed_while_being_tested(rest):
    reasons = {}
    approach = begin(reasons.get)
    assert said([seen(evidence=LIVE)], approach, ends=False) == []
    reasons["ada"] = NOT_ENROLLED
    assert said(rest, approach) == [UNKNOWN]


@pytest.mark.parametrize("evidence", [LIVE, None])
def test_someone_who_may_not_enter_is_recognized_only_once_they_may(evidence):
    reasons = {"ada": "outside her hours"}
    approach = begin(reasons.get)
    assert said([seen(evidence=evidence)] * 9, approach, ends=False) == [
        ("denied", "ada", "live" if evidence else "unchecked")
    ]
    assert (approach.state, approach.reason) == (State.DENIED, "outside her hours")
    reasons.clear()
    assert said([seen(evidence=LIVE)] * 2, approach) == [OPEN]


def test_every_state_that_has_not_ended_can_admit_and_can_end():
    assert set(MOVES) == set(State)
    for state, moves in MOVES.items():
        assert not moves or (moves.get(Signal.LIVE, state) is State.ADMITTED and Signal.END in moves)


@pytest.mark.parametrize("seed", range(10))
def test_properties_of_any_approach(seed):
    rng, openings = random.Random(seed), 0
    for _ in range(200):
        observations = [
            seen(
                rng.choice(["ada", "ada", "bo", None]),
                rng.choice([None, *[Evidence(0, rng.uniform(-4, 7), rng.choice([None, False, True, True]))] * 5]),
                is_at_door=rng.random() < 0.9,
                continues=rng.random() < 0.9,
            )
            for _ in range(rng.randrange(30))
        ]
        events = said(observations)
        first = next((it["person"] for it in observations if it["person"]), None)
        assert len(set(events)) == len(events)
        assert {person for _, person, _ in events} - {None} == {first} - {None}
        if ("recognized", first, "live") in events:
            openings += 1
            own = [it["evidence"] for it in observations if it["person"] == first and it["is_at_door"]]
            assert 2 * sum(max(it.log_ratio, 0) for it in own if it) >= BOUND
            assert any(it.has_moved for it in own if it)
            assert events[-1] == ("recognized", first, "live")
        assert all(it[2] != "live" for it in said([it | {"is_at_door": False} for it in observations]))
        assert not any(it[0] == "recognized" for it in said(observations, begin(lambda person: "suspended")))
    assert openings > 10
