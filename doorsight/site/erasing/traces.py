"""Finding a person by their face, among other people's photos and among sightings. It deletes nothing."""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Flags, Floats
from doorsight.edge.media.scan import media_under
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.likeness import SAME_FACE
from doorsight.edge.remote.erasing import named_approaches
from doorsight.edge.text import folded
from doorsight.site.bundle import current_policy, read_gallery, read_part
from doorsight.site.faces.intake import Entry, FolderReading
from doorsight.site.faces.known import KnownFaces, Probe
from doorsight.site.faces.reading import FaceReading
from doorsight.site.faces.sightings import Sightings, is_approach, read_sightings
from doorsight.site.faces.verdicts import read_features, read_verdicts
from doorsight.site.findings import stored_findings
from doorsight.site.folder import owner_of_entry
from doorsight.site.listing import entries_of, former_folder, is_behind_link
from doorsight.site.people import Person, everyone
from doorsight.site.store import Store
from doorsight.trainer.data.features import FileFeatures
from doorsight.trainer.data.spot import content_of
from doorsight.trainer.data.subject import (
    Candidate,
    candidates_in,
    choose,
    mean_feature,
    mutual,
    one_face_from,
    people_shown,
)


@dataclass
class Traces:
    people: list[Person]  # more than one if their face is enrolled under several names
    renamed: dict[str, list[Path]] = field(default_factory=dict)  # their entries, by a name that the record lacks
    misplaced: set[Path] = field(default_factory=set)  # photos of them alone, among another person's
    sightings: set[Path] = field(default_factory=set)  # files and approaches, also those that show others too
    misnamed: set[Path] = field(default_factory=set)  # approaches that stay, and to which a door gave their name
    spared: set[Path] = field(default_factory=set)  # files that show them, and are someone else's or behind a link
    unsure: set[Path] = field(default_factory=set)  # files that may show them
    faces: set[str] = field(default_factory=set)  # sightings whose features and answers are to go
    contents: set[str] = field(default_factory=set)  # of the files that go, with all the faces in them
    ignore: set[str] = field(default_factory=set)  # faces that are or may be theirs, in files that stay
    mistaken: set[tuple[str, str]] = field(default_factory=set)  # whose, and which, photos were accepted for their face
    features: dict[str, Floats] = field(default_factory=dict)  # of their photos, by bundle
    apart: set[str] = field(default_factory=set)  # the look-alikes who are known to be other people

    @property
    def ids(self) -> set[str]:
        return {person.id for person in self.people}


class SortedFaces(NamedTuple):
    """Ids of sightings."""

    certain: set[str]  # They show the person.
    unsure: set[str]
    of_others: set[str]  # The operator has said that they do not.


