"""Steps that are taken at a real site and in the reference alike, and what must hold after each."""

import copy
import itertools
import random
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.site.model.club import FACES, FIRST_MEMBERS, NAMES, Club, admitted_by
from tests.site.model.kills import killed_after
from tests.site.model.reference import Reference
from tests.site.model.rules import CELLS, DOORS

PASSPHRASE = "a long passphrase"


class BadTable(Exception):
    """A row names no one, so none of the table counts."""


@dataclass
class Door:
    """What the reference allowed when a door was last reached."""

    admitted: set
    erased: frozenset = frozenset()


class Sequence:
    def __init__(self, first, folder):
        self.club = Club(first, folder)
        self.steps = []
        self.kills = 0
        self.kill_at = None  # the write at which the next command is cut off, before it is run again
        self.serials = itertools.count()
        self.reference = Reference()
        self.reference.take_up_folder(FIRST_MEMBERS, (), self.serials)
        self.erased = frozenset()
        self.doors = {name: Door(self.reference.admitted()) for name in DOORS}
        self.bearers = defaultdict(set)  # everyone who has ever had each name
        self.table = None
        self.copies = [(dict(FIRST_MEMBERS), [])]
        self.in_roster = set()
        self.issued = set()  # the bundles that this site knows of, which a restore takes back too
        self.backups = []
        self.cards = []
        self.check()

    def take(self, step, *arguments):
        self.steps.append((step, *arguments) if self.kill_at is None else (step, *arguments, f"cut {self.kill_at}"))
        getattr(self, step)(*arguments)
        self.kill_at = None
        self.check()

    def check(self):
        self.issued = self.issued | {read_manifest(self.club.site / "door.bundle")[0]}
        for member in self.reference.members:
            for name in member.names:
                self.bearers[name].add(member.serial)
        admitted = self.reference.admitted()
        for name, door in self.doors.items():
            assert admitted_by(self.club.site / "door.bundle", name) <= admitted, (
                f"the bundle admits too many at {name}"
            )
            assert admitted_by(self.club.bundle_at(name), name) <= door.admitted, f"{name} admits too many"

    # Commands

    def train(self, yes=False):
        def change():
            former = self.club.faces_in(self.club.people / "former").values()
            self._take_up_table(yes=yes, newcomers=self.reference.take_up_folder(self.folder, former, self.serials))
            self._drop_empty_names()

        self._command(change, "train", *["--yes"] * yes)

    def access(self, yes=False):
        self._command(lambda: self._take_up_table(yes=yes), "access", *["--yes"] * yes)

    def sync(self, yes=False):
        self._command(lambda: self._take_up_table(yes=yes), "sync", *["--yes"] * yes, syncs=True)

    def suspend(self, name):
        self._command(lambda: setattr(self.reference.called(name), "suspended", True), "suspend", name, syncs=True)

    def resume(self, name):
        def change():
            self._take_up_table(only=self.reference.called(name))
            self.reference.called(name).suspended = False

        self._command(change, "resume", name, syncs=True)

    def remove(self, name):
        self._command(lambda: setattr(self.reference.called(name), "removed", True), "remove", name, syncs=True)

    def reinstate(self, name):
        def change():
            member = next(each for each in self.reference.members if each.names[-1] == name)
            member.removed = False
            member.is_listed = member.has_photo
            self._take_up_table(only=member)

        self._command(change, "remove", name, "--undo", syncs=True)

    def rename(self, old, new):
        self._command(lambda: self.reference.rename(self.reference.called(old), new), "rename", old, new)

    def forget(self, name):
        def change():
            self.erased |= {each.serial for each in self.reference.members if each.names[-1] == name}
            self._drop_erased()

        self._command(change, "forget", name, "--yes", syncs=True)

    def set_rule(self, name, rule):
        """As the page does."""
        doors, hours, last_day = CELLS[rule or ""]
        api.SiteAccess(self.club.site).set_rows(name, [] if rule is None else [api.Row(doors, hours, "", last_day)])
        (self.reference.everyone if name == "*" else self.reference.called(name)).rule = rule

    def roster(self, lapsed):
        members = [member for member in self.reference.members if member.face is not None and not member.removed]
        rows = [
            f"{each.serial + 1},{each.names[-1]},{'Lapsed' if each.names[-1] in lapsed else 'Paid'}" for each in members
        ]
        (file := self.club.folder / "roster.csv").write_text("\n".join(["Number,Name,Status", *rows]))
        self.in_roster = self.in_roster | {member.serial for member in members}

        def change():
            for member in self.reference.members:
                member.lapsed = member.serial in self.in_roster and (member.removed or member.names[-1] in lapsed)

        layout = ["--number", "Number", "--name", "Name", "--status", "Status", "--good", "Paid"]
        self._command(change, "roster", file, *layout, "--yes", syncs=True)

    # Files

    @property
    def folder(self):
        return self.club.faces_in(self.club.people)

    def put_photo(self, name, face):
        self.club.put_photo(name, face)

    def rename_photo(self, old, new):
        self.club.put_photo(new, self.folder[old])
        self.club.put_photo(old, None)

    def edit_table(self, name, suspended, rule):
        """Replace a person's row. With no rule, it is deleted."""
        names = [name] if name == "*" else self.reference.called(name).names
        rows = [row for row in self.table or () if row[0] not in names]
        self.put_table(rows if rule is None else [*rows, (name, suspended, rule)])

    def put_table(self, rows, newline="\n"):
        self.table = rows
        self.club.put_table(rows, newline)
        self.copies.append((self.folder, rows))

    def put_back_table(self, number):
        self.put_table(self.copies[number][1], "\r\n")

    def put_back_photos(self, number):
        for name, face in self.copies[number][0].items():
            self.club.put_photo(name, face)

    def delete_bundle(self):
        (self.club.site / "door.bundle").unlink()
        self.sync()

    # Backups and cards

    def back_up(self):
        file = self.club.folder / f"{len(self.backups)}.backup"
        api.backup(file, PASSPHRASE, self.club.site)
        self.backups.append(
            (file, copy.deepcopy((self.reference, self.erased, self.table, self.in_roster, self.issued)))
        )

    def restore(self, number):
        """The doors keep what they have until the operator has said yes."""
        file, state = self.backups[number]
        shutil.rmtree(self.club.site)
        api.restore(file, PASSPHRASE, self.club.site)
        self.reference, self.erased, self.table, self.in_roster, self.issued = copy.deepcopy(state)

    def copy_card(self, door):
        self.club.stop(door)
        card = shutil.copytree(self.club.boards[door].folder, self.club.folder / f"card-{len(self.cards)}")
        self.cards.append((door, card, self.doors[door]))
        self.club.start(door)

    def put_back_card(self, number):
        door, card, self.doors[self.cards[number][0]] = self.cards[number]
        self.club.stop(door)
        shutil.rmtree(self.club.boards[door].folder)
        shutil.copytree(card, self.club.boards[door].folder)
        self.club.start(door)

    def _command(self, change, *command, syncs=False):
        before = copy.deepcopy(self.reference)
        foreign = {door: bundle for door, bundle in self._bundles_at_doors().items() if bundle not in self.issued}
        try:
            change()
        except BadTable:
            self.reference = before
            syncs = syncs and command[0] == "sync"
            assert self.club.run(*command).exit_code, "a table that names no one was taken"
            self.kill_at = None
        else:
            self._run(command, before, syncs)
        if command != ("sync", "--yes"):
            assert foreign.items() <= self._bundles_at_doors().items(), "a door was overruled without a yes"
        if syncs:
            overruled = foreign.values() if command == ("sync", "--yes") else ()
            taken = (bundle for door, bundle in self._bundles_at_doors().items() if door not in foreign)
            self.issued = self.issued.union(overruled, taken)
            self._after_sync(must_be_current=command == ("sync", "--yes"), has_fetched=command[0] in ("sync", "forget"))

    def _bundles_at_doors(self):
        return {door: read_manifest(self.club.bundle_at(door))[0] for door in DOORS}

    def _run(self, command, before, syncs):
        if self.kill_at is None:
            self.club.run(*command)
            return
        with killed_after(self.kill_at, self.club.site) as fuse:
            self.club.run(*command)
        if not fuse.has_blown:
            return
        self.kills += 1
        either = before.admitted() | self.reference.admitted()
        for name, door in self.doors.items():
            if (bundle := self.club.site / "door.bundle").exists():
                assert admitted_by(bundle, name) <= either, "a cut has left too many admitted"
            assert admitted_by(self.club.bundle_at(name), name) <= door.admitted | either
            self.doors[name] = Door(door.admitted | either, door.erased) if syncs else door
        self.club.run(*command)
        # A command that had been cut off after its change now refuses, and leaves the rest to the next one.
        api.Doors(self.club.site).sync(publish=False) if syncs else api.SiteAccess(self.club.site).set_timezone("UTC")

    def _after_sync(self, *, must_be_current, has_fetched):
        self.erased = self.erased.union(*(door.erased for door in self.doors.values()))
        self._drop_erased()
        admitted = self.reference.admitted()
        for report in api.Doors(self.club.site).known():
            assert report.state == "current" or (
                report.state == "unconfirmed" and self.backups and not must_be_current
            ), report
            if report.state == "current":
                self.doors[report.name] = Door(admitted, self.erased)
                here = {visit for visit in admitted if visit[1] == report.name}
                assert admitted_by(self.club.bundle_at(report.name), report.name) == here, f"{report.name} is not exact"
                self._check_erased(self.club.boards[report.name].folder if has_fetched else None)
        self._check_erased(self.club.site)

    def _check_erased(self, folder):
        in_use = {*self.folder, *(name for member in self.reference.members for name in member.names)}
        for name, bearers in self.bearers.items() if folder else ():
            if bearers <= self.erased and name not in in_use:
                assert self.club.files_naming(name, folder) == [], f"{name} was erased"

    def _drop_erased(self):
        gone = [member for member in self.reference.members if member.serial in self.erased]
        self.reference.members = [member for member in self.reference.members if member not in gone]

    def _drop_empty_names(self):
        self.reference.members = [
            member
            for member in self.reference.members
            if member.face is not None
            or member.is_listed
            or member.serial in self.reference.rows.values()
            or member.rule is not None
            or member.suspended
        ]

    def _take_up_table(self, **how):
        if self.table is not None:
            meanings = {row: self._meant_by(row, how.get("newcomers", ())) for row in self.table}
            self.reference.take_up_table({row: serial for row, serial in meanings.items() if serial is not None}, **how)

    def _meant_by(self, row, newcomers):
        """A row keeps its person. A new one goes by today's names, and then by those of before."""
        name, reference = row[0], self.reference
        member = reference.everyone if name == "*" else reference.called(name)
        if row in reference.rows and not (member and (member.face is None or member in newcomers)):
            return reference.rows[row]
        if member is None and name in self.folder:
            member = reference.owner(name, self.folder)
            return member and member.serial
        removed = [each for each in reference.members if each.names[-1] == name]
        renamed = [each for each in reference.members if name in each.names]
        if not (member or renamed):
            raise BadTable
        return (member or (removed or renamed)[-1]).serial


