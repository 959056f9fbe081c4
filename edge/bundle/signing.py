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
from doorsight.edge.system.files import write_private


def create_key(path: Path) -> None:
    write_private(path, Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


def public_half(key: Path) -> bytes:
    """The content of the file that doors trust, for a signing key."""
    return _secret(key).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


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


def _public(path: Path) -> Ed25519PublicKey:
    public = _parsed(path, load_pem_public_key)
    if not isinstance(public, Ed25519PublicKey):
        raise DoorsightError(f"{path} is not a public key: use the signing.pub that `doorsight keys` made.")
    return public


def _secret(path: Path) -> Ed25519PrivateKey:
    secret = _parsed(path, lambda pem: load_pem_private_key(pem, password=None))
    if not isinstance(secret, Ed25519PrivateKey):
        raise DoorsightError(f"{path} is not a signing key: use the signing.key that `doorsight keys` made.")
    return secret


def _parsed(path: Path, parse: Callable[[bytes], object]) -> object:
    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise DoorsightError(f"Can't read the key {path} ({error.strerror}): `doorsight keys` makes one.") from error
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
