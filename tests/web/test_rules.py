"""No change of rules on the page gives more access than it shows."""

import itertools
import re
import shutil

import doorsight as api
from doorsight.edge.access import Rule
from doorsight.site.access.facts import set_rules
from doorsight.site.access.rules import NOWHERE
from doorsight.site.people import find
from tests.site.model.kills import killed_after
from tests.support.page import Operator

LAST_DAY = "2099-03-01"


def test_deleting_the_only_rule_that_is_shown_asks_first(site):
    """A merger can leave someone with the rule that admits no one, beside one that is shown."""
    ada = find(site.store, "Ada")
    set_rules(site.store, ada, (Rule(doors=("back",)), NOWHERE))
    operator = Operator(site.bundle)
    mark = re.search(r'name="mark" value="(\w+)"', operator.get(f"person?who={ada.id}").text)[1]
    reply = operator.post("delete-rule", who=ada.id, mark=mark, row="0")
    assert "This gives Ada more access" in reply.json["dialog"]
    assert api.SiteAccess(site.bundle).rows() == {"Ada": [api.Row(doors="back")]}


def test_wherever_adding_a_guest_is_cut_off_no_photo_is_left_without_their_last_day(site, tmp_path):
    for writes in itertools.count():
        folder = shutil.copytree(site.folder, tmp_path / f"cut-{writes}")
        operator = Operator(folder)
        with killed_after(writes, folder) as fuse:
            operator.upload("Eve", site.png("s09", 0), last_day=LAST_DAY)
        has_photo = any(folder.glob("people/Eve/*.png"))
        if has_photo:
            assert api.SiteAccess(folder).rows() == {"Eve": [api.Row(last_day=LAST_DAY)]}
        if not fuse.has_blown:
            break
    assert has_photo and writes > 2


def test_a_guest_whose_photo_is_refused_leaves_nothing(site):
    assert Operator(site.bundle).upload("Eve", b"no photo", last_day=LAST_DAY).status_code == 400
    assert find(site.store, "Eve") is None
    assert not [change for change in api.Site(site.bundle).changes() if change.person == "Eve"]
