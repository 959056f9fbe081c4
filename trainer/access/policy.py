"""The rules for a new bundle, from `access.csv`, the bundle before it and the site's log.

A file can go missing, be restored, or be saved over by a spreadsheet that was left open. So a suspension outlasts its
row. It ends with `resume`, or, if it was typed into the file, with a later edit that changes no one else's rows: an
old copy that was put back and then edited looks like any other edit.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from doorsight.edge.access import Access, Rule, is_suspended
from doorsight.edge.bundle.format import Manifest, read_manifest
from doorsight.edge.errors import BundleError, DoorsightError
from doorsight.edge.text import folded
from doorsight.trainer.access.reader import (
    EVERYONE,
    Roll,
    Rules,
    cells_of,
    describe,
    keys_of,
    read_rules,
    without_suspension,
)
from doorsight.trainer.access.sheet import AccessError, Cells, Sheet, sheet_path, unread_tables
from doorsight.trainer.state.changes import Change, ChangeLog, add_to_log, read_log, write_log
from doorsight.trainer.state.record import Recipe
from doorsight.trainer.state.settings import change_settings, local_zone, read_settings

SUSPENSION = Rule(suspended=True)
IN_FILE = "in access.csv"
KEPT = "kept, though access.csv no longer said so"


@dataclass
class Policy:
    """Make one, write a bundle with `access`, and then `store`. All with the site's lock held."""

    bundle: Path
    recipe: Recipe
    roll: Roll
    enrolled: Collection[str]
    access: Access | None = None
    warnings: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._log = read_log(self.bundle.parent)
        self._files_seen = self._log.access_files.get(self.roll.people.name, [])
        self._previous: Manifest | None = None
        with suppress(BundleError):  # training is the remedy for a bundle that is missing or damaged
            self._previous = read_manifest(self.bundle)[1]
        self._ids = {identity.name: identity.ids for identity in reversed(self.roll.identities)}
        self._today = self._names_today()
        self._last_words = last_words(self._log)
        self._sheet: Sheet | None = None
        self._kept: list[str] = []
        self._is_dropped = False

    def in_force(self) -> Rules:
        """The rules of the bundle before, under today's names."""
        rules: Rules = {}
        if access := self._previous and self._previous.access:
            rules = {EVERYONE: access.default} if access.default else {}
            for old, own in access.people.items():
                name = self._today.get(old, old)
                rules[name] = tuple(dict.fromkeys((*rules.get(name, ()), *own)))
        return rules

    @property
    def had_rules(self) -> bool:
        return bool(self._files_seen or (self._previous and self._previous.access))

    @property
    def is_in_bundle(self) -> bool:
        return self._previous is not None and self._previous.access == self.access

    def follow_file(self, *, drop: bool = False) -> None:
        """Take up what the file says. `drop` confirms that it is meant to be gone, with every rule and suspension."""
        self._sheet = sheet = Sheet.read(self.roll.people)
        self.warnings += unread_tables(self.bundle.parent, self.roll.people)
        if drop and sheet:
            raise AccessError(f"To drop every rule and suspension, first delete {sheet.path}.")
        if drop:
            self._is_dropped = True
            return self._conclude(None, resumed=self._banned())
        if not sheet:
            self.keep()
            if self.had_rules:
                self.warnings.append(self.gone("so its rules stay as they were"))
            return None
        rules = read_rules(sheet, self.roll, doors := site_doors(self.bundle, self.recipe))
        unlisted = [name for name in self._banned() if not is_suspended(rules.get(name, ()))]
        before = self.in_force()
        edited = [name for name in (EVERYONE, *self.enrolled) if set(rules.get(name, ())) != set(before.get(name, ()))]
        resumed = [name for name in unlisted if edited == [name] and self._may_lift(sheet, name)]
        self._kept = [name for name in unlisted if name not in resumed]
        self._conclude(rules, resumed)
        self.warnings += [
            f"{name} stays suspended, though {sheet.path} no longer said so; only `doorsight resume` ends that."
            for name in self._kept
        ]
        if not doors and any(rule.doors for own in rules.values() for rule in own):
            self.warnings.append(f"The doors in {sheet.path} can't be checked, as `doorsight keys` has named none.")
        if self.access and self.access.needs_clock and not any(map(self._is_free_of_clock, self.enrolled)):
            self.warnings.append(
                f"No one gets in at a door that has lost the time: in {sheet.path}, give someone a row without times."
            )
        return None

    def keep(self, resumed: Collection[str] = ()) -> None:
        """Let no edit of the file out, except for those of whom the bundle before says nothing."""
        known, rules = set(self._today.values()), self.in_force()
        joined = {new for old, new in self.roll.renamed.items() if old not in self._today}
        unknown = [name for name in self.enrolled if name not in known or name in joined]
        if sheet := Sheet.read(self.roll.people) if unknown else None:
            written = read_rules(sheet, self.roll, site_doors(self.bundle, self.recipe))
            unknown += [] if self._previous and self._previous.access else [EVERYONE]
            rules |= {name: written[name] for name in unknown if name in written}
        elif unknown and self.had_rules:
            raise AccessError(self.gone(f"and may have had limits for {unknown[0]}"))
        self._conclude(rules if rules or sheet or (self._previous and self._previous.access) else None, resumed)

    def amend(self, manifest: Manifest) -> Manifest:
        """A bundle of release 0.1.0 also gets the ids by which a suspension follows a change of name."""
        ids = {name: self._ids[name][0] for name in self.enrolled if name in self._ids}
        return replace(manifest, access=self.access, identities=manifest.identities or ids)

    def gone(self, consequence: str) -> str:
        return (
            f"{sheet_path(self.roll.people)} is gone or empty, {consequence}: put it back, "
            "or drop every rule and suspension with `doorsight train --unset access`."
        )

    def store(self) -> None:
        site = self.bundle.parent
        add_to_log(site, self.changes)
        if self._sheet:
            _note_seen(site, self._sheet)
        elif self._is_dropped:
            log = read_log(site)
            log.access_files.pop(self.roll.people.name, None)
            write_log(site, log)
        if self.access and self.access.needs_clock:
            change_settings(site, timezone=self.access.timezone)
        if self._kept and (sheet := Sheet.read(self.roll.people)):
            with suppress(AccessError):  # the log has them
                save(site, sheet.extended([cells_of(name, SUSPENSION) for name in self._kept]))

    def _conclude(self, rules: Rules | None, resumed: Collection[str]) -> None:
        before, banned = self.in_force(), self._banned()
        after = {name: own for name, own in (rules or {}).items() if name == EVERYONE or name in self.enrolled}
        for name in resumed:
            after[name] = without_suspension(after.get(name, ()))
            self.changes += resumptions(name, self._ids.get(name, []), self._last_words)
        for name in banned:
            if name not in resumed and not is_suspended(after.get(name, ())):
                after[name] = (*after.get(name, ()), SUSPENSION)
        for name in (EVERYONE, *self.enrolled):
            old, new, person_id = before.get(name, ()), after.get(name, ()), self._ids.get(name, [None])[0]
            if name in self._kept:
                self.changes.append(Change("suspended", name, person_id, detail=KEPT))
            elif name != EVERYONE and is_suspended(new) and name not in banned:
                self.changes.append(Change("suspended", name, person_id, detail=IN_FILE))
            if name == EVERYONE and old != new:
                limits = "suspended" if is_suspended(new) else describe(new or [Rule()])
                self.changes.append(Change("access changed", None, detail=f"everyone who has no row: {limits}"))
            elif set(without_suspension(old)) != set(limits_now := without_suspension(new)):
                self.changes.append(Change("access changed", name, person_id, detail=describe(limits_now)))
        people = {name: own for name, own in sorted(after.items()) if own and name != EVERYONE}
        if rules is not None or people:
            access = Access("UTC", after.get(EVERYONE, ()), people)
            self.access = replace(access, timezone=self._timezone(is_needed=access.needs_clock))
        self.warnings += self._merger_warnings(people)

    def _merger_warnings(self, people: Rules) -> list[str]:
        """Two who are merged keep the rows of both, so a guest's dates come to hold for a member who had no row."""
        earlier = self._previous.access.people if self._previous and self._previous.access else {}
        merged: dict[str, list[str]] = {}
        for old, name in (self._today | dict(self.roll.renamed)).items():
            merged.setdefault(name, []).append(old)
        warnings = []
        for name, own in people.items():
            olds = merged.get(name, [])
            if len(olds) > 1 and any(set(earlier.get(old, ())) != set(own) for old in olds):
                access = "suspended" if is_suspended(own) else describe(own)
                warnings.append(f"{name} now has the rows of both names, and no other access: {access}. Check them.")
        return warnings

    def _names_today(self) -> dict[str, str]:
        """By the names in the bundle before. One that has no id there, or whose id was lost, is known by name."""
        if not self._previous:
            return {}
        by_id = {each: name for name, ids in self._ids.items() for each in ids}
        ids = self._previous.identities
        return {old: by_id.get(ids.get(old, "")) or self.roll.find(old) or old for old in self._previous.gallery.people}

    def _banned(self) -> list[str]:
        """The enrolled whom the log or the bundle before has as suspended."""
        banned = {name for name in self.enrolled if self._suspensions(name)}
        if self._previous and self._previous.access:
            for old, own in self._previous.access.people.items():
                word = self._last_words.get(self._previous.identities.get(old, ""))
                if is_suspended(own) and not (word and word.action == "resumed" and word.time > self._previous.created):
                    banned.add(self._today.get(old, old))
        return [name for name in self.enrolled if name in banned]

    def _suspensions(self, name: str) -> list[Change]:
        words = (self._last_words.get(each) for each in self._ids.get(name, ()))
        return [word for word in words if word and word.action == "suspended"]

    def _may_lift(self, sheet: Sheet, name: str) -> bool:
        saved, words = sheet.path.stat().st_mtime, self._suspensions(name)
        is_later = all(word.detail == IN_FILE and saved > word.time.timestamp() for word in words)
        return bool(words) and is_later and sheet.digest not in self._files_seen

    def _is_free_of_clock(self, name: str) -> bool:
        rules = self.access.rules_for(name) if self.access else (Rule(),)
        return not is_suspended(rules) and any(not rule.schedule.needs_clock for rule in rules)

    def _timezone(self, *, is_needed: bool) -> str:
        before = self._previous and self._previous.access
        if zone := read_settings(self.bundle.parent).timezone or (before and before.needs_clock and before.timezone):
            return zone
        try:
            return local_zone()
        except DoorsightError:
            if is_needed:
                raise
            return "UTC"


