"""The encryption of a backup. It works on a stream, as a site may be larger than the memory.

The file is `doorsight backup`, a byte for the version, 16 bytes of salt, and then chunks of 1 MiB, each sealed with
AES-256-GCM. The key is scrypt(passphrase in NFKC as UTF-8, salt, N = 2**17, r = 8, p = 1). A chunk's nonce is its
number in 11 bytes, big-endian, and a byte that is 1 for the last, which is the only short one. So none can be moved or
cut off.
"""

import io
import secrets
import unicodedata
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from doorsight.edge.errors import DoorsightError

MAGIC = b"doorsight backup"
VERSION = 1
SALT_BYTES = 16
TAG_BYTES = 16
CHUNK_BYTES = 1 << 20


class Encrypting(io.RawIOBase):
    """What is written is not a whole backup until `finish`."""

    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        salt = secrets.token_bytes(SALT_BYTES)
        file.write(MAGIC + bytes([VERSION]) + salt)
        self._file = file
        self._cipher = _cipher(passphrase, salt)
        self._waiting = bytearray()
        self._count = 0

    def write(self, data: Any) -> int:
        self._waiting += data
        while len(self._waiting) >= CHUNK_BYTES:
            self._seal(is_last=False)
        return len(data)

    def finish(self) -> None:
        self._seal(is_last=True)

    def _seal(self, *, is_last: bool) -> None:
        self._file.write(self._cipher.encrypt(_nonce(self._count, is_last), bytes(self._waiting[:CHUNK_BYTES]), None))
        del self._waiting[:CHUNK_BYTES]
        self._count += 1


class Decrypting(io.RawIOBase):
    """Only reading to the end shows that the backup is whole."""

    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        check_header(file)
        self._file = file
        self._cipher = _cipher(passphrase, file.read(SALT_BYTES))
        self._chunk = io.BytesIO()
        self._count = 0
        self._has_ended = False

    def readinto(self, buffer: Any) -> int:
        size = self._chunk.readinto(buffer)
        if size or self._has_ended:
            return size
        sealed = self._file.read(CHUNK_BYTES + TAG_BYTES)
        self._has_ended = len(sealed) < CHUNK_BYTES + TAG_BYTES
        try:
            self._chunk = io.BytesIO(self._cipher.decrypt(_nonce(self._count, self._has_ended), sealed, None))
        except InvalidTag:
            cause = "is cut short or damaged" if self._count else "has another passphrase, or is damaged"
            raise DoorsightError(f"{self._file.name} {cause}; nothing was restored.") from None
        self._count += 1
        return self._chunk.readinto(buffer)


def check_header(file: IO[bytes]) -> None:
    if file.read(len(MAGIC)) != MAGIC:
        raise DoorsightError(f"{file.name} is not a backup: name a file that `doorsight backup` made.")
    if file.read(1) > bytes([VERSION]):
        raise DoorsightError(f"{file.name} was written by a newer doorsight; update doorsight here.")


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))


def _nonce(number: int, is_last: bool) -> bytes:
    return number.to_bytes(11, "big") + bytes([is_last])
