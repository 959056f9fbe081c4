"""What the report and the review page share: their templates, and plain words for figures and flaws."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from doorsight.site.findings import Photo, Trained

FOLDERS = [Path(__file__).parents[2] / "web" / name for name in ("templates", "static")]
SMALL_FACE = 40  # pixels across
RARELY_MISSED = 0.02
OFTEN_MISSED = 0.15
ROUGHLY = 2  # the factor, either way, within which a forecast for poor photos has come true

FLAWS = {
    "masked": ("Face covered", "Add a photo that shows the nose and mouth."),
    "sunglasses": ("Eyes covered", "Add a photo without sunglasses."),
    "dark": ("Dark", "Add a photo with light on the face, such as one taken facing a window."),
    "tiny": ("Little detail", "Add a photo taken from closer, or scan this one at a higher resolution."),
    "overexposed": ("Too bright", "Add a photo taken without flash, and out of direct sun."),
    "blurred": ("Blurred", "Add a sharp photo: hold the camera still, in good light."),
}
HARD_TO_RECOGNIZE = ("Hard to recognize", "Add another photo: sharp, from the front, and taken on another day.")


def flaw(photo: Photo) -> tuple[str, str] | None:
    """What is wrong with a photo, and what would be better."""
    return FLAWS.get(photo.flaw or ("tiny" if photo.face_pixels < SMALL_FACE else ""))


def advice(person: Trained) -> tuple[str, str] | None:
    """What is wrong for someone who has no good photo, or who will often be missed for another reason."""
    flaws = [flaw(photo) for photo in person.photos]
    if all(flaws):
        return flaws[0]
    return HARD_TO_RECOGNIZE if (person.expected_misses or 0) >= OFTEN_MISSED else None


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def expected_misses(people: Sequence[Trained]) -> str:
    rates = [person.expected_misses for person in people if person.expected_misses is not None]
    if not rates or len(rates) < len(people):
        return "not known"
    return forecast(rates, [all(map(flaw, person.photos)) for person in people])


def forecast(rates: Sequence[float], flawed: Sequence[bool]) -> str:
    """The mean of people's expected misses, no more exactly than it is known.

    A poor photo may be better or poorer than it measures. So where such photos cause most misses, it has a range.
    """
    rate = fmean(rates)
    from_poor = sum(share for share, is_poor in zip(rates, flawed, strict=True) if is_poor or share >= OFTEN_MISSED)
    is_rough = from_poor > sum(rates) / 2
    if rate < RARELY_MISSED:
        return "not known" if is_rough else f"under {RARELY_MISSED:.0%}"
    if is_rough:
        return f"about {_percent(rate)} ({_percent(rate / ROUGHLY)} to {_percent(rate * ROUGHLY)})"
    return f"about {_percent(rate)}"


def _percent(rate: float) -> str:
    return f"{rate if rate < 0.2 else min(round(rate * 20) / 20, 1):.0%}"


def one_in(rate: float) -> str:
    return f"1 in {round(1 / rate):,}"


def when(time: datetime) -> str:
    local = time.astimezone()
    return f"{local.day} {local:%B %Y at %H:%M}"


FILTERS: dict[str, Callable[..., Any]] = {
    "flaw": flaw,
    "advice": advice,
    "count_of": count,
    "expected_misses": expected_misses,
    "one_in": one_in,
    "when": when,
}
