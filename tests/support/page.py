"""The review page, in a real browser and as a bare client."""

import http.client
import io
import ssl
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from werkzeug.test import Client

from doorsight.site.admins import invite
from doorsight.web.address import Listening, sign_in_link
from doorsight.web.app import create_app
from doorsight.web.gates import SecretGate
from doorsight.web.server import serving
from doorsight.web.session import Session

PHONE = {"width": 320, "height": 640}
PATIENCE = 60_000  # milliseconds


def expect(subject):
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE)
    return playwright.expect(subject)


@contextmanager
def visiting(browser, address, **context):
    """A browser tab. A script that fails or is refused, or a fault in the server, fails the test."""
    errors = []
    with browser.new_context(**context) as window:
        window.set_default_timeout(PATIENCE)
        window.on("weberror", lambda failure: errors.append(failure.error))
        window.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        window.on("response", lambda response: response.status >= 500 and errors.append(response.url))
        page = window.new_page()
        page.goto(address)
        yield page
    assert errors == []


@contextmanager
def reviewing(browser, bundle, tab="", **context):
    with serving(bundle) as served, visiting(browser, served.address + tab, **context) as page:
        yield page


def listening(bundle):
    return serving(bundle, listening=Listening.parse("127.0.0.1:0"))


@contextmanager
def signed_in(browser, served, admin, width):
    """An admin's phone."""
    store = served.session.site.store
    phone = {"viewport": {"width": width, "height": 568}, "has_touch": True, "is_mobile": True}
    with visiting(browser, sign_in_link(store, invite(store, admin)), ignore_https_errors=True, **phone) as page:
        tap(page, "Sign in")
        expect(page.locator("#status")).to_be_visible()
        page.wait_for_load_state()
        yield page


def tap(within, name):
    within.get_by_role("button", name=name, exact=True).first.tap()


def undo(page, text):
    page.locator("#undo").click()
    expect(page.get_by_role("dialog")).to_contain_text(text)
    press(page.get_by_role("dialog"), "Undo")
    told(page, f"Undone: {text}")


def learned(page):
    """Wait until the training that follows a change has ended."""
    expect(page.locator("#status")).not_to_contain_text("Learning")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def told(page, text):
    expect(page.locator("#toast span")).to_have_text(f"{text}.")


def looked(page):
    """Wait until the faces on the page can be answered for."""
    expect(page.locator("[data-working], main [aria-disabled]")).to_have_count(0)


def fits(page):
    """Whether nothing has to be scrolled sideways."""
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
        ".every((box) => box.scrollWidth <= box.clientWidth)"
    )


def answers(site):
    """The sightings that have each verdict, by the person's name and the verdict."""
    found = {}
    query = "SELECT name, verdict, face FROM answers LEFT JOIN people ON id = person"
    for name, verdict, sighting in site.store.rows(query):
        found.setdefault((name, verdict), set()).add(sighting)
    return found


class Phone:
    """It trusts only the given certificate, and keeps its cookie."""

    def __init__(self, address, certificate):
        self.origin = address.removesuffix("/")
        self.trust = ssl.create_default_context(cafile=certificate)
        self.cookie = ""

    def connect(self):
        return http.client.HTTPSConnection(urlsplit(self.origin).netloc, context=self.trust, timeout=30)

    def ask(self, method, path, body=None, **headers):
        usual = {"Cookie": self.cookie, "Content-Type": "application/x-www-form-urlencoded"}
        if method == "POST":
            usual["Origin"] = self.origin
        connection = self.connect()
        connection.request(method, path, body, {name: value for name, value in (usual | headers).items() if value})
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        connection.close()
        self.cookie = response.headers.get("Set-Cookie", self.cookie).partition(";")[0]
        return response


class Operator:
    """Sends what the page's script would."""

    def __init__(self, bundle):
        self.session = Session(bundle)
        self.gate = SecretGate(create_app(self.session))
        self.client = Client(self.gate)

    def get(self, path="questions", **more):
        return self.client.get(f"/{self.gate.secret}/{path}", **more)

    def post(self, path, headers=None, **fields):
        data = {name: " ".join(value) if isinstance(value, list) else value for name, value in fields.items()}
        data.setdefault("seen", self.session.site.answers_mark())
        headers = {"Origin": "http://localhost"} if headers is None else headers
        return self.client.post(f"/{self.gate.secret}/{path}", data=data, headers=headers)

    def undo(self):
        return self.post("undo", step=self.session.steps.last().id)

    def upload(self, name, photo, **more):
        return self.post("add-photo", name=name, photo=(io.BytesIO(photo), "../../photo.PNG"), **more)
