"""Print the tables of docs/evidence/papers.md."""

import time
from collections.abc import Callable
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks.common import data_option, models_option
from benchmarks.papers import estimators, faces, idgl, kcsdl, speed

TABLES: dict[str, Callable[[Path, Path], None]] = {
    "yale-kcsdl": lambda data, _: kcsdl.kcsdl_table(faces.yale(data), kcsdl.YALE),
    "yale-clean": lambda data, _: idgl.clean_table(faces.yale(data)),
    "yale-idgl": lambda data, _: idgl.contaminated_tables(faces.yale(data)),
    "yale-compact": lambda data, _: idgl.compact_table(faces.yale(data)),
    "lfw": lambda data, models: idgl.lfw_table(faces.lfw(data, models)),
    "ar-kcsdl": lambda data, _: kcsdl.kcsdl_table(faces.ar(data), kcsdl.AR),
    "ar-idgl": lambda data, _: idgl.contaminated_tables(faces.ar(data)),
    "orl-kcsdl": lambda *_: kcsdl.kcsdl_table(faces.orl(), kcsdl.AR),
    "orl-idgl": lambda *_: idgl.contaminated_tables(faces.orl()),
    "query-speed": lambda data, _: speed.query_table(faces.ar(data), [faces.yale(data), faces.orl()]),
    "training-speed": lambda data, _: speed.training_table(faces.yale(data)),
    "estimators": lambda *_: estimators.speed_table(),
}


@click.command(help=f"Reproduce the papers' tables: all of them, or those named. Tables: {', '.join(TABLES)}.")
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)), metavar="[TABLE]...")
@data_option
@models_option
def main(tables: tuple[str, ...], data: Path, model_folder: Path) -> None:
    with threadpool_limits(1):
        for name in tables or TABLES:
            start = time.process_time()
            TABLES[name](data, model_folder)
            print(f"\n{name} took {time.process_time() - start:.0f} s of CPU time.", flush=True)


if __name__ == "__main__":
    main()