def random_step(sequence, chance):
    """A step that the site's state allows, with its arguments."""
    reference, folder = sequence.reference, sequence.folder
    bearers = Counter(member.names[-1] for member in reference.members)
    members = [member for member in reference.members if member.face is not None]
    present = [member.names[-1] for member in members if not member.removed]
    # With pixels for features, a second face among someone's photos is let in. So no step puts two together.
    tidy = [member for member in members if all(folder.get(name, member.face) == member.face for name in member.names)]
    movable = [member.names[-1] for member in tidy if not member.removed]
    removed = [each.names[-1] for each in tidy if each.removed and bearers[each.names[-1]] == 1]
    holders = {member.names[-1] for member in reference.members if member.is_listed or member.face is None}
    free = [name for name in NAMES if name not in folder and not (name in holders and reference.called(name))]
    rules = [None, *CELLS]
    options = {
        "train": (5, [False, False, True]),
        "access": (1, [False, True]),
        "sync": (4, [False, False, True]),
        "suspend": (3, present),
        "resume": (2, present),
        "remove": (3, movable),
        "reinstate": (3, removed),
        "rename": (2, movable, free),
        "forget": (2, [member.names[-1] for member in members if bearers[member.names[-1]] == 1]),
        "set_rule": (2, ["*", *present], rules),
        "roster": (1, [(), *((name,) for name in present)] if present else []),
        "put_photo": (5, NAMES, [None, *FACES]),
        "rename_photo": (1, sorted(folder), free),
        "edit_table": (5, present, [False, False, True], rules),
        "put_back_table": (2, range(len(sequence.copies))),
        "put_back_photos": (1, range(len(sequence.copies))),
        "delete_bundle": (0.3,),
        "back_up": (0.7,),
        "restore": (4, range(len(sequence.backups))),
        "copy_card": (0.7, DOORS),
        "put_back_card": (4, range(len(sequence.cards))),
    }
    possible = {step: weight for step, (weight, *choices) in options.items() if all(choices)}
    step = chance.choices(list(possible), list(possible.values()))[0]
    arguments = [chance.choice(choices) for choices in options[step][1:]]
    if step == "edit_table" and chance.random() < 0.2:
        arguments[:2] = "*", False
    return step, *arguments


def play(first, folder, steps):
    """`steps` gives the next step for a sequence, or None at its end."""
    sequence = Sequence(first, folder)
    try:
        while step := steps(sequence):
            sequence.take(*step)
    except AssertionError as error:
        raise AssertionError(f"{error}\nafter {sequence.steps}") from error
    finally:
        sequence.club.close()
    return sequence


def play_at_random(first, folder, seed, length):
    chance = random.Random(seed)

    def steps(sequence):
        if len(sequence.steps) >= length:
            return ("sync", True) if len(sequence.steps) == length else None
        sequence.kill_at = chance.randrange(8) if chance.random() < 0.3 else None
        return random_step(sequence, chance)

    return play(first, folder, steps)
