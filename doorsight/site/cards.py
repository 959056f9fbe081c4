"""Setting a member's card number by hand. No message and no line of the log repeats it."""

from doorsight.edge.errors import DoorsightError
from doorsight.edge.panel.wiegand import FORMS, plain_card
from doorsight.site.changes import log_change
from doorsight.site.folder import person_named
from doorsight.site.people import Person, everyone
from doorsight.site.store import Store


def set_card(store: Store, name: str, card: str | None) -> str:
    """None deletes their number. The doors get the change with the next sync."""
    if card is not None and not plain_card(card):
        raise DoorsightError(f"That is not a card number: write it as {FORMS}.")
    with store.writing():
        person = person_named(store, name)
        lines = [f"Set the card number of {person.name}." if card else f"{person.name} has no card number now."]
        for holder in _holders(store, card) if card else ():
            if holder.id == person.id:
                continue
            if not holder.removed:
                raise DoorsightError(f"That is the card number of {holder.name}: check it, or first remove theirs.")
            # If they kept it and were reinstated, the panel would take them for its new holder.
            _write_card(store, holder, None)
            lines.append(f"It is no longer that of {holder.name}, who was removed.")
        if card != person.card:
            _write_card(store, person, card)
    return "\n".join(lines)


def _holders(store: Store, card: str) -> list[Person]:
    wanted = plain_card(card)
    return [person for person in everyone(store).values() if person.card and plain_card(person.card) == wanted]


def _write_card(store: Store, person: Person, card: str | None) -> None:
    store.execute("UPDATE people SET card = ? WHERE id = ?", card, person.id)
    log_change(store, "card changed", person)
