"""`SiteAccess`: changing who may enter, at once and without training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.access import SUSPENDED, Rule, is_suspended
from doorsight.edge.bundle.format import Manifest, read_manifest
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import AnyPath
from doorsight.edge.text import folded, normalized
from doorsight.trainer.access import compare
from doorsight.trainer.access.policy import SUSPENSION, Policy, last_words, resumptions, save, site_doors
from doorsight.trainer.access.reader import (
    EVERYONE,
    Roll,
    cells_of,
    describe,
    is_about,
    read_rules,
    rule_of,
    without_suspension,
)
from doorsight.trainer.access.reissue import reissue
from doorsight.trainer.access.sheet import AccessError, Cells, Sheet, sheet_path
from doorsight.trainer.state.changes import Change, add_to_log, read_log
from doorsight.trainer.state.lock import PATIENCE, out_of_turn
from doorsight.trainer.state.record import Outline, check_is_site, read_outline, record_path, trained_in
from doorsight.trainer.state.settings import PEOPLE, bundle_at, change_settings, read_settings

LIMITS = ("doors", "hours", "from", "until")


@dataclass(frozen=True)
class Row:
    """The limits in one row of `access.csv`, as they are written there. An empty one does not apply."""

    doors: str = ""
    hours: str = ""
    first_day: str = ""
    last_day: str = ""


@dataclass(frozen=True)
class AccessOutcome:
    text: str
    changed: bool  # whether a new bundle was written

    def __str__(self) -> str:
        return self.text


class SiteAccess:
    """The access rules of a site's folder, or of one bundle in it. A change reaches the doors with the next sync."""

    def __init__(self, path: AnyPath = ".", *, patience: float = PATIENCE) -> None:
        self.bundle = bundle_at(path)
        self.folder = self.bundle.parent
        self._patience = patience

    def __repr__(self) -> str:
        return f"SiteAccess({str(self.bundle)!r})"

    @property
    def timezone(self) -> str:
        return read_settings(self.folder).zone.key

    def doors(self) -> list[str]:
        return site_doors(self.bundle, read_outline(self.bundle).recipe)

    def doors_in(self, row: Row) -> list[str]:
        """Those that a row names. If it names none, it holds at all."""
        return list(rule_of(dict.fromkeys(LIMITS, "") | {"doors": row.doors}, self.doors()).doors or ())

    def suspended(self) -> set[str]:
        """As the bundle has it."""
        return set(compare.suspended(read_manifest(self.bundle)[1])) if self.bundle.exists() else set()

    def rows(self) -> dict[str, list[Row]]:
        """By name, and under "*" for those who have none. A suspension is no row here."""
        record = read_outline(self.bundle)
        sheet, doors = self._sheet(record), site_doors(self.bundle, record.recipe)
        rows = {
            name: [Row(*(cells_of(name, rule)[column] for column in LIMITS)) for rule in without_suspension(own)]
            for name, own in read_rules(sheet, _roll(record), doors).items()
        }
        return {name: own for name, own in rows.items() if own}

    def summary(self) -> str:
        """Who may enter where and when, as the bundle has it."""
        if not (access := read_manifest(self.bundle)[1].access):
            return "Everyone who is enrolled may enter at every door, at any time."
        rules = {"Everyone who has no row": access.default or (Rule(),)} | access.people
        lines = [f"{name}: {SUSPENDED if is_suspended(own) else describe(own)}" for name, own in rules.items()]
        return "\n".join([*lines, f"Times are in the zone {access.timezone}."])

    def suspend(self, name: str) -> AccessOutcome:
        """No other edit of `access.csv` goes out with it, and no mistake in that file holds it up."""
        with self._locked() as record:
            name, ids, notes = *self._person(record, name), []
            word = last_words(read_log(self.folder)).get(ids[0]) if ids else None
            if ids and not (word and word.action == "suspended" and not word.detail):
                add_to_log(self.folder, [Change("suspended", name, ids[0])])  # first, so that no cut can lose it
            try:
                sheet, is_theirs = self._sheet(record), is_about(_roll(record), name)
                if not any(is_theirs(cells) and _suspends(cells) for _, cells in sheet.rows()):
                    sheet = sheet.extended([cells_of(name, SUSPENSION)])
                save(self.folder, sheet)
            except AccessError as error:
                if not ids:
                    raise
                notes.append(f"That is not noted in the file, and holds all the same. {error}")
            if not any(person.name == name for person in record.people):
                notes.append("No key is enrolled under that name now, so this counts once there is one.")
            outcome = self._issue(record, Policy.keep)
            return AccessOutcome("\n".join([f"Suspended {name}.", *notes]), outcome.changed)

    def resume(self, name: str) -> AccessOutcome:
        """Their other rows hold again, or else the row for everyone."""
        with self._locked() as record:
            (name, ids), roll = self._person(record, name), _roll(record)
            words, sheet, is_theirs = last_words(read_log(self.folder)), self._sheet(record), is_about(roll, name)

            def lift(cells: Cells) -> list[Cells] | None:
                if not (is_theirs(cells) and _suspends(cells)):
                    return None
                return [{**cells, "status": ""}] if any(cells[column] for column in LIMITS) else []

            edited = sheet.edited(lift)
            is_logged = any(each in words and words[each].action == "suspended" for each in ids)
            if edited == sheet and not is_logged and name not in self.suspended():
                return AccessOutcome(f"{name} is not suspended by name.", changed=False)
            save(self.folder, edited)
            outcome = self._issue(record, lambda policy: policy.keep([name] * (name in policy.enrolled)))
            if not any(person.name == name for person in record.people):
                add_to_log(self.folder, resumptions(name, ids, words))
            return AccessOutcome(f"{name} is no longer suspended.", outcome.changed)

    def set_rows(self, name: str, rows: Sequence[Row]) -> AccessOutcome:
        """Replace the rows of a person, or of "*". With none, the row for everyone applies. A suspension stays."""
        with self._locked() as record:
            roll, doors = _roll(record), site_doors(self.bundle, record.recipe)
            name = name if name == EVERYONE else self._person(record, name)[0]
            try:
                typed = [(row.doors, row.hours, row.first_day, row.last_day) for row in rows]
                rules = [rule_of(dict(zip(LIMITS, map(normalized, each), strict=True)), doors) for each in typed]
            except ValueError as error:
                raise AccessError(f"Nothing is changed, as {error}.") from error
            sheet, is_theirs = self._sheet(record), is_about(roll, name)
            rules += [SUSPENSION] * any(is_theirs(cells) and _suspends(cells) for _, cells in sheet.rows())
            waiting = [cells_of(name, rule) for rule in rules]

            def put(cells: Cells) -> list[Cells] | None:
                return [waiting.pop(0) for _ in waiting[:1]] if is_theirs(cells) else None

            sheet = sheet.with_columns(waiting).edited(put).extended(waiting)
            read_rules(sheet, roll, doors)
            save(self.folder, sheet)
            return self._issue(record, Policy.follow_file)

    def set_timezone(self, zone: str) -> AccessOutcome:
        with self._locked() as record:
            change_settings(self.folder, timezone=zone)
            return self._issue(record, Policy.keep)

    def publish(self) -> AccessOutcome:
        """Put what `access.csv` says into the bundle. The text names each change, and is empty if there is none."""
        if not record_path(self.bundle).exists() and not sheet_path(self.folder / PEOPLE).exists():
            return AccessOutcome("", changed=False)  # a bundle that was trained elsewhere
        policy = _policy(self.bundle, read_outline(self.bundle))
        policy.follow_file()
        if policy.is_in_bundle and not policy.changes:  # as it mostly is, so no lock is taken
            return AccessOutcome("\n".join(policy.warnings), changed=False)
        with self._locked() as record:
            return self._issue(record, Policy.follow_file)

    def unlifted(self, theirs: Manifest) -> list[str]:
        """Whom a door's bundle has as suspended and ours would let in, though this site has not resumed them since."""
        roll, ours = _roll(read_outline(self.bundle)), read_manifest(self.bundle)[1]
        by_id = {each: identity for identity in roll.identities for each in identity.ids}
        free, log, found = set(ours.gallery.people) - set(compare.suspended(ours)), read_log(self.folder), []
        resumed = {each.person_id for each in log.changes if each.action == "resumed" and each.time > theirs.created}
        for old in compare.suspended(theirs):
            identity = by_id.get(theirs.identities.get(old, ""))
            name = identity.name if identity else roll.find(old)
            if name in free and not (identity and resumed.intersection(identity.ids)):
                found.append(name)
        return found

    @contextmanager
    def _locked(self) -> Iterator[Outline]:
        check_is_site(self.folder)
        with out_of_turn(self.folder, self._patience):
            yield read_outline(self.bundle)

    def _person(self, record: Outline, typed: str) -> tuple[str, list[str]]:
        """Their name and ids. Someone who has never had a key has none."""
        roll = _roll(record)
        try:
            name = roll.name(typed)
        except ValueError as error:
            raise DoorsightError(f"In {record.recipe.people}, {error}.") from error
        if name == EVERYONE:
            raise DoorsightError(f"{EVERYONE} is no person: for everyone who has no row, edit access.csv.")
        return name, next((identity.ids for identity in roll.identities if identity.name == name), [])

    def _sheet(self, record: Outline) -> Sheet:
        """A file that has gone is made anew from the rules in the bundle."""
        if sheet := Sheet.read(record.recipe.people):
            return sheet
        policy = _policy(self.bundle, record)
        if policy.had_rules and not read_manifest(self.bundle)[1].access:
            raise AccessError(policy.gone("and the bundle is older than its rules"))
        rows = [cells_of(name, rule) for name, own in policy.in_force().items() for rule in own]
        return Sheet.blank(record.recipe.people).extended(rows)

    def _issue(self, record: Outline, settle: Callable[[Policy], None]) -> AccessOutcome:
        """Amend this bundle, and any other in the folder that was trained from the same people."""
        others = {bundle: read_outline(bundle) for bundle in trained_in(self.folder) if bundle != self.bundle}
        people, changed, policies = record.recipe.people.resolve(), False, []
        for bundle, own in {self.bundle: record, **others}.items():
            if bundle == self.bundle or (bundle.exists() and own.recipe.people.resolve() == people):
                settle(policy := _policy(bundle, own))
                policies.append(policy)
        for policy in policies:
            if not policy.is_in_bundle:
                reissue(policy.bundle, policy.amend)
                changed = True
        policy = policies[0]
        policy.store()
        return AccessOutcome("\n".join([*map(str, policy.changes), *policy.warnings]), changed)


def _roll(record: Outline) -> Roll:
    return Roll(record.recipe.people, record.everyone, {})


def _policy(bundle: Path, record: Outline) -> Policy:
    return Policy(bundle, record.recipe, _roll(record), dict.fromkeys(person.name for person in record.people))


def _suspends(cells: Cells) -> bool:
    return folded(cells["status"]) == SUSPENDED
