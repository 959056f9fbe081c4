"""Which of a site's people each row of a roster stands for. No one is ever given the row of someone else."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import folded, searchable
from doorsight.site.access.roster_file import RosterRow
from doorsight.site.listing import usable_name
from doorsight.site.people import Person

LOST_LETTERS = "?\ufffd"  # what stands for a letter that a file's encoding lacks


@dataclass
class Matching:
    rows: dict[Person, RosterRow] = field(default_factory=dict)
    new_names: dict[Person, str] = field(default_factory=dict)  # the roster seems to have renamed them
    contested: set[Person] = field(default_factory=set)  # their number is in the roster, with another's name
    strangers: list[RosterRow] = field(default_factory=list)  # rows that stand for no one in the site
    notes: list[str] = field(default_factory=list)


class Matcher:
    def __init__(self, rows: Sequence[RosterRow], people: Sequence[Person], former_names: Mapping[str, list[str]]):
        """`former_names` are by id."""
        self._rows = rows
        self._people = people
        self._former_names = former_names
        self._names_here = {folded(person.name) for person in people}
        self._names_in_roster = Counter(row.folded_name for row in rows)

    def match(self, *, renumber: bool) -> Matching:
        matching = Matching()
        if renumber:
            rows = list(self._rows)
            people = [person for person in self._people if not person.removed]
        else:
            rows = self._match_by_number(matching)
            # No roster limits these people so far. So a wrong match by name could take access away, but give none.
            people = [person for person in self._people if not (person.number or person.lapsed or person.removed)]
        matching.strangers = self._match_by_name(rows, people, matching)
        return matching

    def name_for(self, row: RosterRow) -> str:
        """What a joiner is to be called. Raises DoorsightError if they can't have that name."""
        if any(letter in row.name for letter in LOST_LETTERS):
            raise DoorsightError(f'{row.name!r} has lost letters: save the file as "CSV UTF-8" or xlsx.')
        is_shared = row.folded_name in self._names_here or self._names_in_roster[row.folded_name] > 1
        name = usable_name(_numbered_name(row) if is_shared else row.name)
        if is_shared and (folded(name) in self._names_here or folded(name) in self._names_in_roster):
            raise DoorsightError(f"Someone else is called {name!r}; rename them.")
        return name

    def _match_by_number(self, matching: Matching) -> list[RosterRow]:
        """Returns the rows whose number is free."""
        holders = {person.number: person for person in self._people if person.number}
        left = []
        for row in self._rows:
            holder = holders.get(row.number)
            if holder and self._is_called(holder, row.name):
                matching.rows[holder] = row
            elif holder is None or holder.removed:
                left.append(row)
            elif self._looks_renamed(holder, row):
                matching.rows[holder] = row
                matching.new_names[holder] = self.name_for(row)
            else:
                matching.contested.add(holder)
                matching.notes.append(
                    f"Row {row.line} is left out: it gives {holder.name}'s number, {row.number}, to {row.name}. "
                    f"If they are one person, rename {holder.name}; if not, remove {holder.name}."
                )
        return left

    def _is_called(self, person: Person, name: str) -> bool:
        names = [person.name, *self._former_names.get(person.id, ())]
        return name == person.name or any(_words(name) == _words(_bare(known, person)) for known in names)

    def _looks_renamed(self, person: Person, row: RosterRow) -> bool:
        """Part of the name has stayed, and neither the old name nor the new one is anyone else's."""
        old_name = _bare(person.name, person)
        if folded(old_name) in self._names_in_roster or row.folded_name in self._names_here:
            return False
        try:
            self.name_for(row)
        except DoorsightError:
            return False
        return not set(_words(old_name)).isdisjoint(_words(row.name))

    def _match_by_name(self, rows: list[RosterRow], people: list[Person], matching: Matching) -> list[RosterRow]:
        """A name counts only if one row and one person have it. Returns the rows that are left."""
        if not people:
            return rows
        left = {row.number: row for row in rows}
        ways: list[tuple[Callable[[RosterRow], str], Callable[[str], object]]] = [
            (_numbered_name, folded),
            (attrgetter("name"), folded),
            (attrgetter("name"), _words),
        ]
        for name_in, key_of in ways:
            keys = {row.number: key_of(name_in(row)) for row in self._rows}
            rows_with_key = Counter(keys.values())
            people_with_key = defaultdict(list)
            for person in people:
                if person not in matching.rows:
                    people_with_key[key_of(_bare(person.name, person))].append(person)
            for number in list(left):
                key = keys[number]
                if rows_with_key[key] == 1 and len(people_with_key[key]) == 1:
                    matching.rows[people_with_key[key][0]] = left.pop(number)
        return list(left.values())


def _suffix(number: str) -> str:
    """What tells namesakes apart. A name becomes a folder, so it can't hold a slash."""
    return f" ({number.replace('/', '-')})"


def _numbered_name(row: RosterRow) -> str:
    return row.name + _suffix(row.number)


def _bare(name: str, person: Person) -> str:
    return name.removesuffix(_suffix(person.number)) if person.number else name


def _words(name: str) -> tuple[str, ...]:
    """Equal for "Dvořák, Jiří" and "Jiri Dvorak"."""
    letters = re.sub("['\u2019]", "", searchable(name))
    return tuple(sorted(re.findall(r"[^\s,._-]+", letters)))
