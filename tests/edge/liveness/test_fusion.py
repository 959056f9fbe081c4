import math

from doorsight.edge.liveness.fusion import STALE, Cues, Evidence, LivenessTest, Reading

LIVE, FAKE = Evidence(4.0), Evidence(-7.0)


def frames_to_live(test, evidence, start=0.0):
    return next((count for count in range(1, 200) if test.add(evidence, start + count / 10) == "live"), math.inf)


def test_a_first_frame_never_admits_but_counts_in_full_against():
    assert LivenessTest().add(Reading(Cues(wide=99), 1.0, is_compared=False).weigh(), 0) is None
    against = Reading(Cues(wide=-6), 1.0, is_compared=False)
    assert against.weigh() == against._replace(is_compared=True).weigh()


def test_a_broken_network_speaks_against_a_face():
    assert Reading(Cues(wide=math.nan), 1.0, is_compared=True).weigh().log_ratio < 0


def test_frames_that_repeat_each_other_count_for_less():
    counts = [frames_to_live(LivenessTest(), Evidence(4.0, novelty)) for novelty in (1, 0.25, 0)]
    assert counts[0] * 3 <= counts[1] < counts[2] == math.inf


def test_faint_evidence_never_adds_up():
    assert frames_to_live(LivenessTest(), Evidence(0.4)) == math.inf


def test_any_refusal_can_be_made_up_for_but_not_by_waiting():
    counts = []
    for pause in (0, 3600):
        test = LivenessTest()
        assert [test.add(FAKE, index / 10) for index in range(600)][-1] == "spoof"
        counts.append(frames_to_live(test, LIVE, 60 + pause))
    assert frames_to_live(LivenessTest(), LIVE) < counts[0] == counts[1] <= 20


def test_what_spoke_for_a_face_goes_stale():
    test = LivenessTest()
    assert {test.add(LIVE, index * (STALE + 0.1)) for index in range(20)} == {None}


def test_an_earlier_fake_slows_the_real_person_but_does_not_convict_them():
    assert LivenessTest(-50).add(Evidence(-1.0), 0) is None
    assert frames_to_live(LivenessTest(), LIVE) < frames_to_live(LivenessTest(-50), LIVE) <= 20
    assert frames_to_live(LivenessTest(50), LIVE) == frames_to_live(LivenessTest(), LIVE)
