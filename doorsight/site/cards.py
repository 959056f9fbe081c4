"""Setting a member's card number by hand. No message and no line of the log repeats it."""

from doorsight.edge.errors import DoorsightError
from doorsight.edge.panel.wiegand import FORMS, is_card_number
from doorsight.site.changes import log_change
from doorsight.site.folder import person_named
from doorsight.site.store import Store


def set_card(store: Store, name: str, card: str | None) -> str:
    """None deletes their number. The doors get the change with the next sync."""
    if card is not None and not is_card_number(card):
        raise DoorsightError(f"That is not a card number: write it as {FORMS}.")
    with store.writing():
        person = person_named(store, name)
        holder = store.value("SELECT name FROM people WHERE card = ? AND id != ? AND NOT removed", card, person.id)
        if holder:
            raise DoorsightError(f"That is the card number of {holder}: check it, or first remove theirs.")
        if card != person.card:
            store.execute("UPDATE people SET card = ? WHERE id = ?", card, person.id)
            log_change(store, "card changed", person)
    return f"Set the card number of {person.name}." if card else f"{person.name} has no card number now."
