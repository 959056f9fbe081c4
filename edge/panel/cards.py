"""How a card number gets from the site to a reader.

It travels in the signed policy, encrypted for the reader's own key. So a bundle, the door's daemon and every other
board hold nothing that they could read, and a site with no reader sends no card number at all.
"""

import hmac
from typing import ClassVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from msgspec import Struct

from doorsight.edge.bus.keys import Keys
from doorsight.edge.bus.protocol import Request
from doorsight.edge.panel.wiegand import CardError


class ReadCard(Request, tag="card"):
    open_to_clients: ClassVar[bool] = True

    person_id: str


class EncryptedCard(Struct):
    data: bytes | None  # None if the policy has no card of theirs for this door


class CardCipher:
    """AES-SIV gives the same bytes each time, so a policy changes only when a card does. It binds a card to its id."""

    def __init__(self, reader: Keys) -> None:
        self._cipher = AESSIV(hmac.digest(reader.secret.encode(), b"doorsight card numbers", "sha512"))

    def encrypt(self, card: str, person_id: str) -> bytes:
        return self._cipher.encrypt(card.encode(), [person_id.encode()])

    def decrypt(self, data: bytes, person_id: str) -> str:
        try:
            return self._cipher.decrypt(data, [person_id.encode()]).decode()
        except InvalidTag:
            raise CardError("their card number was sent for another key of this reader: run `doorsight sync`") from None
