"""The faces in view as plain data: what has been said of each, why one is ignored, and what would help it."""

from typing import Literal, NamedTuple

from doorsight.edge.arrays import Image
from doorsight.edge.events import Box, EventType, Hint, Liveness
from doorsight.edge.liveness.cues import NO_COLOR
from doorsight.edge.liveness.fusion import DOUBT_KEPT, SIMILAR
from doorsight.edge.vision.quality import flaw, is_dim
from doorsight.edge.watch.approach import Approach, State

Ignored = Literal["too_small", "outside_region", "not_nearest", "turned_away"]


class Seen(NamedTuple):
    box: Box
    track: int | None = None  # as in events, once the face has an approach
    type: EventType | None = None  # what has been said, if it still holds
    person: str | None = None
    ignored: Ignored | None = None  # why it can't open the door from where it is
    hint: Hint | None = None
    liveness: Liveness | None = None  # the latest verdict: a face that is recognized is let in only if it is live
    is_poster: bool = False


def too_far(height: float, least: int, nearest: int) -> Ignored | None:
    """Why a face of this height is not at the door, where the `nearest` other one has that height."""
    if height < least:
        return "too_small"
    if height < SIMILAR * nearest:  # A child beside a parent has about 0.8 of the parent's face.
        return "not_nearest"
    return None


def hint_for(approach: Approach | None, image: Image, box: Box, *, is_far: bool, unchecked: str | None) -> Hint | None:
    """What would help. A face may match no one for lack of light, so that hint is for anyone at the door."""
    if approach and approach.state in (State.ADMITTED, State.DENIED):
        return None
    is_matched = approach is not None and approach.person is not None
    if is_far:
        return "come_closer" if is_matched else None
    if is_matched and unchecked not in (None, NO_COLOR):  # nothing that they do will let this bundle say more
        return None
    if unchecked == NO_COLOR:
        return "more_light"
    hint = flaw(image, box)
    if hint:
        return hint
    if approach is None or not is_matched:
        return "more_light" if is_dim(image, box) else None
    test = approach.test
    if test.log_odds > -DOUBT_KEPT and not test.is_moving:
        return "move"
    if is_dim(image, box):
        return "more_light"
    # Another distance both shows the scene around the face and cuts down the doubt.
    return "step_back" if test.may_be_filling_screen or test.log_odds <= -DOUBT_KEPT else "move"
