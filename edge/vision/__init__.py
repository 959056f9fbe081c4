"""From pictures to faces and their features."""

from doorsight.edge.system.host import require_working_cores

require_working_cores()
