"""Each admin's latest changes, and taking the last of them back. They are kept in memory only."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from doorsight.site.access.facts import set_rules, set_suspended
from doorsight.site.bundle import issue
from doorsight.site.people import Person, decode_rules, member_called, person_with_id
from doorsight.site.site import Site
from doorsight.site.store import Outdated, Store
from doorsight.site.undo import TOO_LATE
from doorsight.web.learner import WHO

STEPS_KEPT = 20


@dataclass(frozen=True)
class Step:
    text: str
    take_back: Callable[[], object] | None  # None if it can't be undone. It may return a step that does it again
    note: str = ""  # what undoing it means, where that is not plain
    id: str = field(default_factory=lambda: secrets.token_hex(8))


class Steps:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._steps: dict[str, deque[Step]] = {}
        self._erasures = 0
        self._undoing = threading.Lock()

    def last(self) -> Step | None:
        """Of the admin for whom this thread acts."""
        steps = self._own_steps()
        return steps[-1] if steps else None

    def add(self, step: Step) -> None:
        self._own_steps().append(step)

    def undo(self, step_id: str) -> str:
        """Only the step that was shown, and only while it is the last."""
        with self._undoing:
            steps = self._own_steps()
            if not steps or steps[-1].id != step_id:
                raise Outdated("That is no longer your last change, and nothing was undone. Look again.")
            step = steps[-1]
            if step.take_back is None:
                raise Outdated("That can't be undone.")
            try:
                again = step.take_back()
            except Outdated:
                steps.remove(step)
                raise
            steps.remove(step)
            if isinstance(again, Step):
                steps.append(again)
            return step.text

    def _own_steps(self) -> deque[Step]:
        """An erasure, also by a command, drops all steps: they may hold the person's name and photos."""
        erasures = self._store.value("SELECT count(*) FROM erased")
        if erasures != self._erasures:
            self._erasures = erasures
            self._steps.clear()
        return self._steps.setdefault(self._store.who, deque(maxlen=STEPS_KEPT))


class FactsUndo:
    """Puts back people's names, removal, suspension and rules, unless anyone else has decided on them since."""

    def __init__(self, site: Site, before: Sequence[Person]) -> None:
        self._site = site
        self._before = before
        self._after = [person_with_id(site.store, person.id) for person in before]
        self._last_line = site.store.value("SELECT coalesce(max(rowid), 0) FROM changes")

    @property
    def changes_anything(self) -> bool:
        return list(map(_facts, self._before)) != list(map(_facts, self._after))

    def __call__(self) -> None:
        store = self._site.store
        # Someone who has been erased or merged since is left out.
        pairs = [(before, after) for before, after in zip(self._before, self._after, strict=True) if after]
        with store.writing():
            for before, after in pairs:
                self._check(before, after)
                if before.suspended != after.suspended:
                    set_suspended(store, after, before.suspended, "undone")
                if before.rules != after.rules:
                    set_rules(store, after, before.rules)
        issue(store)
        for before, after in pairs:
            if before.name != after.name:
                self._site.rename(after.id, before.name)
            if before.removed and not after.removed:
                self._site.remove(after.id)
            if after.removed and not before.removed:
                self._site.reinstate(after.id)

    def _check(self, before: Person, after: Person) -> None:
        store = self._site.store
        query = "SELECT who FROM changes WHERE rowid > ? AND person = ? AND who NOT IN (?, ?)"
        other_admin = store.value(query, self._last_line, after.id, store.who, WHO)
        if other_admin:
            raise Outdated(f"{other_admin} has changed something about {after.name} since, so nothing was undone.")
        namesake = member_called(store, before.name)
        is_name_taken = namesake is not None and namesake.id != after.id and not before.removed
        if is_name_taken or _facts(person_with_id(store, after.id)) != _facts(after):
            raise Outdated(TOO_LATE)


@contextmanager
def default_rules_undo(store: Store) -> Iterator[Callable[[], None]]:
    """For a change to the rules for everyone, which is made inside."""
    before = store.setting("default_rules")

    def take_back() -> None:
        with store.writing():
            if store.setting("default_rules") != after:
                raise Outdated(TOO_LATE)
            set_rules(store, None, decode_rules(before))
        issue(store)

    yield take_back
    after = store.setting("default_rules")


def _facts(person: Person | None) -> object:
    return person and (person.name, person.removed, person.suspended, person.rules)
