"""What someone who aims a camera needs to see: the region, and what the door makes of each face."""

from doorsight.edge.arrays import Image
from doorsight.edge.media.overlay import AMBER, GRAY, GREEN, RED, Color, Mark, annotate
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.view import Seen

COLORS = {"recognized": GREEN, "unknown": AMBER, "spoof": RED, "denied": RED}


def drawn_for_aiming(image: Image, in_view: list[Seen], watch: WatchSettings) -> Image:
    height, width = image.shape[:2]
    left, top, across, down = watch.region
    box = (round(left * width), round(top * height), round(across * width) - 1, round(down * height) - 1)
    region = Mark(box, f"faces from {watch.face_at_door(height, width)} px", GRAY)
    faces = [Mark(seen.box, caption(seen), color(seen)) for seen in in_view]
    return annotate(image, [region, *faces])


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
