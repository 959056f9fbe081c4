"""The commands, against a running door."""

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from doorsight.site.access.compare import suspended
from tests.support.photographs import doorsight, refusal


def test_suspend_and_resume_reach_the_door_with_no_other_change(site, only_front):
    def at_door():
        return read_manifest(only_front.state / "last-good.bundle")[1]

    with only_front.running():
        (site / "people" / "access.csv").write_text("name,hours\nAda,Sun\n")
        assert doorsight("suspend", "bo").exit_code == 0
        assert (suspended(at_door()), list(at_door().access.people)) == (["Bo"], ["Bo"])
        assert api.resume("Bo").ok and not suspended(at_door())


def test_a_suspension_that_reaches_no_door_fails_and_says_who_may_enter(site):
    assert "Bo may still enter at back" in refusal(doorsight("suspend", "Bo"))
    assert "did you mean 'Ada'" in refusal(doorsight("suspend", "Adda"))
    (site / "keys" / "workstation.key").unlink()
    assert "doorsight keys" in refusal(doorsight("suspend", "Cy"))
    assert api.SiteAccess().suspended() == {"Bo", "Cy"}
