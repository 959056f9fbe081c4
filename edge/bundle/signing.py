"""Ed25519 signatures for bundles. Keys are PEM files, as OpenSSL writes them.

Import this module on use: `cryptography` is slow to load, and few commands check a signature.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_pem_public_key,
)

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import guard_secret


def new_key() -> tuple[bytes, str]:
    """The content of a signing key's file, and of the file that doors trust."""
    key = Ed25519PrivateKey.generate()
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), _pem(key.public_key())


def public_half(key: Path) -> str:
    """The content of the file that doors trust, for a signing key."""
    return _pem(_secret(key).public_key())


def public_text(trusted_key: Path) -> str:
    return _pem(_public(trusted_key))


def sign(data: bytes, key: Path) -> bytes:
    return _secret(key).sign(data)


def verify(data: bytes, signature: bytes, trusted_key: Path) -> bool:
    """Whether the trusted key's owner signed the data. A key file that is missing or unusable is an error."""
    try:
        _public(trusted_key).verify(signature, data)
    except InvalidSignature:
        return False
    return True


def fingerprint(trusted_key: Path) -> str:
    """Names a key, however its file was saved."""
    return hashlib.sha256(_public(trusted_key).public_bytes(Encoding.Raw, PublicFormat.Raw)).hexdigest()[:16]


def _pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def _public(path: Path) -> Ed25519PublicKey:
    public = _parsed(path, load_pem_public_key)
    if not isinstance(public, Ed25519PublicKey):
        raise DoorsightError(f"{path} is not a public key: use the signing.pub that `doorsight keys` made.")
    return public


def _secret(path: Path) -> Ed25519PrivateKey:
    secret = _parsed(path, lambda pem: load_pem_private_key(pem, password=None))
    if not isinstance(secret, Ed25519PrivateKey):
        raise DoorsightError(f"{path} is not a signing key: use the signing.key that `doorsight keys` made.")
    guard_secret(path)
    return secret


def _parsed(path: Path, parse: Callable[[bytes], object]) -> object:
    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise DoorsightError(f"Can't read the key {path} ({error.strerror}): `doorsight keys` makes one.") from error
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
