"""The More tab: backups, and the admins and their devices."""

import tempfile
from datetime import date
from pathlib import Path

import segno
from flask import Blueprint, Response, request

from doorsight.edge.errors import DoorsightError
from doorsight.site import admins
from doorsight.site.backup.archive import MIN_PASSPHRASE, backup
from doorsight.site.changes import log_change
from doorsight.site.store import SCRATCH
from doorsight.web import web
from doorsight.web.address import sign_in_link
from doorsight.web.changing import final
from doorsight.web.gates import DEVICE
from doorsight.web.replies import PageReply

routes = Blueprint("more", __name__)


@routes.get("/more")
def tab() -> Response:
    store = web.session().site.store
    return web.render_tab(
        "more.html",
        admins=admins.admin_names(store),
        devices=admins.devices(store),
        this_device=request.environ.get(DEVICE),
    )


@web.action(routes)
def ask_backup() -> PageReply:
    return web.dialog("backup", shortest=MIN_PASSPHRASE)


@routes.post("/download-backup")
def download_backup() -> Response:
    site = web.session().site
    if request.form["passphrase"] != request.form["again"]:
        raise DoorsightError("The two passphrases differ.")
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=site.folder) as scratch:
        file = Path(scratch) / f"doorsight-{date.today()}.backup"
        backup(file, request.form["passphrase"], site.folder)
        log_change(site.store, admins.TOOK_BACKUP, None)
        return web.download(file)


@web.action(routes)
def ask_admin() -> PageReply:
    return web.dialog("admin")


@web.action(routes)
def invite() -> PageReply:
    store = web.session().site.store
    name = request.form["admin"]
    link = sign_in_link(store, admins.invite(store, name))
    code = segno.make(link).svg_data_uri(light="white", omitsize=True)
    return web.dialog("link", name=name, link=link, code=code, minutes=admins.LINK_MINUTES)


@web.action(routes)
def sign_out() -> PageReply:
    if not request.form.get("sure"):
        return web.confirmation("Sign this device out?", ["It needs a new link to get back in."], "Sign out")
    return final(admins.sign_out(web.session().site.store, request.form.get("device", 0, type=int)))


@web.action(routes)
def remove_admin() -> PageReply:
    store = web.session().site.store
    name = request.form["admin"]
    if not request.form.get("sure"):
        lines = ["All their devices are signed out at once."]
        if admins.admin_names(store) == [name]:
            lines.append("No admin will be left. A new one can then be added only at the computer that runs this page.")
        return web.confirmation(f"Remove the admin {name}?", lines, "Remove")
    return final(admins.remove_admin(store, name))
