"""What a roster would change, worked out with nothing changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.panel.wiegand import plain_card
from doorsight.edge.text import folded
from doorsight.site.access.roster_file import Layout, RosterFile, RosterRow
from doorsight.site.access.roster_matching import Matcher
from doorsight.site.clock import site_time
from doorsight.site.listing import photos_by_name
from doorsight.site.people import Person, everyone
from doorsight.site.store import Store

FEW = 2  # So many may always lapse with no question, unless they are everyone.
MANY_SHARE = 0.1
MAX_LISTED = 20
NO_ID = ""  # of someone who is not in the record yet


class Remembered(msgspec.Struct, frozen=True):
    """The setting `roster_layout`."""

    layout: Layout
    digests: tuple[str, ...] = ()  # of the rosters that were applied, the latest last


@dataclass(frozen=True)
class Update:
    before: Person
    after: Person
    reason: str = ""  # why they lapse
    question: str = ""  # what needs a yes

    @property
    def unconfirmed(self) -> "Update":
        """What applies without a yes: a lapse and an earlier end date do, and nothing that gives access or a name."""
        if not self.question:
            return self
        end_dates = [day for day in (self.before.paid_until, self.after.paid_until) if day]
        lapsed = self.before.lapsed or self.after.lapsed
        after = replace(self.before, number=self.after.number, lapsed=lapsed, paid_until=min(end_dates, default=None))
        return Update(self.before, after, self.reason)


@dataclass(frozen=True)
class Basis:
    """All of the site that a preview is worked out from."""

    people: list[Person]
    former_names: dict[str, list[str]]  # by id
    folder_names: list[str]
    earlier: Remembered | None

    @classmethod
    def of(cls, store: Store) -> "Basis":
        folder_names = list(photos_by_name(store.people_folder))
        former_names = defaultdict(list)
        with store.reading():
            for person_id, name in store.rows("SELECT person, name FROM former_names ORDER BY person, name"):
                former_names[person_id].append(name)
            return cls(list(everyone(store).values()), dict(former_names), folder_names, remembered(store))

    def with_newcomers(self) -> list[Person]:
        """The record's people, and those who are only in the people folder so far."""
        known = {folded(person.name) for person in self.people}
        known.update(folded(name) for names in self.former_names.values() for name in names)
        return self.people + [Person(NO_ID, name) for name in self.folder_names if folded(name) not in known]


@dataclass(frozen=True)
class RosterPreview:
    """Each list has names. `gain` and `lose` go by the membership alone, whatever someone's hours or suspension."""

    file: RosterFile = field(repr=False)
    basis: Basis = field(repr=False)
    updates: list[Update] = field(repr=False)  # Like the two before it, it holds the numbers of cards.
    gain: list[str]  # restored, or paid up for longer
    lose: list[str]  # lapsed, or with an earlier end
    join: list[str]
    renamed: dict[str, str]
    without_photo: list[str]  # all who are in good standing and wait for one
    unlisted: list[str]  # never in a roster, so they never lapse
    doubts: list[str]  # why nothing of the file applies without a yes
    notes: list[str]
    today: date

    @property
    def questions(self) -> list[str]:
        """All that needs a yes."""
        return [*self.doubts, *(update.question for update in self.updates if update.question)]

    def __str__(self) -> str:
        rows = self.file.rows
        good = sum(_is_current(row, self.today) for row in rows)
        changed = {update.before.name: _describe(update) for update in self.updates}
        groups = {
            "Gain": [changed[name] for name in self.gain],
            "Lose": [changed[name] for name in self.lose],
            "Join": _first_few(self.join),
            "Wait for a photo": _first_few(self.without_photo),
            "In no roster, so they never lapse": _first_few(self.unlisted),
        }
        lines = [f"The roster lists {len(rows):,}, with {good:,} in good standing."]
        lines += [f"{title}: {', '.join(names)}." for title, names in groups.items() if names]
        lines += self.notes
        lines += [f"Needs a yes: {question}" for question in self.questions]
        return "\n".join(lines)


