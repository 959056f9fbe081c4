"""What `train` tells the operator."""

from doorsight.edge.text import printable
from doorsight.site.findings import KeyChanges, Training
from doorsight.site.report.wording import count

MOST_LISTED = 10  # of poor photos and look-alikes; the report has them all


def headlines(training: Training) -> list[str]:
    record = training.record
    photos = sum(len(person.photos) for person in record.people)
    left_out = f", and left out {len(training.left_out)}" if training.left_out else ""
    lines = [f"Enrolled {count(len(record.people), 'person', 'people')} from {count(photos, 'photo')}{left_out}."]
    if record.recipe.sightings:
        learned = [len(person.learned) for person in record.people if person.learned]
        lines.append(
            f"Learned from {sum(learned)} of {count(len(record.sightings), 'sighting')}, "
            f"for {count(len(learned), 'person', 'people')}."
        )
    return [*lines, f"Threshold {training.threshold:.3f}, for --fpir {record.recipe.fpir:g}. {record.calibration}"]


def summarize(training: Training) -> str:
    record = training.record
    lines = headlines(training)
    if training.remembered:
        lines.append(f"Also using: {' '.join(training.remembered)}")
    lines += key_changes(training.changes)
    lines += section("Access:", training.access_changes)
    alike = [f"{pair.first} and {pair.second}" for pair in record.look_alikes if not pair.same_face]
    lines += section("Look-alikes, who may have to wait longer at the door:", _shortened(alike))
    poor = []
    for person in record.people:
        poor += [f"{person.name}: {photo.spot.file} ({photo.flaw})" for photo in person.photos if photo.flaw]
    poor = list(dict.fromkeys(poor))  # a video gives several
    lines += section("Poor photos, enrolled all the same; a clear one would be missed less:", _shortened(poor))
    twice = [pair for pair in record.look_alikes if pair.same_face]
    doubled = [f"{pair.first} and {pair.second} seem to be one face; `doorsight rename` merges them." for pair in twice]
    lines += section("Needs your attention:", training.warnings + doubled + record.problems)

    lines.append(f"Wrote {training.bundle} (bundle {record.bundle}{', signed' if record.recipe.sign else ''}).")
    if record.recipe.report:
        lines.append(f"Wrote {record.recipe.report}.")
    if record.recipe.sign:
        lines.append("`doorsight sync` takes it to the doors.")
    if record.questions:
        lines.append(f"`doorsight review {training.bundle}` has {count(len(record.questions), 'question')} for you.")
    return "\n".join(map(printable, lines))


def key_changes(changes: KeyChanges) -> list[str]:
    """Every name is given, as one that is overlooked may hold a key."""
    lists = {
        "Gained a key": changes.gained,
        "Lost their key": changes.lost,
        "Face replaced, as none of their earlier photos is left": changes.replaced,
        "Renamed": [f"{old} to {new}" for old, new in changes.renamed.items() if old != new],
    }
    return [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]


def section(title: str, items: list[str]) -> list[str]:
    return [title, *(f"  {item}" for item in items)] if items else []


def _shortened(items: list[str]) -> list[str]:
    if len(items) <= MOST_LISTED:
        return items
    return [*items[:MOST_LISTED], f"and {len(items) - MOST_LISTED} more, which --report shows"]
