"""Serving the page, together with the work that goes on behind it."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from a2wsgi import WSGIMiddleware

from doorsight.edge.errors import DoorsightError
from doorsight.site.store import Store
from doorsight.web.address import Listening
from doorsight.web.app import create_app
from doorsight.web.certificate import own_certificate
from doorsight.web.gates import LOOPBACK, SecretGate, SignInGate
from doorsight.web.session import Session

THREADS = 32  # Some requests wait long, for a training or for a door's next picture.
LAST_REQUESTS = 5  # seconds that they get to finish, at the end


@dataclass(frozen=True)
class ServedPage:
    session: Session
    address: str
    ticket: str = ""  # an address that leads to a secret one, once


@contextmanager
def serving(bundle: Path, port: int = 0, listening: Listening | None = None) -> Iterator[ServedPage]:
    """Serve in the background: to this computer's operator, or with `listening` to the site's admins."""
    session = Session(bundle)
    store = session.site.store
    app = create_app(session)
    gate: SecretGate | SignInGate
    with _listen(listening.host, listening.port) if listening else _listen(LOOPBACK, port) as listener:
        port = listener.getsockname()[1]
        if listening:
            origin = listening.origin_at(port)
            gate = SignInGate(app, store, origin)
            config = _config(gate, store, _certificate(listening, store.folder, origin), listening.key)
            store.set_setting("page_origin", origin)
            page = ServedPage(session, f"{origin}/")
        else:
            origin = f"http://{LOOPBACK}:{port}"
            gate = SecretGate(app)
            config = _config(gate, store)
            page = ServedPage(session, f"{origin}/{gate.secret}/", f"{origin}/{gate.ticket}")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        with session.doors.running(), session.learner.running():
            thread.start()
            try:
                yield page
            finally:
                server.should_exit = True
                thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise DoorsightError(f"Can't listen at {host}:{port} ({error.strerror}): choose another address.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _certificate(listening: Listening, folder: Path, origin: str) -> Path | None:
    if listening.is_behind_proxy:
        return None
    return listening.cert or own_certificate(folder, urlsplit(origin).hostname or "")


def _config(gate: Any, store: Store, cert: Path | None = None, key: Path | None = None) -> uvicorn.Config:
    def answer(environ: Any, start_response: Any) -> Any:
        with store.kept_open():
            return gate(environ, start_response)

    app: Any = WSGIMiddleware(answer, THREADS)  # The two libraries spell the types of ASGI differently.
    config = uvicorn.Config(
        app,
        ssl_certfile=cert,
        ssl_keyfile=key,
        ssl_ciphers="ECDHE+AESGCM:ECDHE+CHACHA20",
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        access_log=False,  # Its lines would hold secrets.
        log_config=None,
        log_level="error",
        timeout_graceful_shutdown=LAST_REQUESTS,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise DoorsightError(
            f"Can't use the certificate {cert} with the key in {key or cert} ({error.strerror}): check both PEM files."
        ) from error
    return config
