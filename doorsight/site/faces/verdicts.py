"""What the operator has said about sightings, and the features by which a "no" outlives its picture."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.site.store import Store

Verdict = Literal["yes", "no", "ignored", "dismissed"]


@dataclass
class Verdicts:
    """Where the answers stand, by sighting."""

    confirmed: dict[str, str] = field(default_factory=dict)  # whose each is
    rejected: dict[str, set[str]] = field(default_factory=dict)  # whose each is not
    dismissed: set[str] = field(default_factory=set)  # They are not asked about again, and nothing else follows.
    ignored: set[str] = field(default_factory=set)  # They teach nothing.
    tracks: dict[str, str] = field(default_factory=dict)  # equal for the frames of one approach

    def rule_out(self, sighting: str, person: str) -> bool:
        return (
            sighting in self.dismissed
            or sighting in self.ignored
            or person in self.rejected.get(sighting, ())
            or self.confirmed.get(sighting, person) != person
        )


def read_verdicts(store: Store, names: Mapping[str, str] | None = None) -> Verdicts:
    """People are given by id, or by what `names` has for their id."""
    verdicts = Verdicts()
    for sighting, person, verdict, track in store.rows("SELECT face, person, verdict, track FROM answers"):
        person = (names or {}).get(person, person)
        verdicts.tracks[sighting] = track
        if verdict == "yes":
            verdicts.confirmed[sighting] = person
        elif verdict == "no":
            verdicts.rejected.setdefault(sighting, set()).add(person)
        elif verdict == "ignored":
            verdicts.ignored.add(sighting)
        else:
            verdicts.dismissed.add(sighting)
    return verdicts


def give_verdict(
    store: Store, tracks: Mapping[str, object], verdict: Verdict, person: str | None = None, *, from_file: bool = False
) -> None:
    """`tracks` has the track of each sighting. A verdict overrules the earlier ones that it contradicts."""
    first_of_track: dict[object, str] = {}  # A track is stored as the id of its first sighting.
    with store.writing():
        for sighting, track in tracks.items():
            store.execute("DELETE FROM answers WHERE face = ? AND person IS ?", sighting, person)
            if verdict != "no":
                store.execute("DELETE FROM answers WHERE face = ? AND verdict != 'no'", sighting)
            first = first_of_track.setdefault(track, sighting)
            statement = "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)"
            store.execute(statement, sighting, person, verdict, first, time.time(), from_file)


def keep_features(store: Store, space: str, features: Mapping[str, Floats]) -> None:
    known = read_features(store, space)
    new = [
        (sighting, space, feature.astype(np.float32).tobytes())
        for sighting, feature in features.items()
        if sighting not in known or not np.array_equal(known[sighting], feature)
    ]
    store.execute_many("INSERT OR REPLACE INTO sighting_features VALUES (?, ?, ?)", new)


def read_features(store: Store, space: str, sightings: Iterable[str] | None = None) -> dict[str, Floats]:
    query = "SELECT face, feature FROM sighting_features WHERE space = ?"
    with store.reading():
        if sightings is None:
            rows = store.rows(query, space)
        else:
            rows = [row for sighting in sightings for row in store.rows(f"{query} AND face = ?", space, sighting)]
    return {sighting: np.frombuffer(feature, np.float32) for sighting, feature in rows}
