"""Finding a person in what one bundle was trained from, by their name and by their face. It changes nothing."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from doorsight.edge.arrays import Flags, Floats, unit_rows
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.media.scan import media_under
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.edge.system.parallel import Progress
from doorsight.edge.text import folded
from doorsight.edge.watch.collector import NOTE_NAME, read_note
from doorsight.trainer.data.answers import Verdicts, picks_in, read_answers
from doorsight.trainer.data.enrollment import Readings, enroll, one_face_from, told_apart
from doorsight.trainer.data.features import FeatureReader
from doorsight.trainer.data.identities import Succession, identities_in, identity_of, new_identity
from doorsight.trainer.data.people import is_behind_link, known_as, list_former, list_people
from doorsight.trainer.data.sightings import Sightings, is_approach, read_sightings
from doorsight.trainer.data.subject import SAME, Candidate, Likeness, mean_feature, mutual, people_shown
from doorsight.trainer.site.folder import SiteFolder
from doorsight.trainer.state.record import Identity, content_of

FileKind = Literal["misplaced", "sightings", "shared", "approaches", "misnamed", "spared", "unsure"]  # of `Traces`


@dataclass
class Traces:
    identities: list[Identity]  # theirs; more than one if their face is enrolled under several names
    names: set[str]  # that they have now, in the people folder and in the bundle
    marks: set[str] = field(default_factory=set)  # the contents that are theirs, and the ids of their faces
    faces: list[Floats] = field(default_factory=list)  # the features of their photos
    tried: list[Floats] = field(default_factory=list)  # on the new bundle: those, or else what lay under their name
    losing: list[str] = field(default_factory=list)  # other people, whose photos have gone
    apart: set[str] = field(default_factory=set)  # people who, by the operator's word, only look like them
    misplaced: set[Path] = field(default_factory=set)  # photos of them alone, among another person's
    sightings: set[Path] = field(default_factory=set)
    shared: set[Path] = field(default_factory=set)  # sightings that show other people too
    approaches: set[Path] = field(default_factory=set)
    misnamed: set[Path] = field(default_factory=set)  # approaches that stay, and to which a door gave their name
    spared: set[Path] = field(default_factory=set)  # files that show them, and are someone else's or behind a link
    unsure: set[Path] = field(default_factory=set)  # files that may show them
    ignore: set[str] = field(default_factory=set)  # their faces in the files that stay
    withheld: dict[str, Path] = field(default_factory=dict)  # by id: faces that may be theirs, and wait for a key


def find_traces(site: SiteFolder, name: str, sources: Sequence[Path], progress: Progress | None) -> Traces | None:
    """None if no one has this name. `sources` are where to look for sightings."""
    record, answers = site.record, read_answers(site.people)
    identities = identities_in(record)
    files = list_people(site.people, [identity.name for identity in identities]).people
    for former, own in list_former(site.people).items():
        files.setdefault(known_as(former, files) or former, []).extend(own)
    if name not in {*files, *(identity.name for identity in identities), *(answer.person for answer in answers)}:
        return None
    with site.reading(progress) as (reader, prior):
        read = iter(reader.portraits([file for own in files.values() for file in own], "People"))
        readings = {person: [next(read) for _ in own] for person, own in files.items()}
        search = _Search(site, reader, prior.likeness, identities, readings)
        traces = search.among_people(name)
        search.among_sightings(traces, sources)
    return traces


class _Tracks(NamedTuple):
    """The tracks among the sightings, by whose they are."""

    theirs: set[int]
    unsure: set[int]
    others: set[int]  # confirmed as someone else's
    answered: set[int]  # as not theirs, in any way
    unwanted: set[int]  # likely theirs, but dismissed


class _Search:
    def __init__(
        self, site: SiteFolder, reader: FeatureReader, likeness: Likeness, known: list[Identity], readings: Readings
    ) -> None:
        self._site, self._reader, self._likeness, self._known, self._readings = site, reader, likeness, known, readings
        answers = read_answers(site.people)
        self._verdicts = Verdicts.of(answers)
        self._heirs = Succession.of(known, readings).heirs
        self._vouched = {face for own in picks_in(answers).values() for face in own}
        self._vouched.update(face for identity in known for face in identity.faces)
        self._trusted = reader.networks.extractor.name != "pixels"
        held = {name: identity.faces for name, identity in self._heirs.items()}
        picked = {name: [*held.get(name, ()), *picks_in(answers).get(name, ())] for name in readings}
        self._subjects = enroll(readings, likeness, picked=picked, trust_likeness=self._trusted).subjects
        self._bar = math.inf  # from which a face is theirs, once that is known
        self._classifier: Classifier | None
        try:
            self._classifier = load_bundle(site.bundle).classifier
        except BundleError:
            self._classifier = None

    def among_people(self, name: str) -> Traces:
        traces = self._by_name(name)
        shown = {
            person: [(each.file, people_shown(each, self._likeness)) for each in own if each.shots]
            for person, own in self._readings.items()
        }
        in_files = [faces for own in shown.values() for _, faces in own]
        everyone = [face for faces in in_files for face in faces]
        theirs = self._own_faces(name, everyone, traces)
        traces.faces = [face.feature for face in theirs]
        for other, own in self._resembling(theirs, traces).items():
            if other not in traces.names | traces.apart and self._is_another_name(other, own, theirs):
                traces.names |= {other, self._identity(other).name}
                traces.identities.append(self._identity(other))
                theirs = theirs + own
        traces.faces, ids = [face.feature for face in theirs], {face.id for face in theirs}
        traces.tried = traces.faces or [face.feature for face in self._subjects.get(name, ())]
        traces.marks |= ids | {content_of(faces[0].id) for faces in in_files if len(faces) == 1 and faces[0].id in ids}

        scores = self._likeness_to(traces, _features(everyone), [])
        likeness = {face.id: score for face, score in zip(everyone, scores, strict=True)}
        for other in shown.keys() - traces.names - traces.apart:
            own = [face for face in self._subjects.get(other, ()) if likeness[face.id] < self._bar]
            for file, faces in shown[other]:
                if any(likeness[face.id] >= SAME or face.id in ids for face in faces):
                    self._judge_photo(traces, file, faces, [face for face in own if face.file != file])
        traces.losing = self._losing(traces)
        return traces

    def among_sightings(self, traces: Traces, sources: Sequence[Path]) -> None:
        files = {file: source for source in sources for file in ([source] if source.is_file() else media_under(source))}
        seen = read_sightings(self._reader, sources)
        contents = {each.file: content_of(each.digest) for each in self._reader.faces(list(files), "Copies")}
        noted = {folder for folder in {file.parent for file in files} if (folder / NOTE_NAME).is_file()}
        collected = set(filter(is_approach, noted))
        named = {folder for folder in noted if self._were_called(read_note(folder).person or "", traces)}
        tracks = dict(zip(seen.ids, seen.tracks.tolist(), strict=True))
        whose = self._sort_tracks(traces, seen, named & collected)

        def contents_of(wanted: set[int]) -> set[str]:
            return {content_of(sighting) for sighting, track in tracks.items() if track in wanted}

        unsure, kept = contents_of(whose.unsure), contents_of(whose.others)
        mixed = contents_of(set(tracks.values()) - whose.theirs)
        wanted = contents_of(whose.theirs) | (traces.marks - mixed)
        answered = contents_of(whose.answered) - contents_of(whose.theirs)
        approaches = (named | {file.parent for file in files if contents[file] in wanted}) & collected
        approaches -= {file.parent for file in files if contents[file] in kept | answered}
        for file, source in files.items():
            if contents[file] not in wanted and file.parent not in approaches:
                traces.unsure |= {file} if contents[file] in unsure else set()
            elif contents[file] in kept or is_behind_link(file, source):
                traces.spared.add(file)
                approaches.discard(file.parent)
            else:
                (traces.shared if contents[file] in mixed else traces.sightings).add(file)
        staying = {contents[file] for file in traces.spared & files.keys()}
        linked = {file.parent for file in traces.spared & files.keys() if is_behind_link(file, files[file])}
        traces.approaches, traces.misnamed = approaches, named - approaches - linked
        traces.ignore |= {
            each for each, track in tracks.items() if track in whose.theirs and content_of(each) in staying
        }
        # What was dismissed would otherwise be kept in the bundle, as a face to refuse.
        traces.ignore |= {each for each, track in tracks.items() if track in whose.unwanted}
        traces.marks |= traces.ignore | {contents[file] for file in traces.sightings | traces.shared} - staying - {""}

    def _sort_tracks(self, traces: Traces, seen: Sightings, named: set[Path]) -> _Tracks:
        """`named` are the approaches to which a door gave their name."""
        tracks, verdicts = dict(zip(seen.ids, seen.tracks.tolist(), strict=True)), self._verdicts

        def tracks_of(sightings: Collection[str]) -> set[int]:
            return {tracks[sighting] for sighting in sightings if sighting in tracks}

        record, (shows, might) = self._site.record, self._show_them(seen.features, traces)
        # One frame of a stranger's visit may pass by chance, so half of them must.
        share = np.bincount(seen.tracks, shows) / np.bincount(seen.tracks)
        likely = set(np.flatnonzero(share >= 0.5).tolist()).union(
            tracks_of([each for each, spot in zip(seen.ids, seen.spots, strict=True) if spot.file.parent in named]),
            tracks_of([each for each in seen.ids if each in traces.marks or content_of(each) in traces.marks]),
            *(tracks_of(person.learned) for person in record.people if person.name in traces.names),
        )
        asked = set(seen.tracks[might].tolist()).union(
            *(tracks_of(question.sightings) for question in record.questions if question.person in traces.names)
        )
        others = tracks_of([each for each, name in verdicts.confirmed.items() if name not in traces.names])
        sure = tracks_of([each for each, name in verdicts.confirmed.items() if name in traces.names]) - others
        denied = tracks_of([each for each, names in verdicts.rejected.items() if names & traces.names])
        dismissed = tracks_of(verdicts.strangers)
        answered = others | denied | dismissed
        theirs = sure | (likely - answered)
        unsure = ((asked - dismissed) | likely) - theirs - others - denied
        return _Tracks(theirs, unsure, others, answered, (likely & dismissed) - others)

    def _by_name(self, name: str) -> Traces:
        own, heir = identity_of(self._known, name), self._heirs.get(name)
        if own and heir and heir != own:
            raise DoorsightError(f"The photos of {heir.name} now lie under the name {name}; train before you erase.")
        identity = own or heir or new_identity(name)
        # An erasure that was cut off goes on with all that it had found.
        more = [each for each in self._known if each != identity and each.erasing and each.erasing == identity.erasing]
        names = {name, identity.name, *(each.name for each in more)}
        return Traces([identity, *more], names, set(identity.erasing or ()))

    def _own_faces(self, name: str, everyone: list[Candidate], traces: Traces) -> list[Candidate]:
        """Those under their name, and those that had their key wherever they lie now."""
        known = {face for identity in traces.identities for face in (*identity.faces, *(identity.erasing or ()))}
        theirs = self._subjects.get(name, []) + [face for face in everyone if face.id in known]
        theirs = theirs or self._recognized(everyone, traces.names)
        faces, refused = self._subjects | {name: theirs}, self._verdicts.rejected
        traces.apart = {other for other in self._subjects if other != name and told_apart(faces, refused, name, other)}
        if theirs and self._trusted:
            means = np.vstack([mean_feature(own) for own in faces.values()])
            self._bar = one_face_from(mutual(means, means, self._likeness))[list(faces).index(name)]

        # A photo of another member may lie among theirs. That member must not be erased with them.
        holders = {person.name for person in self._site.record.people}
        members = [
            own
            for other, own in self._subjects.items()
            if other not in traces.names | traces.apart and self._identity(other).name in holders
        ]
        if not theirs or not members:
            return theirs
        table = mutual(_features(theirs), np.vstack([mean_feature(own) for own in members]), self._likeness)
        members_faces = {face.id for own in members for face in own}
        is_members = (table >= self._bar).any(axis=1) | np.array([face.id in members_faces for face in theirs])
        stands_out = ((table >= self._bar) & (table.min(axis=0) < SAME)).any(axis=1)
        had_key = np.array([face.id in known or (not known and bool(holders & traces.names)) for face in theirs])
        return list(compress(theirs, ~(stands_out | (is_members & ~had_key))))

    def _judge_photo(self, traces: Traces, file: Path, faces: list[Candidate], owner: list[Candidate]) -> None:
        """A photo in the folder of someone else, whose own faces are `owner`."""
        scores = self._likeness_to(traces, _features(faces), [owner] if owner else [])
        found = {face.id for face, score in zip(faces, scores, strict=True) if score >= self._bar}
        found |= {face.id for face in faces} & traces.marks
        if found and len(faces) == 1 and not is_behind_link(file, self._site.people):
            traces.misplaced.add(file)
            traces.marks.add(content_of(faces[0].id))
        elif found:
            traces.spared.add(file)
            traces.ignore |= found
        elif scores.max() >= SAME:
            traces.unsure.add(file)
            alike = {face.id for face, score in zip(faces, scores, strict=True) if score >= SAME}
            traces.withheld |= dict.fromkeys(alike - self._vouched, file)

    def _identity(self, name: str) -> Identity:
        return self._heirs.get(name) or new_identity(name)

    def _resembling(self, theirs: list[Candidate], traces: Traces) -> dict[str, list[Candidate]]:
        """The few names that are worth a closer look, found in one table."""
        ids = {face.id for face in theirs}
        scores = self._likeness_to(traces, _features([own[0] for own in self._subjects.values()]), [])
        people = zip(self._subjects.items(), scores, strict=True)
        return {name: own for (name, own), score in people if score >= SAME or own[0].id in ids}

    def _is_another_name(self, name: str, own: list[Candidate], theirs: list[Candidate]) -> bool:
        """Whether this name stands for the same face, and is not someone else who was given the wrong photo."""
        held, contents = self._identity(name).faces, {content_of(face.digest) for face in own}
        if not theirs or (held and contents.isdisjoint(map(content_of, held))):
            return False
        if {face.id for face in own} <= {face.id for face in theirs}:
            return True
        # The mean of two different faces is like both, so each face must match too.
        table = mutual(np.vstack([mean_feature(own), _features(own)]), mean_feature(theirs), self._likeness)
        return bool(table[0, 0] >= self._bar and table.min() >= SAME)

    def _recognized(self, faces: list[Candidate], names: set[str]) -> list[Candidate]:
        """Once their own photos are gone, only the bundle knows their face."""
        if not faces or not self._classifier:
            return []
        matches, sure = (
            self._classifier.classify(_features(faces)),
            self._classifier.threshold + SIGMA,
        )
        return [
            face for face, match in zip(faces, matches, strict=True) if match.person in names and match.score >= sure
        ]

    def _likeness_to(self, traces: Traces, features: Floats, rivals: list[list[Candidate]]) -> Floats:
        """How like them each face is; 0 if it is more like a rival."""
        if not (self._trusted and traces.faces and len(features)):
            return np.zeros(len(features))
        means = np.vstack([unit_rows(np.mean(traces.faces, axis=0, keepdims=True)), *map(mean_feature, rivals)])
        table = mutual(features, means, self._likeness)
        return np.where(table.argmax(axis=1) == 0, table[:, 0], 0)

    def _show_them(self, features: Floats, traces: Traces) -> tuple[Flags, Flags]:
        """Which faces are theirs, and which may be."""
        rivals = [own for name, own in self._subjects.items() if name not in traces.names]
        likeness = self._likeness_to(traces, features, rivals)
        found = likeness >= self._bar
        for row, match in enumerate(self._classifier.classify(features) if self._classifier else ()):
            found[row] = match.person in traces.names if match.person else found[row]
        return found, found | (likeness >= SAME)

    def _were_called(self, name: str, traces: Traces) -> bool:
        """A name that someone else has had too says nothing, and the face must decide."""
        others = (known for each in self._known if each not in traces.identities for known in each.names)
        theirs = {*traces.names, *(known for each in traces.identities for known in each.names)}
        return folded(name) in map(folded, theirs) and not known_as(name, others)

    def _losing(self, traces: Traces) -> list[str]:
        staying = {
            identity.name
            for name, identity in self._heirs.items()
            if any(each.file not in traces.misplaced for each in self._readings[name])
        }
        return [person.name for person in self._site.record.people if person.name not in staying | traces.names]


def _features(faces: list[Candidate]) -> Floats:
    return np.array([face.feature for face in faces])
