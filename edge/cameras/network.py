"""Network cameras: RTSP, video over HTTP, and snapshots. No message quotes the URL: any part may hold a password."""

import hashlib
import http.client
import re
import socket
import ssl
import string
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from doorsight.edge.cameras.capture import encoded
from doorsight.edge.cameras.frame import CameraError, CameraRefused, Frames
from doorsight.edge.cameras.idle import Demand
from doorsight.edge.cameras.settings import CameraSettings
from doorsight.edge.cameras.tls import Trust, authorities
from doorsight.edge.media.images import JPEG_START

TLS_PORTS = {"rtsps": 322, "https": 443}
RTSP_PORT = 554
MAX_ANSWER_BYTES = 8192
SHA_DIGEST = (
    "asks for a SHA-256 digest login, which needs PyAV 19 and so Python 3.12 or later: "
    "set its RTSP digest algorithm to MD5, and restart the door"
)
SNAPSHOT_FPS = 10  # the frame loop uses no more
MAX_SNAPSHOT_BYTES = 32 << 20
RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video"}  # lost UDP packets smear faces


class NetworkCamera:
    def __init__(self, settings: CameraSettings, threads: int, demand: Demand) -> None:
        self._settings = settings
        self._threads = threads
        self._demand = demand
        try:
            url = urlsplit(str(settings.source).strip())
            self._host = url.hostname or ""
            self._port = url.port
            if not self._host.encode("idna"):
                raise ValueError("no host")
        except ValueError:
            raise CameraError(
                "The camera's URL has no valid host and port: if a password is in it, "
                "give that as username and password under [camera] instead."
            ) from None
        self._username = unquote(url.username or "") if settings.username is None else settings.username
        self._password = unquote(url.password or "") if settings.password is None else settings.password
        if self._password and not self._username and settings.password:
            raise CameraError("The camera has a password but no username: set that too, under [camera].")
        self._url = url._replace(netloc=url.netloc.rpartition("@")[2])
        if (settings.ca_file or settings.fingerprint) and url.scheme not in TLS_PORTS:
            raise CameraError(f"A certificate protects nothing over {url.scheme}://: use rtsps:// or https://.")
        if settings.ca_file:
            authorities(settings)  # so that a wrong path shows at the start

    def frames(self) -> Frames:
        """One connection."""
        try:
            port = TLS_PORTS.get(self._url.scheme)
            trust = Trust(self._host, self._port or port, self._settings) if port else None
            yield from self._rtsp(trust) if self._url.scheme.startswith("rtsp") else self._http(trust)
        except HTTPError as error:
            error.close()
            raise CameraRefused(error.code) from None
        except OSError as error:
            raise _unreachable(error.reason if isinstance(error, URLError) else error) from None
        except (http.client.HTTPException, ValueError):
            raise CameraError("The network camera's answer is broken or of an unknown kind: check the URL.") from None

    def _rtsp(self, trust: Trust | None) -> Frames:
        from doorsight.edge.cameras.stream import KNOWS_SHA_DIGESTS, stream_frames

        login = ":".join(quote(part, safe="!$&'()*+,;=") for part in (self._username, self._password))
        url = self._url._replace(netloc=f"{login}@{self._url.netloc}") if login != ":" else self._url
        options = RTSP | (trust.ffmpeg_options() if trust else {})
        try:
            yield from stream_frames(url.geturl(), options, self._settings, self._threads, self._demand)
        except CameraRefused as error:
            if error.is_login and not KNOWS_SHA_DIGESTS and self._asks_for_sha_digest(trust):
                raise CameraRefused(error.status, SHA_DIGEST) from None
            raise

    def _asks_for_sha_digest(self, trust: Trust | None) -> bool:
        """FFmpeg answers the last kind of digest that is offered, and does not tell which. This asks with no login."""
        port = self._port or TLS_PORTS.get(self._url.scheme, RTSP_PORT)
        question = f"DESCRIBE {quote(self._url.geturl(), safe=string.punctuation)} RTSP/1.0\r\nCSeq: 1\r\n\r\n"
        try:
            with ExitStack() as stack:
                camera = stack.enter_context(socket.create_connection((self._host, port), self._settings.timeout))
                if trust:
                    camera = stack.enter_context(trust.context.wrap_socket(camera, server_hostname=self._host))
                camera.sendall(question.encode())
                answer = camera.recv(MAX_ANSWER_BYTES).lower()
        except OSError:
            return False
        digests = re.findall(rb"www-authenticate: *digest.*", answer)
        return bool(digests and re.search(rb'algorithm="?sha', digests[-1]))

    def _http(self, trust: Trust | None) -> Frames:
        """Ask again for as long as each answer is one picture."""
        settings = self._settings
        url = quote(self._url.geturl(), safe=string.punctuation)
        opener = self._opener(trust)
        while True:
            asked = time.monotonic()
            with opener.open(url, timeout=settings.timeout) as response:
                kind = response.headers.get_content_type()
                if kind == "text/html":
                    raise CameraError("The camera's URL is a web page: look up that of its stream or snapshot.")
                if not kind.startswith("image/") and not (response.length and response.peek().startswith(JPEG_START)):
                    from doorsight.edge.cameras.stream import stream_frames

                    # A playlist must not lead FFmpeg to other files or hosts.
                    options = {"protocol_whitelist": "none"}
                    yield from stream_frames(response, options, settings, self._threads, self._demand)
                    return
                picture = response.read(MAX_SNAPSHOT_BYTES)
                if response.length or len(picture) == MAX_SNAPSHOT_BYTES:
                    raise CameraError(
                        f"The camera's snapshot is cut short, or over {MAX_SNAPSHOT_BYTES >> 20} MB: check the network."
                    )
            yield encoded(picture, settings.aspect_ratio)
            time.sleep(max(0.0, asked + 1 / min(settings.fps, SNAPSHOT_FPS) - time.monotonic()))

    def _opener(self, trust: Trust | None) -> request.OpenerDirector:
        """One that uses no proxy, gives the password to this host alone, and is never redirected out of TLS."""
        logins = request.HTTPPasswordMgrWithDefaultRealm()
        if self._username:
            logins.add_password(None, f"{self._url.scheme}://{self._url.netloc}", self._username, self._password)
        opener = request.OpenerDirector()
        for handler in (
            request.HTTPSHandler(context=trust.context) if trust else request.HTTPHandler(),
            _OneLogin(),
            _DigestLogin(logins),
            request.HTTPBasicAuthHandler(logins),
            request.HTTPRedirectHandler(),
            request.HTTPErrorProcessor(),
            request.HTTPDefaultErrorHandler(),
            request.UnknownHandler(),
        ):
            opener.add_handler(handler)
        return opener


