"""How access.csv stands. It is worked out from the file and the record, so it can't go stale."""

from dataclasses import dataclass, field

from doorsight.edge.errors import DoorsightError
from doorsight.site.access.sheet import unread_tables
from doorsight.site.access.table import is_table_missing, pending_edits
from doorsight.site.store import Store
from doorsight.web.replies import explanation


@dataclass(frozen=True)
class TableState:
    mistake: str | None = None
    proposals: list[str] = field(default_factory=list)  # They would widen access, and wait for a yes.
    narrowings: int = 0  # edits that need no yes, and have not been taken up yet
    warnings: list[str] = field(default_factory=list)

    @property
    def holds_back(self) -> bool:
        """Whether someone whom the table shuts out may still get in."""
        return bool(self.mistake or self.narrowings)


def table_state(store: Store) -> TableState:
    try:
        edits = pending_edits(store)
        warnings = unread_tables(store.folder, store.people_folder)
        if is_table_missing(store):
            warnings.append("access.csv is gone or empty, so its rules stay as they were.")
    except (DoorsightError, OSError) as error:
        return TableState(mistake=explanation(error))
    proposals = [edit.proposal for edit in edits if edit.proposal]
    return TableState(None, proposals, len(edits) - len(proposals), warnings)
