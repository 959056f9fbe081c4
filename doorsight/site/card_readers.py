"""The card numbers that a policy carries. Only a door that has a reader's key gets any."""

import logging
from collections.abc import Collection

from doorsight.edge.bus.keys import Keys, door_of_reader, load_keys
from doorsight.edge.bus.register import read_register
from doorsight.edge.errors import DoorsightError
from doorsight.site.door_list import workstation_key
from doorsight.site.store import Store

log = logging.getLogger(__name__)


def encrypted_cards(store: Store, keyholders: Collection[str]) -> dict[str, dict[str, bytes]]:
    """By door, and then by the person's id."""
    rows = store.rows("SELECT id, card FROM people WHERE card IS NOT NULL ORDER BY id")
    cards = {person_id: card for person_id, card in rows if person_id in keyholders}
    if not cards:
        return {}
    from doorsight.edge.panel.cards import CardCipher  # Its library is slow to load.

    by_door = {}
    for door, keys in _readers(store).items():
        cipher = CardCipher(keys)
        by_door[door] = {person_id: cipher.encrypt(card, person_id) for person_id, card in cards.items()}
    return by_door


def _readers(store: Store) -> dict[str, Keys]:
    """A reader whose file is missing gets no cards, as that must not hold up a ban."""
    folder = workstation_key(store).parent
    readers = {}
    for entry in read_register(folder, ()).keys:
        door = door_of_reader(entry.name)
        if not door:
            continue
        try:
            keys = load_keys(folder / entry.file, "client")
            if keys.public != entry.public:  # An older copy may hold a key that was stolen.
                raise DoorsightError(f"{folder / entry.file} is not its current key: copy that back, or rotate it.")
        except DoorsightError as error:
            log.warning("The card reader of %s gets no card numbers. %s", door, error)
        else:
            readers[door] = keys
    return readers