def remembered(store: Store) -> Remembered | None:
    setting = store.setting("roster_layout")
    return msgspec.json.decode(setting, type=Remembered) if setting else None


def preview_roster(store: Store, file: RosterFile, *, renumber: bool = False) -> RosterPreview:
    """With `renumber`, everyone is matched by name, as the first time."""
    basis = Basis.of(store)
    earlier = basis.earlier
    people = basis.with_newcomers()
    today = site_time(store).date()
    photographed = set(map(folded, basis.folder_names))
    with_photo = set(store.column("SELECT DISTINCT person FROM photos WHERE file IS NOT NULL"))

    def has_photo(person: Person) -> bool:
        return person.id in with_photo or folded(person.name) in photographed

    matcher = Matcher(file.rows, people, basis.former_names)
    matching = matcher.match(renumber=renumber)
    notes = matching.notes
    numbers = {row.number for row in file.rows}
    members = []  # an update for each person who is or was in a roster, changed or not
    unlisted = []
    for person in people:
        row = matching.rows.get(person)
        if row:
            if not file.layout.card:  # Their number may have been set by hand.
                row = replace(row, card=person.card)
            members.append(_updated(person, row, matching.new_names.get(person)))
        elif person in matching.contested:
            members.append(Update(person, replace(person, lapsed=True), "their number has another name"))
        elif person.number:
            number = None if renumber or person.number in numbers else person.number
            members.append(Update(person, replace(person, lapsed=True, number=number), "not in the roster"))
        elif not person.removed and not person.lapsed:
            unlisted.append(person)
    joiners = _joiners(matcher, [row for row in matching.strangers if _is_current(row, today)], people, notes)

    present = [update for update in members if not update.before.removed]
    gains = [update for update in present if _last_day(update.after, today) > _last_day(update.before, today)]
    losses = [update for update in present if _last_day(update.after, today) < _last_day(update.before, today)]
    current = [update for update in (*present, *joiners) if _last_day(update.after, today) >= today]
    notes += _notes_on_shared_cards([*unlisted, *(update.after for update in current)])
    doubts = _doubts_about_losses(present, today)
    if renumber:
        doubts.append("Everyone is matched by name alone, and gets the number that they have in this file.")
    elif earlier and (gains or joiners) and file.digest in earlier.digests[:-1]:
        doubts.append("This file says the same as a roster before the last one. Is it the latest?")
    elif earlier and gains:
        doubts += _doubts_about_gains(file, earlier, gains, losses)
    return RosterPreview(
        file=file,
        basis=basis,
        updates=[update for update in (*members, *joiners) if update.after != update.before],
        gain=[update.before.name for update in gains],
        lose=[update.before.name for update in losses],
        join=[update.after.name for update in joiners],
        renamed={person.name: name for person, name in matching.new_names.items()},
        without_photo=[update.after.name for update in current if not has_photo(update.before)],
        unlisted=[person.name for person in unlisted],
        doubts=doubts,
        notes=notes + _notes_on_file(file),
        today=today,
    )


def _updated(person: Person, row: RosterRow, new_name: str | None = None) -> Update:
    # The end date outlasts a lapse, so that its loss is noticed when the member is back.
    paid_until = row.paid_until if row.is_good else row.paid_until or person.paid_until
    after = replace(person, number=row.number, card=row.card, lapsed=not row.is_good, paid_until=paid_until)
    questions = []
    if new_name:
        after = replace(after, name=new_name)
        questions.append(f"{person.name}, number {row.number}, is now called {new_name}.")
    if person.paid_until and not paid_until and not person.removed:  # A file that was cut off looks the same.
        questions.append(f"{person.name}'s membership, which ran until {person.paid_until}, has no end any more.")
    return Update(person, after, row.status or "no status", " ".join(questions))


