"""Who may enter where and when, in the manual's terms. It shares no code with doorsight.

A face is a number, a folder maps names to faces, and a row of the table is (name, suspended, rule).
"""

from dataclasses import dataclass, field

from tests.site.model.rules import ALLOWS


@dataclass
class Member:
    names: list  # today's comes last
    serial: int
    face: int | None = None  # None while their photo waits at the gate
    has_photo: bool = False
    is_listed: bool = False  # some file lay under their name at the last training
    removed: bool = False
    suspended: bool = False
    lapsed: bool = False
    rule: str | None = None
    said: list = field(default_factory=lambda: [False, None])  # the suspension and the rule that the table last gave


@dataclass
class Reference:
    members: list = field(default_factory=list)
    everyone: Member = field(default_factory=lambda: Member(["*"], -1, face=-1))
    rows: dict = field(default_factory=dict)  # whom each row of the table meant
    resuming: set = field(default_factory=set)  # rows that came in place of a suspension; bare, they give no rule

    def allows(self, rule):
        return ALLOWS[next(each for each in (rule, self.everyone.rule, "") if each is not None)]

    def admitted(self):
        free = [each for each in self.members if each.has_photo and not (each.removed or each.suspended or each.lapsed)]
        return {(member.face, *visit) for member in free for visit in self.allows(member.rule)}

    def called(self, name):
        return next((each for each in self.members if each.names[-1] == name and not each.removed), None)

    def owner(self, name, folder):
        """A photo that was given a free name is still its person's."""
        holder = next((each for each in self.members if each.face == folder[name]), None)
        namesake = self.called(name)
        is_free = namesake is None or (namesake.face is not None and not namesake.is_listed)
        has_moved = holder and not holder.removed and holder.names[-1] not in folder and is_free
        return holder if holder and (name in holder.names or has_moved) else namesake

    def take_up_folder(self, folder, former, serials):
        """Returns the newcomers. A face that anyone else has, or had, gets no key."""
        owners = {}
        for name in sorted(folder):
            owner = owners[name] = self.owner(name, folder) or Member([name], next(serials))
            self.members += [owner] if owner not in self.members else []
            if name not in owner.names:
                self.rename(owner, name)
        wanted = [folder[name] for name, owner in owners.items() if owner.face is None]
        free = {face for face in wanted if wanted.count(face) == 1} - {member.face for member in self.members}
        newcomers = [owner for name, owner in owners.items() if owner.face is None and folder[name] in free]
        for member in self.members:
            faces = [folder[name] for name, owner in owners.items() if owner is member]
            member.face = faces[0] if member in newcomers else member.face
            member.is_listed = bool(faces)
            member.removed |= member.face in former and not faces
            member.has_photo = member.face in faces or (member.removed and member.face in former)
        return newcomers

    def rename(self, member, name):
        if namesake := self.called(name):
            namesake.removed = True
        member.names = [*(each for each in member.names if each != name), name]

    def take_up_table(self, meanings, *, yes=False, newcomers=(), only=None):
        """`meanings` says whom each row is about. What narrows applies, and what widens needs a yes."""
        banned = {member.serial for member in self.members if member.said[0]}
        new = {row for row in meanings if row not in self.rows and meanings[row] in banned}
        self.rows, self.resuming = meanings, (self.resuming & meanings.keys()) | new
        before = {member.serial: self.allows(member.rule) for member in (self.everyone, *self.members)}
        old_default = self.allows(None)
        for member in (self.everyone, *([only] if only else self.members)):
            rows = [row for row, serial in meanings.items() if serial == member.serial]
            suspended = any(row[1] for row in rows)
            rule = next((row[2] for row in rows if row[2] or not (row[1] or row in self.resuming)), None)
            if suspended != member.said[0] and (suspended or yes or not member.suspended):
                member.suspended = member.said[0] = suspended
            if member is self.everyone:
                after = new_default = ALLOWS[rule or ""]
            else:
                after = new_default | old_default if rule is None else ALLOWS[rule]
            is_first = (member.face is None or member in newcomers) and member.rule is None
            is_kept = member.removed and rule is None
            if rule != member.said[1] and (
                yes or is_first or is_kept or rule == member.rule or after <= before[member.serial]
            ):
                member.rule = member.rule if is_kept else rule
                member.said[1] = rule
