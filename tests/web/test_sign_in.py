"""Serving admins' devices: TLS, links and sessions, over real sockets and with the real commands."""

import http.client
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

import doorsight as api
from doorsight.cli import main
from doorsight.site import admins
from doorsight.web.address import Listening
from doorsight.web.app import create_app
from doorsight.web.certificate import fingerprint, own_certificate
from doorsight.web.server import serving
from tests.support.doors import Board, pixel_site
from tests.support.page import Phone, listening
from tests.support.programs import Program, doorsight, free_port, wait_for


@pytest.fixture
def served(site):
    with listening(site.bundle) as page:
        yield page


@pytest.fixture
def phone(site, served):
    return lambda: Phone(served.address, site.folder / "page.pem")


def admin(site, *arguments):
    result = CliRunner().invoke(main, ["admin", *arguments, "--bundle", str(site.bundle)])
    assert result.exit_code == 0, result.output
    return result.output


def link(site, name):
    return urlsplit(re.search(r"https://\S+", admin(site, "add", name))[0]).path


def sign_in(site, device, name):
    assert device.ask("POST", link(site, name)).status == 303
    return device


def test_nothing_is_served_without_a_session(site, served, phone):
    page = sign_in(site, phone(), "Ann").ask("GET", "/people").text
    picture = re.search(r'src="(/picture/\w+)"', page)[1]
    stranger = phone()
    paths = {rule.rule for rule in create_app(served.session).url_map.iter_rules()}
    for path in (*paths, picture, "/static/review.js", "/sign-in/", "/sign-in/../people"):
        for method in ("GET", "POST"):
            assert stranger.ask(method, path).status == 403
    unused = link(site, "Ann").rpartition("/")[2]
    for secret in ("", "guess", unused, *site.store.column("SELECT digest FROM sessions")):
        assert stranger.ask("GET", "/people", Cookie=f"__Host-doorsight={secret}").status == 403


def test_a_link_works_once_outlasts_a_preview_and_is_stored_as_a_hash(site, served, phone):
    printed = admin(site, "add", "Ann <b>")
    assert fingerprint(site.folder) in printed
    path = urlsplit(re.search(rf"{served.address}\S+", printed)[0]).path
    assert "Ann &lt;b&gt;" in phone().ask("GET", path).text
    phones = [phone() for _ in range(4)]
    with ThreadPoolExecutor(len(phones)) as threads:
        responses = list(threads.map(lambda each: each.ask("POST", path), phones))
    assert sorted(response.status for response in responses) == [303, 403, 403, 403]
    (cookie,) = filter(None, (response.headers["Set-Cookie"] for response in responses))
    assert {"Secure", "HttpOnly", "SameSite=Strict"} <= set(cookie.split("; "))
    stored = b"".join(file.read_bytes() for file in site.folder.glob("site.sqlite*"))
    assert path.rpartition("/")[2].encode() not in stored
    assert re.search("=([^;]+)", cookie)[1].encode() not in stored
    assert (site.folder / "page.pem").stat().st_mode & 0o077 == 0


def test_links_and_idle_sessions_expire(site, phone):
    ann = sign_in(site, phone(), "Ann")
    path = link(site, "Ben")
    site.store.execute("UPDATE sessions SET began = began - 16 * 60, last_used = last_used - 29 * 86400")
    assert phone().ask("POST", path).status == 403
    assert ann.ask("GET", "/news").status == 200
    assert time.time() - admins.devices(site.store)[0].last_used.timestamp() < 3600
    site.store.execute("UPDATE sessions SET last_used = last_used - 31 * 86400")
    assert ann.ask("GET", "/news").status == 403


def test_one_device_or_one_admin_is_shut_out_at_once_and_no_backup_lets_them_back(site, phone, tmp_path):
    first, second, ben = (sign_in(site, phone(), name) for name in ("Ann", "ann", "Ben"))
    api.backup(tmp_path / "backup", "a passphrase", site.folder)
    admin(site, "remove", "Ann", "--device", re.search(r"  (\d+): ", admin(site, "list"))[1])
    assert [each.ask("GET", "/news").status for each in (first, second, ben)] == [403, 200, 200]
    made_by_ann = re.search(r"/sign-in/[\w-]+", second.ask("POST", "/invite", "admin=Ben").text)[0]
    admin(site, "remove", "ANN")
    assert [each.ask("GET", "/news").status for each in (second, ben)] == [403, 200]
    assert second.ask("POST", made_by_ann).status == 403
    api.restore(tmp_path / "backup", "a passphrase", tmp_path / "restored")
    assert admins.devices(api.Site(tmp_path / "restored").store) == []


