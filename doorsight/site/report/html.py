"""The training report: one HTML page that needs no other file."""

from base64 import b64encode
from pathlib import Path

import jinja2

from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.pixels import jpeg
from doorsight.edge.system.files import write_private
from doorsight.site.findings import Findings, Trained
from doorsight.site.report.thumbnails import cut_out
from doorsight.site.report.wording import FILTERS, FOLDERS, advice
from doorsight.trainer.data.spot import Spot

PHOTOS_SHOWN = 4
SIGHTINGS_SHOWN = 6
PHOTO_SIZE = 176
SIGHTING_SIZE = 80


def write_report(path: Path, record: Findings) -> None:
    people = sorted(
        record.people, key=lambda person: (advice(person) is None, -(person.expected_misses or 0), person.name)
    )
    learned = {person.name: _learned(record, person) for person in people}
    sizes = {spot: SIGHTING_SIZE for spots in learned.values() for spot in spots}
    sizes |= {photo.spot: PHOTO_SIZE for person in people for photo in person.photos[:PHOTOS_SHOWN]}
    pictures = {spot: b64encode(jpeg(face, max_side=sizes[spot], quality=80)).decode() for spot, face in cut_out(sizes)}

    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(FOLDERS), autoescape=True, trim_blocks=True)
    pages.filters.update(FILTERS)
    page = pages.get_template("report.html").render(
        record=record,
        people=people,
        by_name={person.name: person for person in people},
        learned=learned,
        pictures=pictures,
        photos_shown=PHOTOS_SHOWN,
    )
    try:
        write_private(path, page.encode(errors="replace"))
    except OSError as error:
        raise DoorsightError(f"Can't write the report {path} ({error.strerror}); choose another place.") from error


def _learned(record: Findings, person: Trained) -> list[Spot]:
    return [record.sightings[sighting] for sighting in record.one_per_track(person.learned)[:SIGHTINGS_SHOWN]]
