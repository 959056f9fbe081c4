"""Who is who: the people, their photos, the erased, and the log of changes."""

import os
from contextlib import suppress
from pathlib import Path

from doorsight.edge.text import folded
from doorsight.site.listing import list_former, photos_by_name
from doorsight.site.migration.doors import erased_in_history
from doorsight.site.migration.formats import Identity, OlderSite, read_answers
from doorsight.site.people import add_former_name, add_person, called, member_called
from doorsight.site.store import Store
from doorsight.trainer.data.cache import file_digest
from doorsight.trainer.data.spot import content_of

Owners = dict[str, str]  # the person's id in the record, for each id that they have had
Photos = dict[str, dict[str, Path]]  # files by content, under each folded name


def import_people(store: Store, site: OlderSite) -> Owners:
    listed = photos_by_name(site.people_folder)
    listed_former = list_former(site.people_folder) if site.people_folder.is_dir() else {}
    present = _by_content(listed)
    former = _by_content(listed_former)
    erased = _erased_ids(site)
    store.execute_many("INSERT INTO erased VALUES (?)", [(person_id,) for person_id in sorted(erased)])

    owners: Owners = {}
    for identities in [*(record.identities for record in site.records.values()), _only_in_log(site, erased)]:
        known_before = set(owners.values())
        for identity in identities:
            is_removed = _is_removed(identity, present, former) or not erased.isdisjoint(identity.ids)
            _add_identity(store, identity, owners, known_before, is_removed=is_removed)

    # These never had a key. A newcomer's answers need someone to be about.
    answered = {folded(answer.person or "") for answer in read_answers(site.people_folder)}
    for name in listed:
        if folded(name) in answered and not called(store, name):
            add_person(store, name)
    for name in listed_former:
        if not called(store, name):
            add_person(store, name, removed=True)

    _import_photos(store, site, owners, present, former)
    return owners


def import_changes(store: Store, site: OlderSite, owners: Owners) -> None:
    rows = []
    for change in site.log.changes:
        owner = owners.get(change.person_id or "")
        is_about_no_one = change.person is None and change.person_id not in site.foreign_ids
        if owner or is_about_no_one:
            rows.append((change.time.timestamp(), change.action, owner, change.person, change.was, change.detail))
    statement = "INSERT INTO changes (time, who, action, person, name, was, detail) VALUES (?, '', ?, ?, ?, ?, ?)"
    store.execute_many(statement, rows)


def _by_content(listed: dict[str, list[Path]]) -> Photos:
    photos: Photos = {}
    for name, files in listed.items():
        by_content = photos.setdefault(folded(name), {})
        for file in files:
            with suppress(OSError):  # The next training names a file that can't be read.
                by_content.setdefault(content_of(file_digest(file)), file)
    return photos


def _erased_ids(site: OlderSite) -> set[str]:
    erased = erased_in_history(site.folder)
    erased.update(change.person_id for change in site.log.changes if change.action == "erased" and change.person_id)
    for erasure in site.log.erasures:
        erased.update(erasure.ids)
    for record in site.records.values():
        for identity in record.identities:
            if identity.erasing is not None:
                erased.update(identity.ids)
    return erased


def _only_in_log(site: OlderSite, erased: set[str]) -> list[Identity]:
    """If an older record was put back, the log knows of later people, and of their suspensions."""
    names = {change.person_id: change.person for change in site.log.changes if change.person_id and change.person}
    left_out = site.foreign_ids | erased
    return [Identity(person_id, name) for person_id, name in names.items() if person_id not in left_out]


def _is_removed(identity: Identity, present: Photos, former: Photos) -> bool:
    """Other photos that have since appeared under their name are no reinstatement."""
    name = folded(identity.name)
    if name not in former:
        return False
    contents = set(map(content_of, identity.faces))
    return contents.isdisjoint(present.get(name, ())) and (name not in present or not contents.isdisjoint(former[name]))


def _add_identity(
    store: Store, identity: Identity, owners: Owners, known_before: set[str], *, is_removed: bool
) -> None:
    """Someone whom a later record has, by id or else by name, is that person."""
    by_id = [owners[person_id] for person_id in identity.ids if person_id in owners]
    by_name = [person.id for person in called(store, identity.name) if person.id in known_before]
    owner = next(iter(by_id + by_name), None)
    if owner is None:
        is_name_taken = member_called(store, identity.name) is not None
        owner = add_person(store, identity.name, person_id=identity.id, removed=is_removed or is_name_taken).id
        store.execute("UPDATE people SET had_key = 1 WHERE id = ?", owner)
        owners[owner] = owner
        for name, until in identity.former_names.items():
            add_former_name(store, owner, name, until.timestamp())
    for person_id in identity.ids:
        if person_id not in owners:
            store.execute("INSERT INTO merged_ids VALUES (?, ?)", person_id, owner)
            owners[person_id] = owner


def _import_photos(store: Store, site: OlderSite, owners: Owners, present: Photos, former: Photos) -> None:
    anywhere = {content: file for files in [*former.values(), *present.values()] for content, file in files.items()}

    def stored(file: Path | None) -> bytes | None:
        if file is None or not file.is_relative_to(site.people_folder):
            return None
        return os.fsencode(file.relative_to(site.people_folder).as_posix())

    for record in site.records.values():
        trained = record.trained_files()
        for identity in record.identities:
            name = folded(identity.name)
            under_name = present.get(name, {}) | former.get(name, {})
            for face in identity.faces:
                content = content_of(face)
                # A photo that has gone since the last training takes the key at the next one, and not now.
                file = under_name.get(content) or anywhere.get(content) or trained.get(identity.id, {}).get(content)
                statement = "INSERT OR IGNORE INTO photos (person, content, file, state, face) VALUES (?, ?, ?, ?, ?)"
                store.execute(statement, owners[identity.id], content, stored(file), "accepted", face)

    # A photo that was picked since the last training has yet to pass the gate.
    statement = """
        INSERT INTO photos (person, content, file, state, face, vouched) VALUES (?, ?, ?, 'waiting', ?, 1)
        ON CONFLICT DO UPDATE SET face = excluded.face, vouched = 1
    """
    for answer in read_answers(site.people_folder):
        for person in called(store, answer.person or "")[:1]:
            for face in answer.photos:
                file = anywhere.get(content_of(face))
                if file:
                    store.execute(statement, person.id, content_of(face), stored(file), face)
