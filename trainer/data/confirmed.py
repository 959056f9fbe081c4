"""Answers about sightings that no longer hold: they have gone, or their person's name has passed to another face."""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from doorsight.edge.arrays import unit_rows
from doorsight.trainer.data.answers import Answer, Verdicts
from doorsight.trainer.data.roster import Roster
from doorsight.trainer.data.sightings import Sightings
from doorsight.trainer.data.subject import SAME, Likeness, mean_feature, mutual


def without_earlier_faces(roster: Roster, seen: Sightings, likeness: Likeness) -> tuple[list[Answer], list[str]]:
    """The answers, and a sentence for each person who loses some.

    When all of someone's photos are replaced, what was confirmed of the earlier face would go on opening the door.
    """
    answers, warnings, faces = roster.answers, [], roster.enrollment.faces
    confirmed = Verdicts.of(answers).confirmed
    for name in roster.succession.replaced(roster.enrollment.face_ids):
        rows = [row for row, sighting in enumerate(seen.ids) if confirmed.get(sighting) == name]
        if not rows:
            continue
        earlier = unit_rows(seen.features[rows].mean(axis=0, keepdims=True))
        if mutual(earlier, mean_feature(faces[name]), likeness).item() < SAME:
            answers = [replace(answer, yes=()) if answer.person == name else answer for answer in answers]
            warnings.append(
                f"What was confirmed as {name} ({len(rows)}) is unlike their new photo, and no longer counts; "
                "confirm it again in `doorsight review` if it is them."
            )
    return answers, warnings


def missing_sightings(answers: list[Answer], enrolled: Collection[str], seen: Collection[str]) -> list[str]:
    present, verdicts, warnings = set(seen), Verdicts.of(answers), []
    refused = [(sighting, name) for sighting, names in verdicts.rejected.items() for name in names]
    for answered, sentence in (
        (verdicts.confirmed.items(), "Confirmed sightings of {} are missing, and teach nothing"),
        (refused, "Sightings that you said are not {} are missing, so that face is no longer refused"),
    ):
        if missing := Counter(name for sighting, name in answered if name in enrolled and sighting not in present):
            whose = ", ".join(f"{name} ({number})" for name, number in sorted(missing.items()))
            warnings.append(f"{sentence.format(whose)}; put them back if you can.")
    return warnings
