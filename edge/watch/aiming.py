"""What someone who aims a camera needs to see: the region, and what the door makes of each face."""

from doorsight.edge.arrays import Image
from doorsight.edge.media.overlay import AMBER, GRAY, GREEN, RED, Color, Mark, annotate
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.faces import whole_pixels
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.view import Ignored, Seen

SEARCH_SIDE = 960  # pixels
LEAST_SCORE = 0.7
COLORS = {"recognized": GREEN, "unknown": AMBER, "spoof": RED, "denied": RED}


def drawn_for_aiming(image: Image, in_view: list[Seen], watch: WatchSettings) -> Image:
    height, width = image.shape[:2]
    left, top, across, down = watch.region
    box = (round(left * width), round(top * height), round(across * width) - 1, round(down * height) - 1)
    region = Mark(box, f"faces from {watch.face_at_door(height, width)} px", GRAY)
    faces = [Mark(seen.box, caption(seen), color(seen)) for seen in in_view]
    return annotate(image, [region, *faces])


def with_unfollowed_faces(
    image: Image, in_view: list[Seen], watch: WatchSettings, detector: Detector | None
) -> list[Seen]:
    """A door does not look for faces far outside its region, or far too small. Someone who aims it needs those too."""
    if detector is None:
        return in_view
    height, width = image.shape[:2]
    faces = list(in_view)
    for box in detector.detect(image, scale=min(1, SEARCH_SIDE / max(height, width)), min_score=LEAST_SCORE).boxes:
        center = box[0] + box[2] / 2, box[1] + box[3] / 2
        if any(_is_within(center, seen.box) for seen in in_view):
            continue
        ignored: Ignored | None = None
        if not _is_within((center[0] / width, center[1] / height), watch.region):
            ignored = "outside_region"
        elif box[3] < watch.face_at_door(height, width):
            ignored = "too_small"
        faces.append(Seen(whole_pixels(box), ignored=ignored))
    return faces


def color(seen: Seen) -> Color:
    return GRAY if _is_unchecked(seen) else COLORS.get(seen.type or "", GRAY)


def caption(seen: Seen) -> str:
    verdict = seen.person if seen.type == "recognized" else seen.type
    verdict = f"{seen.person} denied" if seen.type == "denied" else verdict
    verdict = f"{seen.person} unchecked" if _is_unchecked(seen) else verdict
    notes = [note.replace("_", " ") for note in (seen.ignored, "poster" if seen.is_poster else seen.hint) if note]
    return ", ".join([f"{verdict or ''} {seen.box[3]} px".lstrip(), *notes])


def _is_unchecked(seen: Seen) -> bool:
    return seen.type == "recognized" and seen.liveness != "live"


def _is_within(point: tuple[float, float], box: tuple[float, float, float, float]) -> bool:
    left, top, width, height = box
    return left <= point[0] <= left + width and top <= point[1] <= top + height