def last_words(log: ChangeLog) -> dict[str, Change]:
    """By id: the latest suspension or resumption."""
    return {each.person_id: each for each in log.changes if each.person_id and each.action in ("suspended", "resumed")}


def resumptions(name: str, ids: list[str], words: Mapping[str, Change]) -> list[Change]:
    """Of two who were merged, either may have been suspended."""
    suspended = [each for each in ids if each in words and words[each].action == "suspended"]
    return [Change("resumed", name, each) for each in suspended or ids[:1]]


def save(site: Path, sheet: Sheet) -> None:
    """Write the file, noted as seen: that doorsight has edited an old copy does not make it a later one."""
    _note_seen(site, sheet)
    sheet.write()


def _note_seen(site: Path, sheet: Sheet) -> None:
    log = read_log(site)
    if sheet.digest not in (seen := log.access_files.setdefault(sheet.path.parent.name, [])):
        seen.append(sheet.digest)
        write_log(site, log)


def follow_names(site: Path, people: Path, names: Mapping[str, str | None]) -> None:
    """Give each old name's rows the new name, or drop them for None. Two who are merged keep the rows of both."""
    new = {folded(old): name for old, name in names.items()}

    def follow(cells: Cells) -> list[Cells] | None:
        if not (old := next((key for key in keys_of(cells["name"]) if key in new), None)):
            return None
        return [{**cells, "name": name}] if (name := new[old]) else []

    if new and (sheet := Sheet.read(people)) and (edited := sheet.edited(follow)) != sheet:
        save(site, edited)


def site_doors(bundle: Path, recipe: Recipe) -> list[str]:
    """The doors that `doorsight keys` has named, beside the bundle or beside the signing key."""
    from doorsight.edge.bus.register import key_files, read_register

    folders: Iterable[Path] = {bundle.parent / "keys", *([recipe.sign.parent] if recipe.sign else [])}
    registers = [read_register(folder, key_files(folder).values()) for folder in folders if folder.is_dir()]
    return sorted({door for register in registers for door in register.publics("door")})
