"""`python -m benchmarks.cameras`: what a door's status says of good and of faulty pictures. It needs ffmpeg."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import click

from benchmarks.common import data_option, models_option, print_table
from doorsight.edge.media.images import read_image
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from tests.support.bundles import write_bundle
from tests.support.footage import enroll
from tests.support.picture_faults import FAULTS, filmed, watch


@click.command()
@data_option
@models_option
def main(data: Path, model_folder: Path) -> None:
    """Count false alarms and misses. Nobody in the footage is enrolled, as a name would show which way is up."""
    folders = [*sorted(data.glob("clips/*/")), *sorted(data.glob("nuaa/live/*/"))]
    grid = sorted(data.glob("grid/*.mpg"))
    everything = [*(path for folder in folders for path in sorted(folder.glob("*.mkv"))), *grid]
    one_each = [*(min(folder.glob("*.mkv")) for folder in folders), *grid]
    models = prepare_models("sface", cropped=False, liveness=True, folder=model_folder)
    with tempfile.TemporaryDirectory() as scratch:
        bundle, video = Path(scratch, "door.bundle"), Path(scratch, "video.mkv")
        stranger = read_image(min(min((data / "lfw/strangers").iterdir()).iterdir()))
        write_bundle(bundle, models, enroll(Networks(models), {"someone else": stranger}))

        def row(name: str, state: str, videos: Iterable[Path]) -> list[object]:
            found = [{status.camera for status in watch(bundle, path)[1]} or {"ok"} for path in videos]
            right, unseen = found.count({state}), 0 if state == "ok" else found.count({"ok"})
            return [name, len(found), right, unseen, len(found) - right - unseen]

        rows = [row("As filmed", "ok", everything)]
        for state, filters in FAULTS.items():
            rows.append(row(f"`{state}`, under a clock", state, (filmed(path, filters, video) for path in one_each)))
    print_table("The camera's state", ["Picture", "Videos", "Right", "Not noticed", "Wrong"], rows)


if __name__ == "__main__":
    main()
