"""Keeping the names in `access.csv` in step with the people folder. Every other cell stays as it was written."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from doorsight.edge.system.files import write_private
from doorsight.edge.text import folded
from doorsight.trainer.data.people import ACCESS_FILE

DELIMITERS = ",;\t"
BOM = "\ufeff"


def follow_names(people: Path, names: Mapping[str, str | None]) -> None:
    """Give each old name's rows the new name, or drop them for None.

    Two who are merged keep the rows of both, so that a suspension of either holds.
    """
    if not (path := people / ACCESS_FILE).is_file():
        return
    text = path.read_bytes().decode(errors="surrogateescape")
    delimiter = max(DELIMITERS, key=text.partition("\n")[0].count)
    header, *rows = list(csv.reader(io.StringIO(text.removeprefix(BOM), newline=""), delimiter=delimiter)) or [[]]
    column = next((index for index, title in enumerate(header) if folded(title) == "name"), 0)
    new, kept = {folded(old): name for old, name in names.items()}, []
    for row in rows:
        if len(row) <= column or folded(row[column]) not in new:
            kept.append(row)
        elif name := new[folded(row[column])]:
            kept.append([*row[:column], name, *row[column + 1 :]])
    if kept != rows:
        output = io.StringIO()
        csv.writer(output, delimiter=delimiter).writerows([header, *kept])
        text = BOM * text.startswith(BOM) + output.getvalue()
        write_private(path.resolve(), text.encode(errors="surrogateescape"))
