"""`suspend` and `resume`: change the bundle, and take it to the doors."""

from collections.abc import Callable
from dataclasses import replace

from doorsight.edge.system.files import AnyPath
from doorsight.site.access.site import AccessOutcome, SiteAccess
from doorsight.site.doors.doors import Doors, OnReport
from doorsight.site.doors.reports import SyncResult


def suspend(name: str, site: AnyPath = ".") -> SyncResult:
    """As the command. Unless the result is `ok`, one of the site's doors may still let the person in."""
    return change_and_sync(SiteAccess.suspend, name, Doors(site))


def resume(name: str, site: AnyPath = ".") -> SyncResult:
    """As the command."""
    return change_and_sync(SiteAccess.resume, name, Doors(site))


def change_and_sync(
    change: Callable[[SiteAccess, str], AccessOutcome],
    name: str,
    doors: Doors,
    on_change: Callable[[str], object] | None = None,
    on_report: OnReport | None = None,
) -> SyncResult:
    text = change(access := SiteAccess(doors.bundle), name).text
    if not (has_doors := bool(doors.names() or access.doors())):
        text += f"\nThis site has no door to sync. A door obeys only once it has {doors.bundle}: copy it there now."
    if on_change:
        on_change(text)
    return replace(doors.sync(fetch=False, on_report=on_report) if has_doors else SyncResult([]), changes=text)