def _joiners(matcher: Matcher, rows: list[RosterRow], people: list[Person], notes: list[str]) -> list[Update]:
    """Those who need a word are added to `notes`."""
    namesakes = {folded(person.name): person for person in people}
    joiners = []
    for row in rows:
        try:
            name = matcher.name_for(row)
        except DoorsightError as error:
            notes.append(f"Row {row.line} is left out. {error}")
            continue
        joiners.append(_updated(Person(NO_ID, name), row))
        namesake = namesakes.get(row.folded_name)
        if namesake and namesake.removed:
            notes.append(f"{name} has the name of someone who was removed, and joins as a new person.")
        elif namesake:
            notes.append(f"{name} joins as a new person. If that is the {namesake.name} you have, merge the two.")
    return joiners


def _doubts_about_losses(present: list[Update], today: date) -> list[str]:
    current = [update for update in present if _last_day(update.before, today) >= today]
    lapsing = sum(_last_day(update.after, today) < today for update in current)
    is_everyone = lapsing == len(current) > 1
    if is_everyone or lapsing > max(FEW, MANY_SHARE * len(current)):
        return [f"{lapsing:,} of {len(current):,} members would lapse at once. Is this the whole roster?"]
    return []


def _doubts_about_gains(file: RosterFile, earlier: Remembered, gains: list[Update], losses: list[Update]) -> list[str]:
    moved_back = sum(bool(update.before.paid_until) and not update.after.lapsed for update in losses)
    moved_on = sum(update.after.paid_until != update.before.paid_until for update in gains)
    if moved_back > max(moved_on, 1):
        return [f"{moved_back:,} end dates would move back, as in an old export. Is this the latest?"]
    if file.layout != earlier.layout:
        return ["The file is read in another way than the last one, and that gives access."]
    return []


def _notes_on_shared_cards(people: list[Person]) -> list[str]:
    """A family may share a card on purpose, so the roster is followed."""
    holders = defaultdict(list)
    for person in people:
        if person.card:
            holders[plain_card(person.card) or person.card].append(person.name)
    groups = [" and ".join(_first_few(names)) for names in holders.values() if len(names) > 1]
    if not groups:
        return []
    return [f"These share a card number, so an access panel takes them for one: {'; '.join(_first_few(groups))}."]


def _notes_on_file(file: RosterFile) -> list[str]:
    notes = []
    if file.incomplete:
        lines = ", ".join(_first_few([str(line) for line in file.incomplete]))
        notes.append(f"Rows that are left out, as they lack a number or a name: {lines}.")
    if file.guessed_encoding:
        cells = dict.fromkeys(cell for row in file.rows for cell in (row.name, row.status) if not cell.isascii())
        if cells:
            notes.append(
                f"The file is not in Unicode, and was read as {file.guessed_encoding}. "
                f"If these look wrong, give --encoding: {', '.join(_first_few(list(cells)))}."
            )
    return notes


def _is_current(row: RosterRow, today: date) -> bool:
    return row.is_good and (row.paid_until or today) >= today


def _last_day(person: Person, today: date) -> date:
    """Until when the membership lets them in. It is the earliest of all days if it no longer does."""
    last_day = person.paid_until or date.max
    return date.min if person.lapsed or last_day < today else last_day


def _describe(update: Update) -> str:
    after = update.after
    details = []
    if after.lapsed:
        details.append(update.reason)
    elif update.before.lapsed:
        details.append("restored")
    if after.paid_until and not after.lapsed:
        details.append(f"until {after.paid_until}")
    if after.suspended and not after.lapsed:
        details.append("stays suspended")
    return f"{update.before.name} ({'; '.join(details) or 'no end date'})"


def _first_few(names: Sequence[str]) -> list[str]:
    if len(names) <= MAX_LISTED:
        return list(names)
    return [*names[:MAX_LISTED], f"and {len(names) - MAX_LISTED:,} more"]