def test_another_site_cannot_act_through_an_admins_browser(site, phone):
    ann = sign_in(site, phone(), "Ann")
    body = f"who={site.record.people[0].id}"
    for headers in (
        {"Origin": ""},
        {"Origin": "null"},
        {"Origin": "https://elsewhere.test"},
        {"Origin": "https://127.0.0.1:1"},
        {"Origin": ann.origin.replace("https", "http")},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert ann.ask("POST", "/suspend", body, **headers).status == 403
        assert phone().ask("POST", link(site, "Ben"), **headers).status == 403
    assert api.SiteAccess(site.folder).suspended() == set()
    assert ann.ask("POST", "/suspend", body).status == 200
    assert str(list(api.history(site.folder))[-1]).endswith("suspended, by Ann")


def test_plain_http_gets_nothing_and_idle_connections_hold_no_one_up(site, served, phone):
    address = urlsplit(served.address)
    idle = [socket.create_connection((address.hostname, address.port)) for _ in range(50)]
    ann = sign_in(site, phone(), "Ann")
    plain = http.client.HTTPConnection(address.netloc, timeout=30)
    plain.request("GET", "/people", headers={"Cookie": ann.cookie})
    with pytest.raises((http.client.HTTPException, OSError)):
        plain.getresponse()
    for connection in idle:
        connection.close()


def test_its_own_certificate_lasts_and_a_given_one_is_used(site, tmp_path):
    seen = set()
    for _ in range(2):
        with listening(site.bundle):
            seen.add(fingerprint(site.folder))
    assert len(seen) == 1
    given = own_certificate(tmp_path, "127.0.0.1")
    with serving(site.bundle, listening=Listening.parse("127.0.0.1:0", cert=given)) as served:
        sign_in(site, Phone(served.address, given), "Ann")


def test_behind_a_proxy_only_loopback_goes_without_tls(site):
    origin = "https://club.example.test"
    assert not Listening.parse(":8443", origin).is_behind_proxy
    port = free_port()
    with serving(site.bundle, listening=Listening.parse(f"127.0.0.1:{port}", f"{origin.upper()}:443/")):
        assert f"{origin}/sign-in/" in admin(site, "add", "Ann")
        proxied = Phone(origin, None)
        proxied.connect = lambda: http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        assert proxied.ask("GET", "/people").status == 403
        assert sign_in(site, proxied, "Ann").ask("GET", "/people").status == 200


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--listen", "https://127.0.0.1:8443"], "no address to listen at"),
        (["--listen", "127.0.0.1:99999"], "no address to listen at"),
        (["--listen", "127.0.0.1:0", "--origin", "http://club.example.test"], "with https"),
        (["--listen", "127.0.0.1:0", "--cert", "absent.pem"], "Can't use the certificate"),
        (["--listen", "127.0.0.1:0", "--cert", __file__], "Can't use the certificate"),
        (["--origin", "https://club.example.test"], "go with --listen"),
    ],
)
def test_a_mistake_in_the_flags_is_named(site, flags, complaint, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    result = CliRunner().invoke(main, ["review", str(site.bundle), *flags])
    assert result.exit_code
    assert complaint in result.output


def test_stopping_warns_of_a_door_that_lacks_a_suspension(tmp_path):
    folder = pixel_site(tmp_path / "site", ["front"])
    Board(folder, "front")
    api.SiteAccess(folder).suspend("Bo")
    with Program(doorsight("review", folder, "--listen", "127.0.0.1:0")) as review:
        wait_for(lambda: review.out, "the page started")
        review.process.send_signal(signal.SIGTERM)
        assert review.wait() == 0
    assert "NOT up to date: front" in review.out[-2]
    assert "Bo may still enter at front" in review.out[-1]
