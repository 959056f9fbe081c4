"""The whole product on real video: `doorsight train`, then `doorsight run` on each clip, heard by a plain SUB socket.

Run as `python -m benchmarks.clips`. It fails unless each clip gives one `recognized` with the right name, and none
when its person is left out of the gallery.
"""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.common import data_option, models_option
from tests.support.commands import hear, train
from tests.support.footage import clips_by_person


@click.command()
@data_option
@models_option
def main(data: Path, model_folder: Path) -> None:
    clips, failures = clips_by_person(data), 0
    with tempfile.TemporaryDirectory() as scratch:
        everyone = train(clips, clips, model_folder, Path(scratch, "everyone"))
        print("| Clip | With everyone enrolled | With its person left out |\n|---|---|---|")
        for person, paths in clips.items():
            others = train(clips, set(clips) - {person}, model_folder, Path(scratch, person))
            for path in paths[1:]:
                heard = [hear(bundle, path) for bundle in (everyone, others)]
                names = [[event["person"] for event in events if event["type"] == "recognized"] for events in heard]
                failures += names != [[person], []]
                cells = [", ".join(f"{e['type']} {e['person'] or '-'} ({e['liveness']})" for e in es) for es in heard]
                print(f"| {person}/{path.name} | {' | '.join(cells)} |", flush=True)
    sys.exit(f"{failures} clips failed." if failures else 0)


if __name__ == "__main__":
    main()
