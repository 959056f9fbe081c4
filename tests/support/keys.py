"""Key folders as earlier releases left them."""

import json
from pathlib import Path


def as_of_0_2_0(folder: Path) -> None:
    """No board has keys of its own."""
    for file in folder.glob("*.door"):
        door = json.loads(file.read_text())
        door["peers"] = {name: key for name, key in door["peers"].items() if "@" not in name}
        del door["shared"]
        file.write_text(json.dumps(door))
    register = json.loads((folder / "register.json").read_text())
    for entry in register["keys"]:
        del entry["predates_board_keys"]
    (folder / "register.json").write_text(json.dumps(register))
