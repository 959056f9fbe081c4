"""Recorded readings of real screens and live people, whose footage is not at hand."""

import csv
from collections.abc import Iterable
from pathlib import Path

from doorsight.edge.events import Liveness
from doorsight.edge.liveness.fusion import Cues, Evidence, LivenessTest, Reading, Scene


def screen_readings(data: Path, kind: str) -> dict[str, list[Reading]]:
    """The takes of one `kind`, "fake" or "live". Their brightness was not recorded."""
    takes: dict[str, list[Reading]] = {}
    with (data / "screens/readings.csv").open() as file:
        for row in csv.DictReader(file):
            if row["kind"] == kind:
                cues = Cues(*(float(row[name]) for name in Cues._fields[:-1]))
                has_moved = float(row["novelty"]) > 0 if row["compared"] == "1" else None
                reading = Reading(float(row["time"]), cues, has_moved, Scene(float(row["height"])))
                takes.setdefault(row["take"], []).append(reading)
    return takes


def verdicts(showing: Iterable[Evidence]) -> dict[Liveness, float]:
    """The seconds until each verdict is first reached. A showing ends once it is live."""
    test, reached, began = LivenessTest(), dict[Liveness, float](), None
    for evidence in showing:
        began = evidence.time if began is None else began
        if verdict := test.add(evidence):
            reached.setdefault(verdict, evidence.time - began)
        if verdict == "live":
            break
    return reached
