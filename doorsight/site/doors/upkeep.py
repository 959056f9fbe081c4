"""What the site does for itself around a sync. None of it may hold up a ban, so failures are told and not raised."""

import logging
import time
from collections.abc import Iterable

from doorsight.edge.errors import DoorsightError
from doorsight.site.access.table import Approval, TableOutcome, take_up_table
from doorsight.site.bundle import current_policy
from doorsight.site.doors.reports import DoorReport, listed
from doorsight.site.doors.retention import expire_sightings
from doorsight.site.findings import photo_files
from doorsight.site.lock import Busy
from doorsight.site.store import Store

log = logging.getLogger(__name__)


def publish_table(store: Store, yes: Approval) -> tuple[TableOutcome, str | None]:
    """What access.csv has changed, or why it could change nothing."""
    try:
        return take_up_table(store, yes=yes), None
    except (DoorsightError, OSError) as error:
        return TableOutcome(), f"The changes to access.csv have not gone out. {error}"


def finish_open_erasures(store: Store) -> list[str]:
    """Those that were cut off, and those of which a door has told a site that was restored from a backup."""
    if not store.value("SELECT 1 FROM people JOIN erased USING (id)"):
        return []
    from doorsight.site.erasing.erase import finish_erasures  # It loads the libraries of training.

    try:
        return finish_erasures(store)
    except Busy:
        return []
    except DoorsightError as error:
        log.warning("An erasure is unfinished. %s", error)
        return []


def expire_old_sightings(store: Store, reports: Iterable[DoorReport]) -> None:
    """By the earlier of this computer's clock and the doors', so that one wrong clock deletes nothing."""
    door_times = [report.last_seen.timestamp() + (report.clock_offset or 0) for report in reports if report.last_seen]
    if not door_times:
        return
    try:
        expire_sightings(store, min(time.time(), max(door_times)))
    except (DoorsightError, OSError) as error:
        log.info("Old sightings are left for the next sync to delete. %s", error)


def warn_of_deleted_photos(store: Store) -> list[str]:
    """Someone who has deleted a person's photos may think that a sync shuts them out."""
    keyholders = current_policy(store).keyholders
    with_photos = {person_id for (person_id, _), file in photo_files(store).items() if file.exists()}
    names = sorted(keyholder.name for person_id, keyholder in keyholders.items() if person_id not in with_photos)
    if not names:
        return []
    return [f"The photos of {listed(names)} are gone, but they keep their key until `doorsight train`."]
