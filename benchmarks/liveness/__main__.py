"""Run as `python -m benchmarks.liveness PART...`.

\b
fit        the weights that `edge/liveness/fusion.py` ships, and what each cue is worth
screens    the recorded readings of real screens, from each starting frame
door       real people and real fakes, through the whole pipeline
conditions the clips under flicker, glass, shaking and poor light, and stills under the same
doorway    people who walk through a real door
strangers  the real people, each at a door that does not know them
simulated  prints and phones that the fitting has not seen
cut-outs   flawless pictures of people whom the fitting has not seen
persist    real fakes that are shown for a minute, and ten times; persist-simulated does the same with the others
constants  what changes without each of the door's constants; this needs 15 GB of temporary files
"""

import pickle
import tempfile
from pathlib import Path

import click
import cv2
from tqdm import tqdm

from benchmarks.common import KEPT, data_option, models_option
from benchmarks.liveness.constants import constants
from benchmarks.liveness.door import Door, in_a_row, report
from benchmarks.liveness.doorway import doorway
from benchmarks.liveness.fit import Trace, ablate, fit, fit_leaving_out, screen_traces, screens, trace, walker_traces
from benchmarks.liveness.takes import (
    LIVE,
    PRINTS,
    WALKERS,
    WEATHERED,
    conditioned_takes,
    cut_out_takes,
    photos,
    portraits,
    real_takes,
    simulated_takes,
)
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from tests.support.peers import OpenCVRecipe, float_models

PARTS = (
    "fit",
    "screens",
    "door",
    "conditions",
    "doorway",
    "strangers",
    "simulated",
    "cut-outs",
    "persist",
    "persist-simulated",
    "constants",
)
FITTED_SEED, JUDGED_SEED = 0, 1  # of the simulated fakes
FITTED_COUNT = 20  # of each medium


@click.command(help=__doc__)
@data_option
@models_option
@click.option("--traces", "kept", type=KEPT, help="Keep the cues' readings in this file, and use them if it exists.")
@click.option("--count", default=15, help="Simulated presentations of each medium.")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(*, data: Path, model_folder: Path, kept: Path | None, count: int, parts: tuple[str, ...]) -> None:
    cv2.setNumThreads(1)
    networks = Networks(prepare_models("sface", cropped=False, liveness=True, folder=model_folder))
    detector, parts = networks.detector, parts or PARTS
    assert detector
    real = list(real_takes(data, detector))

    traces: list[Trace]
    if kept and kept.exists():
        traces = pickle.loads(kept.read_bytes())
    else:
        takes = [*real, *simulated_takes(data, detector, FITTED_COUNT, FITTED_SEED)]
        takes += cut_out_takes(data, detector, FITTED_COUNT, FITTED_SEED)
        takes += [take for take in conditioned_takes(data) if take.group == WEATHERED]
        traces = [found for take in tqdm(takes, disable=None) if (found := trace(take, networks)).readings]
        traces += [*walker_traces(data, networks), *screen_traces(data)]
        if kept:
            kept.write_bytes(pickle.dumps(traces))
    if "fit" in parts:
        print(f"WEIGHTS = {fit(traces)}\nWITHOUT_CLOSEUP = {fit(traces, ['closeup'])}")
        ablate(traces)
    weights = fit_leaving_out(traces)
    if "screens" in parts:
        screens(traces, weights)
    if "doorway" in parts:
        doorway(data, networks, weights[WALKERS])
    if set(parts) <= {"fit", "screens", "doorway"}:
        return

    door = Door(networks, photos(data), weights)
    with tempfile.TemporaryDirectory() as scratch:
        recipe = OpenCVRecipe(float_models(model_folder, Path(scratch)))
    if "door" in parts:
        report([*map(door.show, real)], recipe)
    if "conditions" in parts:
        report([*map(door.show, conditioned_takes(data))], recipe)
    if "strangers" in parts:
        opened = [bool(it.opened) for it in door.show_strangers(take for take in real if take.group == LIVE)]
        print(f"\nLive takes that opened with their person not enrolled: {sum(opened)} of {len(opened)}", flush=True)
    if "simulated" in parts:
        report([*map(door.show, simulated_takes(data, detector, count, JUDGED_SEED))], recipe)
    if "cut-outs" in parts:
        people = portraits(data, count, JUDGED_SEED)
        theirs = Door(networks, people, dict.fromkeys(people, fit(traces)))
        report([*map(theirs.show, cut_out_takes(data, detector, count, JUDGED_SEED))], recipe)
    if "persist" in parts:
        for ten_showings in (False, True):
            fakes = in_a_row((take for take in real if take.group == PRINTS), ten_showings=ten_showings)
            report([*map(door.show, fakes)], recipe)
    if "persist-simulated" in parts:
        minutes = simulated_takes(data, detector, 1, JUDGED_SEED, seconds=60)
        showings = (take for take in simulated_takes(data, detector, 50, JUDGED_SEED) if take.person == "a")
        report([*map(door.show, in_a_row(showings, ten_showings=True))], recipe)
        report([*map(door.show, in_a_row(minutes, ten_showings=False))], recipe)
    if "constants" in parts:
        footage = [*real, *conditioned_takes(data), *simulated_takes(data, detector, count // 3, JUDGED_SEED)]
        constants(data, door, footage, traces)


if __name__ == "__main__":
    main()
