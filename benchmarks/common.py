"""What every benchmark's command has: the places of the research data, and tables to print."""

import resource
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import click

from tests.support.programs import Failed

EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)
KEPT = click.Path(resolve_path=True, path_type=Path)

data_option = click.option("--data", type=EXISTING, default="../shared/data")
models_option = click.option("--models", "model_folder", type=EXISTING, default="../shared/models")
protocol_option = click.option("--protocol", type=EXISTING, default="../shared/tools/door_protocol.py")


def children_seconds() -> float:
    """The CPU time of all the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def changed_constants(values: Mapping[str, float]) -> Iterator[None]:
    """Give constants other values for a while, also where they were imported. A key is like "edge.watch.reid.MEMORY".

    What was computed from a constant at import stays as it is.
    """
    with ExitStack() as patches:
        for path, value in values.items():
            home, _, name = path.rpartition(".")
            original = getattr(import_module(f"doorsight.{home}"), name)
            for module_name, module in list(sys.modules.items()):
                if module_name.startswith("doorsight.") and vars(module).get(name) is original:
                    patches.enter_context(patch.object(module, name, value))
        yield


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is known. A float gets one decimal."""

    def print_row(row: Sequence[object]) -> None:
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)

    print(f"\n### {title}\n")
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)


def check_promises(parts: Mapping[str, Callable[[], Iterable[str]]]) -> None:
    """Print each part's results as they come, and exit with 1 if any has failed."""
    failed = False
    for name, part in parts.items():
        try:
            for result in part():
                click.echo(f"- {result}")
        except Failed as failure:
            click.echo(f"- FAILED in {name}. {failure}")
            failed = True
    raise SystemExit(failed)
