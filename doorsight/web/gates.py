"""Who may reach the page. Every request passes one of these two gates, before the app sees it."""

import secrets
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from flask import Flask, Request, Response
from werkzeug.utils import redirect

from doorsight.site import admins
from doorsight.site.store import Store
from doorsight.web.address import SIGN_IN

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment

LOOPBACK = "127.0.0.1"
COOKIE = "__Host-doorsight"  # By this prefix, a browser takes it only over TLS, and from no neighboring host.
COOKIE_SECONDS = 365 * 86400
DEVICE = "doorsight.device"  # in the environ of a request that is signed in
DEVICE_KINDS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android device",
    "Windows": "Windows computer",
    "Macintosh": "Mac or iPad",
    "Linux": "Linux computer",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # no face stays in the browser's cache
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# The pages of the gate itself load nothing, as nothing is served to them.
GATE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"


class SecretGate:
    """For this computer's operator. It serves the app under /SECRET/, which keeps the computer's other users out.

    A cookie would not do, as browsers send it to every port of a host. /TICKET leads to the secret once: a browser's
    command line is visible to other users.
    """

    def __init__(self, app: Flask) -> None:
        self._app = app
        self.secret = secrets.token_urlsafe(16)
        self.ticket = secrets.token_urlsafe(16)
        self._ticket_used = threading.Lock()
        app.after_request(_with_headers)

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        return self._route(environ)(environ, start_response)

    def _route(self, environ: "WSGIEnvironment") -> "WSGIApplication":
        request = Request(environ, populate_request=False)
        host = request.headers.get("Host", "")
        is_local = host.partition(":")[0] in (LOOPBACK, "localhost")  # any port, for an SSH tunnel
        if is_local and _is_from(request, [f"http://{host}"]):
            first, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
            has_secret = _equal(first, self.secret)
            if has_secret and slash:
                environ.update(SCRIPT_NAME=f"/{first}", PATH_INFO=f"/{rest}")
                return self._app
            if has_secret or (_equal(first, self.ticket) and self._ticket_used.acquire(blocking=False)):
                return redirect(f"/{self.secret}/")
        return _refusal("Paste the whole address that doorsight printed; it changes at each start.")


class SignInGate:
    """For admins' devices, over TLS. It reads no request's body."""

    def __init__(self, app: Flask, store: Store, origin: str) -> None:
        self._app = app
        self._store = store
        self._origin = origin
        app.after_request(_with_headers)

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        request = Request(environ, populate_request=False)
        if request.path.startswith(SIGN_IN):
            return self._sign_in(request)(environ, start_response)
        if not self._is_own(request):
            return _refusal("Open this page from a bookmark, or type its address.")(environ, start_response)
        device = admins.signed_in(self._store, request.cookies.get(COOKIE, ""))
        if device is None:
            return _refusal("This device is not signed in. Ask an admin for a new link.")(environ, start_response)
        environ[DEVICE] = device
        with self._store.acting_as(device.admin):
            return self._app(environ, start_response)

    def _sign_in(self, request: Request) -> "WSGIApplication":
        """Only the button uses the link up, as a messaging app may fetch it for a preview."""
        link_secret = request.path.removeprefix(SIGN_IN)
        if request.method == "GET" and (admin := admins.invited(self._store, link_secret)):
            page = self._app.jinja_env.get_template("sign_in.html").render(admin=admin)
            return Response(page, headers=HEADERS | {"Content-Security-Policy": GATE_POLICY})
        if request.method == "POST" and self._is_own(request) and admins.invited(self._store, link_secret):
            agent = request.user_agent.string
            kind = next((kind for word, kind in DEVICE_KINDS.items() if word in agent), "device")
            if secret := admins.sign_in(self._store, link_secret, kind):
                response = Response(status=303, headers=HEADERS | {"Location": "/"})
                response.set_cookie(COOKIE, secret, COOKIE_SECONDS, secure=True, httponly=True, samesite="Strict")
                return response
        return _refusal("This link has been used, or is too old. Ask an admin for a new one.")

    def _is_own(self, request: Request) -> bool:
        """The page may be reached by several names. A browser sends the cookie only to the one that has set it."""
        return _is_from(request, [self._origin, f"https://{request.headers.get('Host')}"])


def _is_from(request: Request, origins: list[str]) -> bool:
    """Whether no other site, nor another port of this host, has made the browser send it."""
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        return False
    if request.origin is None:
        return request.method in ("GET", "HEAD")  # Browsers send it with every other method.
    return request.origin in origins


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _refusal(message: str) -> Response:
    return Response(message, 403, HEADERS, mimetype="text/plain")


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
