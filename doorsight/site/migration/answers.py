"""What the operator had said about faces, in answers.json."""

from collections.abc import Iterable

from doorsight.site.faces.verdicts import Verdict, give_verdict
from doorsight.site.migration.formats import OlderSite, read_answers
from doorsight.site.people import find, once_called
from doorsight.site.store import Store


def import_answers(store: Store, site: OlderSite) -> None:
    """They are given again in their order, so that later ones overrule earlier ones."""
    photo_owners = {row["face"]: row["person"] for row in store.rows("SELECT face, person FROM photos")}
    tracks = site.latest.tracks

    def give(faces: Iterable[str], verdict: Verdict, person_id: str | None = None) -> None:
        give_verdict(store, {face: tracks.get(face, face) for face in faces}, verdict, person_id)

    for answer in read_answers(site.people_folder):
        give(answer.ignore, "ignored")
        if answer.person is None:
            ignored = store.column("SELECT face FROM answers WHERE verdict = 'ignored'")
            give([face for face in answer.no if face not in ignored], "dismissed")
            continue
        person = find(store, answer.person) or once_called(store, answer.person)
        if person is None:  # They may be here under a name that can't be traced.
            give([*answer.yes, *answer.no], "ignored")
            continue
        for face in answer.photos:
            store.execute("DELETE FROM answers WHERE face = ? AND verdict = 'ignored'", face)
        give(answer.yes, "yes", person.id)
        # A "no" about someone else's photo is how two look-alikes were told apart.
        look_alikes = {face: photo_owners[face] for face in answer.no if photo_owners.get(face, person.id) != person.id}
        give([face for face in answer.no if face not in look_alikes], "no", person.id)
        pairs = [sorted([person.id, other_id]) for other_id in look_alikes.values()]
        store.execute_many("INSERT OR IGNORE INTO told_apart VALUES (?, ?)", pairs)
