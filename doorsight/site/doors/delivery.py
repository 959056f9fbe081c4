"""Changes that go to the doors at once: `suspend`, `resume` and `remove`."""

from collections.abc import Callable
from dataclasses import replace

from doorsight.edge.system.files import AnyPath
from doorsight.site import names
from doorsight.site.access.site_access import SiteAccess
from doorsight.site.doors.doors import Doors
from doorsight.site.doors.reports import SyncResult


def suspend(name: str, site: AnyPath = ".") -> SyncResult:
    """Shut a person out at every door. Nothing is erased, and no edit of access.csv goes out with it.

    Unless the result is `ok`, one of the site's doors may still let the person in.
    """
    doors = Doors(site)
    return deliver(doors, SiteAccess(doors.store).suspend(name).text)


def resume(name: str, site: AnyPath = ".") -> SyncResult:
    """End a suspension, at every door. The person's doors, hours and dates hold again.

    Unless the result is `ok`, one of the site's doors may still deny the person.
    """
    doors = Doors(site)
    return deliver(doors, SiteAccess(doors.store).resume(name).text)


def remove(name: str, site: AnyPath = ".") -> SyncResult:
    """Take a person's key at every door, and keep their photos in people/former/. `Site.reinstate` undoes it.

    Unless the result is `ok`, one of the site's doors may still let the person in.
    """
    doors = Doors(site)
    return deliver(doors, names.remove(doors.store, name).text)


def deliver(doors: Doors, text: str, say: Callable[[object], object] | None = None) -> SyncResult:
    """Take a change that has been made, and that `text` tells of, to every door. `say` hears of each step."""
    has_doors = bool(doors.names())
    if not has_doors:
        text += f"\nThis site has no door to sync. A door obeys only once it has {doors.bundle}: copy it there now."
    if say:
        say(text)
    result = doors.sync(fetch=False, on_report=say) if has_doors else SyncResult([])
    return replace(result, changes=text)
