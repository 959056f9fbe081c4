"""Finding a person in a door's state folder by their name alone, with no site to ask. It changes nothing."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from doorsight.edge.bundle.store import COPY_FILE
from doorsight.edge.errors import DoorsightError
from doorsight.edge.journal.reader import has_journal
from doorsight.edge.media.scan import media_under
from doorsight.edge.remote.erasing import DoorErasure, is_among, named_approaches, people_in_bundle, people_in_journal
from doorsight.edge.settings import state_home
from doorsight.edge.watch.collector import NOTE_NAME, SIGHTINGS, read_note


def default_states() -> list[Path]:
    """The state folders of doors that ran on this computer without --state."""
    return [folder for folder in sorted(state_home().glob("*")) if has_journal(folder)]


def check_state_folder(state: Path) -> None:
    if not (has_journal(state) or (state / COPY_FILE).exists() or (state / SIGHTINGS).is_dir()):
        raise DoorsightError(f"{state} is not a door's state folder; name the one that `doorsight run` has as --state.")


def find_by_name(state: Path, names: Sequence[str]) -> DoorErasure:
    bundle = state / COPY_FILE
    ids = _ids_of(names, state)
    # The bundle knows them only by today's name, and an earlier one may have been typed.
    names_today = [mention.name for mention in people_in_bundle(bundle) if mention.name and mention.id in ids]
    return DoorErasure.find(state, ids, names, _recognized_as([*names, *names_today], state), bundle)


def _ids_of(names: Sequence[str], state: Path) -> list[str]:
    """Whoever has the name in the bundle, and whoever had it last in the journal, unless that is another member."""
    in_bundle = people_in_bundle(state / COPY_FILE)
    holders = [mention.id for mention in in_bundle if mention.id and is_among(mention.name, names)]
    members = {mention.id for mention in in_bundle} if holders else set()
    latest_ids = dict(people_in_journal(state))
    last_holders = [person_id for name, person_id in latest_ids.items() if person_id and is_among(name, names)]
    return holders + [person_id for person_id in last_holders if person_id not in members]


def _recognized_as(names: Sequence[str], state: Path) -> set[str]:
    """The approaches that the door named otherwise or not at all, and in which its bundle knows the face now."""
    bundle = state / COPY_FILE
    crops = []
    for approach, _ in named_approaches(state / SIGHTINGS):
        # A note that can't be read raises an error here, as its approach may be theirs.
        if (approach / NOTE_NAME).exists() and not is_among(read_note(approach).person, names):
            crops += media_under(approach)
    if not crops or not any(is_among(mention.name, names) for mention in people_in_bundle(bundle)):
        return set()
    from doorsight.edge.tools.identify import Recognizer

    recognized = set()
    with suppress(DoorsightError):  # A damaged copy knows no one.
        for result in Recognizer(bundle).identify_all(crops):
            if result.faces and is_among(result.faces[0].person, names):
                recognized.add(Path(result.file).parent.name)
    return recognized
