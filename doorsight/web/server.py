"""Serving the page to its operator alone.

It listens on loopback. Other sites are kept out by the Host and Origin headers, and this computer's other users by a
secret in the address. A cookie would not do, as browsers send it to every port of a host.
"""

import logging
import secrets
import threading
import time
import webbrowser
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Flask, Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import redirect

from doorsight.web.app import create_app
from doorsight.web.session import Session

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # no face stays in the browser's cache
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """Serves `app` under /SECRET/. /TICKET leads there once: a browser's command line is visible to other users."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self.secret, self.ticket = secrets.token_urlsafe(16), secrets.token_urlsafe(16)
        self._ticket_used = threading.Lock()
        app.after_request(_with_headers)

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        return self._route(environ)(environ, start_response)

    def _route(self, environ: "WSGIEnvironment") -> "WSGIApplication":
        headers = Request(environ, populate_request=False).headers
        host = headers.get("Host", "")
        if (
            host.partition(":")[0] not in (LOOPBACK, "localhost")  # any port, for an SSH tunnel
            or headers.get("Origin", f"http://{host}") != f"http://{host}"
            or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
            or (environ["REQUEST_METHOD"] == "POST" and "Origin" not in headers)  # browsers send it with each
        ):
            return _refusal()
        first, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        known = _equal(first, self.secret)
        if known and slash:
            environ.update(SCRIPT_NAME=f"/{first}", PATH_INFO=f"/{rest}")
            return self._app
        if known or (_equal(first, self.ticket) and self._ticket_used.acquire(blocking=False)):
            return redirect(f"/{self.secret}/")
        return _refusal()


@contextmanager
def serving(bundle: Path, port: int = 0) -> Iterator[tuple[str, str]]:
    """Serve the page in the background. Gives its address, and one that leads there once."""
    gate = Gate(create_app(session := Session(bundle)))
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # its line for each request would hold the secret
    server = make_server(LOOPBACK, port, gate, threaded=True)
    origin = f"http://{LOOPBACK}:{server.port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with session.doors.running():
            yield f"{origin}/{gate.secret}/", f"{origin}/{gate.ticket}"
    finally:
        server.shutdown()


def serve(bundle: Path, port: int, *, browser: bool, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the page's address."""
    with suppress(KeyboardInterrupt), serving(bundle, port) as (address, ticket):
        announce(address)
        if browser:
            threading.Thread(target=webbrowser.open, args=(ticket,), daemon=True).start()
        while True:
            time.sleep(3600)


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _refusal() -> Response:
    message = "Paste the whole address that `doorsight review` printed into the address bar; it changes at each start."
    return Response(message, 403, HEADERS, mimetype="text/plain")


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
