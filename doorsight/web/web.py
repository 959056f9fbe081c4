"""What the routes of all tabs share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar, cast
from urllib.parse import urlencode

import msgspec
from flask import (
    Blueprint,
    Flask,
    Response,
    copy_current_request_context,
    current_app,
    jsonify,
    render_template,
    request,
)

from doorsight.edge.bundle.format import sha256
from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress
from doorsight.site.members import Member
from doorsight.site.store import Outdated
from doorsight.web.jobs import PageReply, explanation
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


def action(routes: Flask | Blueprint) -> Callable[[Callable[[], PageReply]], None]:
    """Serve a function as the POST of its name, with hyphens."""

    def register(function: Callable[[], PageReply]) -> None:
        name = function.__name__
        routes.add_url_rule(f"/{name.replace('_', '-')}", name, lambda: sent(function()), methods=["POST"])

    return register


def sent(reply: PageReply) -> Response:
    return jsonify(msgspec.to_builtins(reply))


def page_of(items: Sequence[Item], size: int, argument: str = "page") -> Page[Item]:
    last = max(1, -(-len(items) // size))
    number = min(max(request.args.get(argument, 1, type=int), 1), last)
    return Page(items[(number - 1) * size : number * size], argument, number, last, len(items))


def here(**changes: object) -> str:
    """This address with some arguments changed. An empty one is left out."""
    arguments = {name: value for name, value in {**request.args.to_dict(), **changes}.items() if value}
    return f"{request.script_root}{request.path}?{urlencode(arguments)}"


def render_tab(template: str, status: int = 200, **values: object) -> Response:
    """A whole page. What is wrong with the people's folder must not take away the tabs that don't need it."""
    job = session().jobs.shown
    running = job is not None and not job.ended.is_set()  # read first, lest "done" come with the state from before
    try:
        untrained, trouble = not running and session().site.needs_training(), None
    except (DoorsightError, OSError) as error:
        untrained, trouble = False, explanation(error)
    values |= {"job": job, "running": running, "untrained": untrained, "trouble": trouble}
    text = render_template(template, standing=session().doors.standing(), **values)
    return Response(text.encode(errors="replace"), status)


def render_dialog(name: str, /, **values: object) -> str:
    return render_template(f"dialogs/{name}.html", **values)


def confirmation(title: str, lines: Sequence[str], button: str) -> PageReply:
    """Ask first. The button sends this request again, with the field `sure`."""
    return PageReply(dialog=render_dialog("confirm", title=title, lines=lines, button=button))


def day(moment: date | str) -> str:
    moment = date.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{moment.day} {moment:%B %Y}"


def start_job(title: str, work: Callable[[Progress], PageReply]) -> PageReply:
    return session().jobs.start(title, copy_current_request_context(work))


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
    wanted = request.values[field]
    for each in session().site.people():
        if wanted == each.id or (each.state != "removed" and wanted == name_handle(each.name)):
            return each
    raise Outdated("That person is no longer here; they may have been merged or erased.")
