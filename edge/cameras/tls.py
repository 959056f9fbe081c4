"""Trusting a camera's certificate: by the system's authorities, by a CA file, or by its fingerprint."""

import hashlib
import re
import socket
import ssl

from doorsight.edge.cameras.frame import CameraError
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.host import cache_folder

IP_ADDRESS = re.compile(r"\d+(\.\d+){3}|.*:.*")  # GnuTLS takes any name with a colon for one
NEW_CERTIFICATE = "make a new one in the camera, with a host name and a key of RSA-2048 or stronger, and pin that"

# OpenSSL's codes for why a certificate fails
OUT_OF_DATE = (9, 10)
WRONG_NAME = (62, 64)
TOO_WEAK = (66, 67, 68)


class Trust:
    """Checks the camera's certificate now, so as to name what is wrong. Each later connection checks it again."""

    def __init__(self, host: str, port: int, settings: CameraSettings) -> None:
        self._settings = settings
        self._address = (host, port)
        self._pinned: bytes | None = None
        if settings.fingerprint:
            self._pinned = self._certificate(None)
            shown = _sha256(self._pinned)
            if shown != settings.sha256:
                raise CameraError(
                    f"The camera shows another certificate than the pinned one: if you renewed it, {_pin(shown)}."
                )
            self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self.context.load_verify_locations(cadata=self._pinned)
            self.context.check_hostname = False  # a camera's own certificate rarely names its address
            self.context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        else:
            self.context = authorities(settings)
        try:
            self._certificate(self.context)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code in OUT_OF_DATE:
                cause = error.verify_message
                remedy = "check this machine's clock, or renew it in the camera"
            elif error.verify_code in TOO_WEAK:  # Pinning can't mend that.
                cause = error.verify_message
                remedy = NEW_CERTIFICATE
            else:  # OpenSSL's words for a wrong name would quote the host.
                cause = "it is for another name" if error.verify_code in WRONG_NAME else error.verify_message
                remedy = f"give its CA as ca_file or, if this is your camera, {_pin(_sha256(self._certificate(None)))}"
            raise CameraError(f"The camera's certificate is not trusted ({cause}): {remedy}.") from None

    def ffmpeg_options(self) -> dict[str, str]:
        """The same trust, in FFmpeg's terms. It has no pinning, so the pinned certificate is its only authority."""
        if not self._pinned:
            ca_file = self._settings.ca_file or ssl.get_default_verify_paths().cafile
            return {"tls_verify": "1"} | ({"ca_file": str(ca_file)} if ca_file else {})
        path = cache_folder() / f"{self._settings.sha256}.pem"
        pem = ssl.DER_cert_to_PEM_cert(self._pinned).encode()
        try:
            if not path.is_file() or path.read_bytes() != pem:  # so that a disk that has filled up does no harm
                private_folder(path.parent)
                write_private(path, pem)
        except OSError as error:
            raise CameraError(
                f"Can't keep the camera's certificate in {path.parent} ({error.strerror}): make room."
            ) from None
        return {"tls_verify": "1", "ca_file": str(path), "verifyhost": _name_in(self._pinned)}

    def _certificate(self, context: ssl.SSLContext | None) -> bytes:
        """What the camera shows. Without a context nothing is verified, and nothing is sent."""
        if context is None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        with (
            socket.create_connection(self._address, self._settings.timeout) as plain,
            context.wrap_socket(plain, server_hostname=self._address[0]) as secured,
        ):
            return secured.getpeercert(binary_form=True) or b""


def authorities(settings: CameraSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise CameraError(f"Can't use {settings.ca_file} ({error.strerror}): give the camera's CA as PEM.") from None


def _sha256(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()


def _pin(sha256: str) -> str:
    return f'set fingerprint = "{sha256}" under [camera]'


def _name_in(der: bytes) -> str:
    """A name that FFmpeg accepts for the certificate. It takes an IP address only from the alternative names."""
    from cryptography import x509

    certificate = x509.load_der_x509_certificate(der)
    alternatives = [
        str(name.value)
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
        if isinstance(name, x509.DNSName | x509.IPAddress)
    ]
    common = [str(name.value) for name in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    names = alternatives or [name for name in common if not IP_ADDRESS.fullmatch(name)]
    if not names:
        raise CameraError(
            "The camera's certificate has no name, or only an IP address as its common name, "
            f"and can't be checked over rtsps://: {NEW_CERTIFICATE}."
        )
    return names[0].replace("*", "camera")
