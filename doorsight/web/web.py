"""What the routes of all tabs share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Generic, TypeVar, cast
from urllib.parse import urlencode

import msgspec
from flask import Blueprint, Response, current_app, g, jsonify, render_template, request, send_file

from doorsight.edge.bundle.format import sha256
from doorsight.site.members import Member
from doorsight.site.people import person_with_id
from doorsight.site.store import Outdated
from doorsight.web.replies import PageReply
from doorsight.web.session import Session

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One part of a long list. The address's `argument` says which."""

    items: Sequence[Item]
    argument: str
    number: int
    last: int
    total: int


def session() -> Session:
    return cast(Session, current_app.extensions["doorsight"])


def action(routes: Blueprint) -> Callable[[Callable[[], PageReply]], None]:
    """Serve a function as the POST of its name, with hyphens."""

    def register(function: Callable[[], PageReply]) -> None:
        name = function.__name__
        path = f"/{name.replace('_', '-')}"
        routes.add_url_rule(path, name, lambda: jsonify(msgspec.to_builtins(function())), methods=["POST"])

    return register


def page_of(items: Sequence[Item], size: int, argument: str = "page") -> Page[Item]:
    last = max(1, math.ceil(len(items) / size))
    number = min(max(request.args.get(argument, 1, type=int), 1), last)
    return Page(items[(number - 1) * size : number * size], argument, number, last, len(items))


def here(**changes: object) -> str:
    """This address with some arguments changed. An empty one is left out."""
    arguments = {name: value for name, value in {**request.args.to_dict(), **changes}.items() if value}
    return f"{request.script_root}{request.path}?{urlencode(arguments)}"


def render_tab(template: str, code: int = 200, /, **values: object) -> Response:
    """A whole page."""
    text = render_template(template, status=g.status, **values)
    return Response(text.encode(errors="replace"), code)


def download(file: Path) -> Response:
    """The file is opened here, so it may be deleted before it has been sent."""
    return send_file(file.open("rb"), "application/octet-stream", as_attachment=True, download_name=file.name)


def dialog(name: str, /, **values: object) -> PageReply:
    return PageReply(dialog=render_template(f"dialogs/{name}.html", **values))


def confirmation(title: str, lines: Sequence[str], button: str) -> PageReply:
    """Ask first. The button sends this request again, with the field `sure`."""
    return dialog("confirm", title=title, lines=lines, button=button)


def day(moment: date | str) -> str:
    moment = date.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{moment.day} {moment:%B %Y}"


def ids(field: str) -> list[str]:
    return request.form.get(field, "").split()


def handle(member: Member) -> str:
    """Stands for a person in addresses and forms. A name would stay in the browser's history, and may change hands."""
    return member.id or name_handle(member.name)


def reference(member: Member) -> str:
    """For the site's methods. Only someone who is in the folder alone has no id."""
    return member.id or member.name


def name_handle(name: str) -> str:
    return sha256(ascii(name).encode())[:16]


def member(field: str = "who") -> Member:
    """The person whom the request is about."""
    return members([request.values[field]])[0]


def who() -> str:
    """The reference of the person whom the request is about. With an id, no photo or folder has to be looked at."""
    person = person_with_id(session().site.store, request.values["who"])
    return person.id if person else reference(member())


def members(handles: Sequence[str]) -> list[Member]:
    site = session().site
    with site.store.reading():
        are_ids = all(person_with_id(site.store, given) for given in handles)
    found = {}
    for member in site.people(handles if are_ids else None):
        found[handle(member)] = member
        if member.state != "removed":  # Someone who was only in the folder may have got an id since.
            found[name_handle(member.name)] = member
    if not found.keys() >= set(handles):
        raise Outdated("That person is no longer here; they may have been merged or erased.")
    return [found[given] for given in handles]


def member_names() -> list[str]:
    return session().site.store.column("SELECT name FROM people WHERE NOT removed ORDER BY folded")
