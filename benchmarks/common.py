"""What every benchmark's command has: the places of the research data, and tables to print."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)
KEPT = click.Path(resolve_path=True, path_type=Path)

data_option = click.option("--data", type=EXISTING, default="../shared/data")
models_option = click.option("--models", "model_folder", type=EXISTING, default="../shared/models")
protocol_option = click.option("--protocol", type=EXISTING, default="../shared/tools/door_protocol.py")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is known. A float gets one decimal."""

    def print_row(row: Sequence[object]) -> None:
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)

    print(f"\n### {title}\n")
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)