class _OneLogin(request.BaseHandler):
    """Left alone, urllib repeats a wrong password six times, which is enough to be locked out."""

    handler_order = request.HTTPDigestAuthHandler.handler_order - 1

    def http_error_401(
        self, asked: request.Request, body: IO[bytes], status: int, reason: str, headers: http.client.HTTPMessage
    ) -> None:
        challenges = " ".join(headers.get_all("WWW-Authenticate", []))
        if asked.has_header("Authorization") and not re.search(r'stale="?true', challenges, re.IGNORECASE):
            raise HTTPError(asked.full_url, status, reason, headers, body)


class _DigestLogin(request.HTTPDigestAuthHandler):
    def get_algorithm_impls(self, algorithm: str) -> tuple[Callable[[str], str], Callable[[str, str], str]]:
        """urllib's own take only ASCII passwords, and lack the SHA-256 that newer cameras ask for."""

        def digest(text: str) -> str:
            return hashlib.new(algorithm.replace("-", "").lower(), text.encode()).hexdigest()

        return digest, lambda secret, data: digest(f"{secret}:{data}")


def _unreachable(error: object) -> CameraError:
    if isinstance(error, TimeoutError):
        return CameraError("The network camera sends nothing: check its power, its address and the network.")
    if isinstance(error, ssl.SSLError):
        return CameraError(f"TLS with the camera failed ({error.reason}): check that this port is its one for TLS.")
    if not isinstance(error, OSError):  # no handler for where it leads
        return CameraError("The camera redirects between http:// and https://: give the URL that it leads to.")
    cause = error.strerror or "it hung up"
    return CameraError(f"The network camera can't be reached ({cause}): check its address, its port and the network.")
