"""Ed25519 signatures for bundles. Keys are PEM files, as OpenSSL writes them.

`cryptography` is imported on use, because most commands load a bundle and few check a signature.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import write_private

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def create_key(path: Path) -> None:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    write_private(path, Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


def public_half(key: Path) -> bytes:
    """The content of the file that doors trust, for a signing key."""
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return _secret(key).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def sign(data: bytes, key: Path) -> bytes:
    return _secret(key).sign(data)


def verify(data: bytes, signature: bytes, trusted_key: Path) -> bool:
    """Whether the trusted key's owner signed the data. A key file that is missing or unusable is an error."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    public = _parsed(trusted_key, load_pem_public_key)
    if not isinstance(public, Ed25519PublicKey):
        raise DoorsightError(f"{trusted_key} is not a public key: use the signing.pub that `doorsight keys` made.")
    try:
        public.verify(signature, data)
    except InvalidSignature:
        return False
    return True


def _secret(path: Path) -> "Ed25519PrivateKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    secret = _parsed(path, lambda pem: load_pem_private_key(pem, password=None))
    if not isinstance(secret, Ed25519PrivateKey):
        raise DoorsightError(f"{path} is not a signing key: use the signing.key that `doorsight keys` made.")
    return secret


def _parsed(path: Path, parse: Callable[[bytes], object]) -> object:
    from cryptography.exceptions import UnsupportedAlgorithm

    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise DoorsightError(f"Can't read the key {path} ({error.strerror}): `doorsight keys` makes one.") from error
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
