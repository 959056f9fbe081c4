"""The site's time zone."""

from datetime import datetime
from zoneinfo import ZoneInfo

from doorsight.edge.errors import DoorsightError
from doorsight.site.store import Store


def site_zone(store: Store) -> ZoneInfo:
    """Until one is noted, it is this computer's."""
    name = store.setting("timezone")
    if name:
        return ZoneInfo(name)
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(get_localzone_name() or "UTC")
    except (LookupError, ValueError) as error:
        raise DoorsightError(
            "This computer's time zone has no name: set the site's, as in `doorsight access --timezone Europe/Berlin`."
        ) from error


def site_time(store: Store) -> datetime:
    name = store.setting("timezone")
    return datetime.now(ZoneInfo(name)) if name else datetime.now().astimezone()