class Search:
    """With the features of one bundle. What it finds is added to `traces`."""

    def __init__(self, reading: FaceReading, traces: Traces) -> None:
        self._reading = reading
        self._store = reading.store
        self._traces = traces
        self._known = KnownFaces(reading)
        self._faces: list[Candidate] = [
            face for person_id in traces.ids for face in self._known.faces.get(person_id, ())
        ]

    def among_people(self, folder: FolderReading) -> None:
        present = {folded(entry.name) for entry in folder.entries if not entry.is_former}
        owners = [owner_of_entry(self._store, entry.name, entry.contents, present) for entry in folder.entries]
        first = self._traces.people[0]
        apart = self._known.told_apart[first.id]
        entries = [
            (entry, owner.id if owner else None)
            for entry, owner in zip(folder.entries, owners, strict=True)
            if not owner or owner.id not in apart
        ]
        if not self._faces and not first.had_key:
            self._take_untrained_face(entries)
        self._add_other_names(apart)
        self._traces.apart.update(apart)
        if self._faces:
            self._traces.features[self._reading.bundle] = np.array([face.feature for face in self._faces])

        files = [file for entry, _ in entries for file in entry.readings]
        similar = self._similar([face for file in files for face in candidates_in(file)])
        for entry, owner_id in entries:
            if self._is_theirs(entry, owner_id):
                self._note_name(entry)
                continue
            for file in entry.readings:
                if any(face.id in similar for face in candidates_in(file)):
                    self._check_photo(file, owner_id)

    def among_sightings(self, sources: Sequence[Path], names: set[str]) -> None:
        """`names` are the folded names that no one else has had."""
        traces = self._traces
        reader = self._reading.reader
        files = {file: source for source in sources for file in ([source] if source.is_file() else media_under(source))}
        seen = read_sightings(reader, sources)
        contents = {reading.file: content_of(reading.digest) for reading in reader.faces(list(files), "Copies")}
        approaches = {file.parent for file in files if is_approach(file.parent)}
        named = _approaches_named(approaches, names)
        faces = self._sort_faces(seen, named)

        def files_showing(face_ids: set[str]) -> set[Path]:
            wanted = set(map(content_of, face_ids))
            return {file for file in files if contents[file] in wanted}

        their_files = files_showing(faces.certain)
        unsure_files = files_showing(faces.unsure)
        others_files = files_showing(faces.of_others)
        their_approaches = (named | {file.parent for file in their_files}) & approaches
        their_approaches -= {file.parent for file in others_files}
        for file, source in files.items():
            is_in_their_approach = file.parent in their_approaches
            if file not in their_files and not is_in_their_approach:
                if file in unsure_files:
                    traces.unsure.add(file)
            elif file in others_files or is_behind_link(file, source):
                traces.spared.add(file)
                traces.ignore.update(face for face in faces.certain if content_of(face) == contents[file])
            else:
                traces.sightings.add(file.parent if is_in_their_approach else file)
                traces.contents.add(contents[file])
        traces.misnamed |= named - their_approaches
        traces.faces |= faces.certain | self._stored_faces(without=set(seen.ids))

    def _check_photo(self, file: FileFeatures, owner_id: str | None) -> None:
        """Look for them in another person's photo. It goes only if it shows them alone."""
        traces = self._traces
        their_face_ids = {face.id for face in self._faces}
        faces = people_shown(file, self._reading.prior.likeness)
        likeness = self._likeness(np.array([face.feature for face in faces]), [owner_id])
        enrolled_as_them = their_face_ids.intersection(face.id for face in faces)
        shows_them = bool(enrolled_as_them) or (likeness >= self._bar).any()
        if owner_id and shows_them:
            self._note_if_mistaken(owner_id, content_of(file.digest), their_face_ids)
        if shows_them and len(faces) == 1 and not is_behind_link(file.file, self._store.people_folder):
            traces.misplaced.add(file.file)
            traces.contents.add(content_of(file.digest))
            return
        alike = {face.id for face, score in zip(faces, likeness, strict=True) if score >= SAME_FACE}
        traces.ignore.update(alike, enrolled_as_them)
        if shows_them:
            traces.spared.add(file.file)
        elif alike:
            traces.unsure.add(file.file)

    def _is_theirs(self, entry: Entry, owner_id: str | None) -> bool:
        if owner_id:
            return owner_id in self._traces.ids
        return any(folded(entry.name) == folded(person.name) for person in self._traces.people)

    def _note_name(self, entry: Entry) -> None:
        """Their entry may have been renamed since the last training."""
        if all(folded(entry.name) != folded(person.name) for person in self._traces.people):
            folder = self._store.people_folder
            parent = former_folder(folder) if entry.is_former else folder
            self._traces.renamed[entry.name] = entries_of(parent, entry.name)

    def _note_if_mistaken(self, owner_id: str, content: str, own_ids: set[str]) -> None:
        """In a photo that stays, theirs may be the face that was picked for someone else."""
        for photo in self._known.photos.get(owner_id, ()):
            if photo.content != content:
                continue
            face = photo.face
            if face is None or face.id in own_ids or self._likeness(np.array([face.feature]), [])[0] >= self._bar:
                self._traces.mistaken.add((owner_id, content))

    def _take_untrained_face(self, entries: list[tuple[Entry, str | None]]) -> None:
        """Of someone who was never enrolled, take the face that the gate would. It must not be another member's."""
        likeness = self._reading.prior.likeness
        files = [file for entry, owner in entries if self._is_theirs(entry, owner) for file in entry.readings]
        faces = choose([people_shown(file, likeness) for file in files if file.shots], [], likeness).chosen
        if faces and not self._known.rivals([Probe.of(self._traces.people[0].id, faces)])[0]:
            self._faces = faces

    def _add_other_names(self, apart: list[str]) -> None:
        """Whoever has no face but theirs is them, under another name."""
        similar = self._similar([face for faces in self._known.faces.values() for face in faces])
        for person in everyone(self._store).values():
            faces = self._known.faces.get(person.id, [])
            if similar.isdisjoint(face.id for face in faces) or person.id in self._traces.ids or person.id in apart:
                continue
            if (self._likeness(np.array([face.feature for face in faces]), []) >= self._bar).all():
                self._traces.people.append(person)

    def _sort_faces(self, seen: Sightings, named: set[Path]) -> SortedFaces:
        """The faces of one track stay together. `named` are the approaches to which a door gave their name."""
        ids = self._traces.ids
        tracks = dict(zip(seen.ids, seen.tracks.tolist(), strict=True))
        verdicts = read_verdicts(self._store)
        findings = stored_findings(self._store, self._reading.bundle)

        def tracks_of(sightings: Iterable[str]) -> set[int]:
            return {tracks[sighting] for sighting in sightings if sighting in tracks}

        def faces_in(wanted: set[int]) -> set[str]:
            return {face for face, track in tracks.items() if track in wanted}

        shows, may_show = self._show_them(seen.features)
        # One frame of a stranger's visit may pass by chance, so half of them must.
        shares = np.bincount(seen.tracks, shows) / np.bincount(seen.tracks).clip(1)
        likely = set(np.flatnonzero(shares >= 0.5).tolist())
        likely |= tracks_of(face for face, spot in zip(seen.ids, seen.spots, strict=True) if spot.file.parent in named)
        likely |= tracks_of(face for person in findings.people if person.id in ids for face in person.learned)
        likely |= tracks_of(face.id for face in self._faces)
        possible = set(seen.tracks[may_show].tolist())
        possible |= tracks_of(face for asked in findings.questions if asked.person in ids for face in asked.sightings)

        confirmed = tracks_of(face for face, owner in verdicts.confirmed.items() if owner in ids)
        of_others = tracks_of(face for face, owner in verdicts.confirmed.items() if owner not in ids)
        of_others |= tracks_of(face for face, people in verdicts.rejected.items() if people & ids)
        certain = (likely | confirmed) - of_others
        unsure = possible - certain - of_others
        return SortedFaces(faces_in(certain), faces_in(unsure), faces_in(of_others))

    def _stored_faces(self, without: set[str]) -> set[str]:
        """Their sightings of which only the features are left."""
        stored = read_features(self._store, self._reading.space)
        faces = [face for face in stored if face not in without]
        if not faces:
            return set()
        verdicts = read_verdicts(self._store)
        shows = self._show_them(np.array([stored[face] for face in faces]))[0]
        return {
            face
            for face, is_theirs in zip(faces, shows, strict=True)
            if is_theirs or verdicts.confirmed.get(face) in self._traces.ids
        }

    def _show_them(self, features: Floats) -> tuple[Flags, Flags]:
        """Which faces are theirs, and which may be. The gallery's word counts where it has one."""
        likeness = self._likeness(features, [person for person in self._known.faces if person not in self._traces.ids])
        shows = likeness >= self._bar
        classifier = _classifier(self._store, self._reading.bundle)
        for row, match in enumerate(classifier.classify(features) if classifier else ()):
            if match.person:
                shows[row] = match.person in self._traces.ids
        return shows, shows | (likeness >= SAME_FACE)

    def _similar(self, faces: list[Candidate]) -> set[str]:
        """The ids of their own faces, and of those that may be theirs. Only these need a closer look, which is slow."""
        likeness = self._likeness(np.array([face.feature for face in faces]), [])
        similar = {face.id for face, score in zip(faces, likeness, strict=True) if score >= SAME_FACE}
        return similar | {face.id for face in self._faces}

    def _likeness(self, features: Floats, rivals: Sequence[str | None]) -> Floats:
        """How like them each face is; 0 if it is more like one of these other people."""
        if not (self._reading.trusts_likeness and self._faces and len(features)):
            return np.zeros(len(features))
        faces = [self._faces, *(self._known.faces[rival] for rival in rivals if rival in self._known.faces)]
        table = mutual(features, np.vstack(list(map(mean_feature, faces))), self._reading.prior.likeness)
        return np.where(table.argmax(axis=1) == 0, table[:, 0], 0)

    @cached_property
    def _bar(self) -> float:
        """The likeness from which a face is theirs."""
        if not self._faces:
            return math.inf
        means = np.vstack([probe.feature for probe in self._known.probes] or [mean_feature(self._faces)])
        return float(one_face_from(mutual(mean_feature(self._faces), means, self._reading.prior.likeness))[0])


def opens_as(store: Store, traces: Traces) -> list[str]:
    """The members for whom the bundles now take their face."""
    names = set()
    for bundle, features in traces.features.items():
        classifier = _classifier(store, bundle)
        keyholders = current_policy(store, bundle).keyholders
        for match in classifier.classify(features) if classifier else ():
            if match.person and match.person in keyholders and match.person not in traces.apart:
                names.add(keyholders[match.person].name)
    return sorted(names)


def _approaches_named(approaches: set[Path], names: set[str]) -> set[Path]:
    """Those to which a door gave one of these folded names."""
    parents = {approach.parent for approach in approaches}
    notes = [note for parent in parents for note in named_approaches(parent)]
    return {approach for approach, name in notes if name and folded(name) in names}


def _classifier(store: Store, bundle: str) -> Classifier | None:
    """It gives ids, also of the removed."""
    gallery = read_gallery(store, bundle)
    if gallery is None:
        return None
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(read_part(store, digest)))
        for name, digest in gallery.files.items()
        if name.endswith(".npy")
    }
    return Classifier.from_arrays(arrays, gallery.gallery)
