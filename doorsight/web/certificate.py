"""The page's own TLS certificate, for a site that has been given none."""

import ipaddress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import write_private

FILE_NAME = "page.pem"  # the certificate and its key
LIFETIME = timedelta(days=820)  # Apple's devices refuse one that lasts over 825 days.
RENEW_WITHIN = timedelta(days=30)


def own_certificate(folder: Path, host: str) -> Path:
    """It is kept from one start to the next, as each device has to accept a new one."""
    now = datetime.now(timezone.utc)
    name = _alternative_name(host)
    kept = _read(folder)
    if kept and kept.not_valid_after_utc > now + RENEW_WITHIN:
        names = kept.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if name in list(names):
            return folder / FILE_NAME

    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "doorsight")])
    builder = x509.CertificateBuilder(
        issuer_name=subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
    )
    builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + LIFETIME)
    builder = builder.add_extension(x509.SubjectAlternativeName([name]), critical=False)
    builder = builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_private(folder / FILE_NAME, builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return folder / FILE_NAME


def fingerprint(folder: Path) -> str | None:
    certificate = _read(folder)
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper() if certificate else None


def _read(folder: Path) -> x509.Certificate | None:
    file = folder / FILE_NAME
    try:
        return x509.load_pem_x509_certificate(file.read_bytes()) if file.exists() else None
    except ValueError as error:
        raise DoorsightError(f"{file} is damaged: delete it, and the page makes a new one.") from error


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
