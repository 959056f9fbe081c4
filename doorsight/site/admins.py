"""Who may use the page from another device. A link that works once gives one device a session."""

import secrets
import time
from dataclasses import dataclass
from datetime import datetime, timezone

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import checked_name, did_you_mean, folded, normalized
from doorsight.site.changes import log_change
from doorsight.site.store import Store

SECRET_BYTES = 32  # too many to guess, so no one can lock an admin out by trying
LINK_MINUTES = 15
IDLE_DAYS = 30
NOTE_USE_EVERY = 600.0  # seconds
TOOK_BACKUP = "backup downloaded"

# These take the absolute difference, so that setting the clock back does not make a link or a session last longer.
IS_LINK = f"device IS NULL AND abs(:now - began) < {LINK_MINUTES * 60}"
IS_DEVICE = f"device IS NOT NULL AND abs(:now - last_used) < {IDLE_DAYS * 86400}"
SESSIONS = "SELECT sessions.*, name FROM sessions JOIN admins ON folded = admin"


@dataclass(frozen=True)
class Device:
    id: int
    admin: str
    kind: str  # such as "iPhone"
    last_used: datetime


def admin_names(store: Store) -> list[str]:
    return store.column("SELECT name FROM admins ORDER BY folded")


def devices(store: Store) -> list[Device]:
    """Those that are signed in."""
    return _devices(store, IS_DEVICE)


def invite(store: Store, typed: str) -> str:
    """Make someone an admin, unless they are one. Returns the secret of a link for one device of theirs."""
    name = checked_name(normalized(typed))
    secret = secrets.token_urlsafe(SECRET_BYTES)
    now = time.time()
    with store.writing() as database:
        database.execute(f"DELETE FROM sessions WHERE NOT ({IS_LINK} OR {IS_DEVICE})", {"now": now})
        is_new = store.execute("INSERT OR IGNORE INTO admins VALUES (?, ?)", folded(name), name)
        statement = "INSERT INTO sessions (admin, digest, began, last_used) VALUES (?, ?, ?, ?)"
        store.execute(statement, folded(name), _digest(secret), now, now)
        log_change(store, "admin added" if is_new else "sign-in link made", None, detail=name)
    return secret


def invited(store: Store, link_secret: str) -> str | None:
    """Whom this link would sign in. It is not used up."""
    return next((link.admin for link in _devices(store, IS_LINK, link_secret)), None)


def sign_in(store: Store, link_secret: str, kind: str) -> str | None:
    """Use up a link. Returns the secret that the device is to keep."""
    with store.writing():
        links = _devices(store, IS_LINK, link_secret)
        if not links:
            return None
        secret = secrets.token_urlsafe(SECRET_BYTES)
        statement = "UPDATE sessions SET digest = ?, device = ?, last_used = ? WHERE id = ?"
        store.execute(statement, _digest(secret), kind, time.time(), links[0].id)
        with store.acting_as(links[0].admin):
            log_change(store, "signed in", None, detail=kind)
    return secret


def signed_in(store: Store, secret: str) -> Device | None:
    """The record is asked each time, so a session that was ended serves no further request."""
    device = next(iter(_devices(store, IS_DEVICE, secret)), None)
    if device and time.time() - device.last_used.timestamp() > NOTE_USE_EVERY:
        store.execute("UPDATE sessions SET last_used = ? WHERE id = ?", time.time(), device.id)
    return device


def sign_out(store: Store, device_id: int) -> str:
    with store.writing():
        device = next((device for device in devices(store) if device.id == device_id), None)
        if device is None:
            raise DoorsightError(f"No device with the number {device_id} is signed in.")
        store.execute("DELETE FROM sessions WHERE id = ?", device_id)
        _drop_links(store)
        log_change(store, "signed out", None, detail=f"{device.admin}, {device.kind}")
    return f"Signed out the {device.kind} of {device.admin}."


def remove_admin(store: Store, typed: str) -> str:
    with store.writing():
        known = dict(map(tuple, store.rows("SELECT folded, name FROM admins")))
        name = known.get(folded(typed))
        if name is None:
            raise DoorsightError(f"No admin is called {typed!r}; {did_you_mean(typed, known)}")
        store.execute("DELETE FROM admins WHERE folded = ?", folded(name))
        _drop_links(store)
        log_change(store, "admin removed", None, detail=name)
    text = f"{name} is no longer an admin, and is signed out everywhere."
    if store.value("SELECT 1 FROM changes WHERE action = ? AND who = ?", TOOK_BACKUP, name):
        text += f"\n{name} has downloaded a backup, which holds the doors' keys. Unless you trust them, replace those."
    return text


def _drop_links(store: Store) -> None:
    """Void all unused links: whoever has just been shut out may have made one, under any name."""
    store.execute("DELETE FROM sessions WHERE device IS NULL")


def _devices(store: Store, condition: str, secret: str | None = None) -> list[Device]:
    query = f"{SESSIONS} WHERE {condition} AND (:digest IS NULL OR digest = :digest) ORDER BY folded, id"
    values = {"now": time.time(), "digest": None if secret is None else _digest(secret)}
    with store.reading() as database:
        rows = database.execute(query, values).fetchall()
    return [
        Device(row["id"], row["name"], row["device"], datetime.fromtimestamp(row["last_used"], timezone.utc))
        for row in rows
    ]


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))
