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
    "Cache-Control": "no-store",  # No face stays in the browser's cache.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# The sign-in page may load nothing, as nothing is served to a device that is not signed in.
GATE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
WRONG_ADDRESS = "Paste the whole address that doorsight printed; it changes at each start."
USED_LINK = "This link has been used, or is too old. Ask an admin for a new one."


class SecretGate:
    """For this computer's operator. It serves the app under /SECRET/, which keeps the computer's other users out.

    A cookie would not do, as browsers send it to every port of a host. The browser is started with /TICKET, because
    other users can see its command line. The ticket leads to the secret, and works only once.
    """

    def __init__(self, app: Flask) -> None:
        self._app = app
        self.secret = secrets.token_urlsafe(16)
        self.ticket = secrets.token_urlsafe(16)
        self._ticket_used = threading.Lock()  # The first request with the ticket takes it, and it is never released.
        app.after_request(_with_headers)

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        return self._route(environ)(environ, start_response)

    def _route(self, environ: "WSGIEnvironment") -> "WSGIApplication":
        request = Request(environ, populate_request=False)
        host = request.headers.get("Host", "")
        is_local = host.partition(":")[0] in (LOOPBACK, "localhost")  # Any port will do, for an SSH tunnel.
        if not is_local or not _is_from(request, [f"http://{host}"]):
            return _refusal(WRONG_ADDRESS)
        first_part, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        has_secret = _equal(first_part, self.secret)
        if has_secret and slash:
            environ.update(SCRIPT_NAME=f"/{first_part}", PATH_INFO=f"/{rest}")
            return self._app
        has_unused_ticket = _equal(first_part, self.ticket) and self._ticket_used.acquire(blocking=False)
        if has_secret or has_unused_ticket:
            return redirect(f"/{self.secret}/")
        return _refusal(WRONG_ADDRESS)


class SignInGate:
    """For admins' devices, over TLS. It never reads a request's body, so a stranger can't make it store one."""

    def __init__(self, app: Flask, store: Store, origin: str) -> None:
        self._app = app
        self._store = store
        self._origin = origin
        app.after_request(_with_headers)

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        request = Request(environ, populate_request=False)
        if request.path.startswith(SIGN_IN):
            return self._sign_in(request)(environ, start_response)
        if not self._is_from_the_page(request):
            return _refusal("Open this page from a bookmark, or type its address.")(environ, start_response)
        device = admins.signed_in(self._store, request.cookies.get(COOKIE, ""))
        if device is None:
            return _refusal("This device is not signed in. Ask an admin for a new link.")(environ, start_response)
        environ[DEVICE] = device
        with self._store.acting_as(device.admin):
            return self._app(environ, start_response)

    def _sign_in(self, request: Request) -> "WSGIApplication":
        """A GET only shows a button, as a messaging app may fetch the link for a preview. The button uses it up."""
        link_secret = request.path.removeprefix(SIGN_IN)
        admin = admins.invited(self._store, link_secret)
        if admin is None:
            return _refusal(USED_LINK)
        if request.method == "GET":
            page = self._app.jinja_env.get_template("sign_in.html").render(admin=admin)
            return Response(page, headers=HEADERS | {"Content-Security-Policy": GATE_POLICY})
        if request.method != "POST" or not self._is_from_the_page(request):
            return _refusal(USED_LINK)
        kind = next((kind for word, kind in DEVICE_KINDS.items() if word in request.user_agent.string), "device")
        device_secret = admins.sign_in(self._store, link_secret, kind)
        if device_secret is None:  # Another device was quicker.
            return _refusal(USED_LINK)
        response = Response(status=303, headers=HEADERS | {"Location": "/"})
        response.set_cookie(COOKIE, device_secret, COOKIE_SECONDS, secure=True, httponly=True, samesite="Strict")
        return response

    def _is_from_the_page(self, request: Request) -> bool:
        """The Host header is trusted, as the page may have several names, and each name has a cookie of its own."""
        return _is_from(request, [self._origin, f"https://{request.headers.get('Host')}"])


def _is_from(request: Request, origins: list[str]) -> bool:
    """Whether the user or one of these origins has caused the request, and not another site or another port."""
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        return False
    if request.origin is None:
        return request.method in ("GET", "HEAD")  # With any other method, a browser names the origin.
    return request.origin in origins


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _refusal(message: str) -> Response:
    return Response(message, 403, HEADERS, mimetype="text/plain")


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
