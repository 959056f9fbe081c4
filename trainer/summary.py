"""What `train` tells the operator."""

from edge.events import printable
from trainer.train import Training

MOST_LISTED = 10  # of poor photos and look-alikes; the report has them all


def summarize(training: Training) -> str:
    record = training.record
    photos = [(person.name, photo) for person in record.people for photo in person.photos]
    left_out = f", and left out {len(training.left_out)}" if training.left_out else ""
    lines = [
        f"Enrolled {counted(len(record.people), 'person', 'people')} from {counted(len(photos), 'photo')}{left_out}."
    ]

    if record.recipe.sightings:
        learners = [person for person in record.people if person.learned]
        learned = sum(len(person.learned) for person in learners)
        lines.append(
            f"Learned from {learned} of {counted(len(record.sightings), 'sighting')}, "
            f"for {counted(len(learners), 'person', 'people')}."
        )
    if record.questions:
        lines.append(f"`doorsight review {training.bundle}` has {counted(len(record.questions), 'question')} for you.")
    lines.append(f"Threshold {training.threshold:.3f}, for --fpir {record.recipe.fpir:g}. {record.calibration}")

    twins = [pair for pair in record.look_alikes if pair.same_face]
    alike = [f"{pair.first} and {pair.second}" for pair in record.look_alikes if not pair.same_face]
    poor = [f"{name}: {photo.spot.file} ({photo.flaw})" for name, photo in photos if photo.flaw]
    lines += _section("Look-alikes, who may have to wait longer at the door:", _shortened(alike))
    lines += _section("Poor photos, enrolled all the same; a clear one would be missed less:", _shortened(poor))
    doubled = [f"{pair.first} and {pair.second} seem to be the same face; keep one name." for pair in twins]
    lines += _section("Needs your attention:", doubled + record.problems)

    lines.append(f"Wrote {training.bundle} (bundle {record.bundle}{', signed' if record.recipe.sign else ''}).")
    if record.recipe.report:
        lines.append(f"Wrote {record.recipe.report}.")
    return "\n".join(map(printable, lines))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def _section(title: str, items: list[str]) -> list[str]:
    return [title, *(f"  {item}" for item in items)] if items else []


def _shortened(items: list[str]) -> list[str]:
    if len(items) <= MOST_LISTED:
        return items
    return [*items[:MOST_LISTED], f"and {len(items) - MOST_LISTED} more, which --report shows"]
