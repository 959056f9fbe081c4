"""Rewrite the parts of the reference that come from the code: python docs/generate.py

Such a part lies between `<!-- generated: NAME -->` and `<!-- end -->`. Commands are described by their --help, and
settings and the fields of events by the docstring under each field.
"""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import msgspec
import msgspec.inspect as types

import doorsight
from doorsight.cli import COMMANDS_BY_JOB, MAX_SUMMARY, load_command
from doorsight.edge.settings import Settings

REFERENCE = Path(__file__).parent / "reference"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def commands() -> Iterator[str]:
    for job, names in COMMANDS_BY_JOB.items():
        yield f"\n## {job}\n"
        for name in names:
            command = load_command(name)
            arguments = command.collect_usage_pieces(click.Context(command))[1:]
            yield f"- `{' '.join([name, *arguments])}`: {command.get_short_help_str(MAX_SUMMARY)}"


def settings(section: Any = None, title: str = "At the top", path: str = "") -> Iterator[str]:
    section = section or types.type_info(Settings)
    described = field_docs(section.cls)
    inner: list[str] = []
    yield f"\n## {title}\n"
    for field in section.fields:
        name = f"{path}{field.name}"
        if isinstance(field.type, types.StructType):
            inner += settings(field.type, f"`[{name}]`", f"{name}.")
        elif isinstance(item := getattr(field.type, "item_type", None), types.StructType):
            inner += settings(item, f"`[[{name}]]`", f"{name}.")
        else:
            default = "" if field.default in (None, ()) else f" = {json.dumps(field.default)}"
            yield f"- `{field.name}{default}`{allowed(field.type)}: {described[field.name]}"
    yield from inner


def allowed(kind: Any) -> str:
    if isinstance(kind, types.UnionType):
        return "".join(map(allowed, kind.types))
    if isinstance(kind, types.LiteralType):
        return f" ({', '.join(map(json.dumps, kind.values))})"
    if isinstance(kind, types.IntType | types.FloatType) and kind.le:
        return f" ({f'{kind.ge:,.10g}' if kind.ge else 'up'} to {kind.le:,.10g})"
    return ""


def field_docs(kind: type) -> dict[str, str]:
    """The string under each field of a class, which Python itself does not keep."""
    docs = {}
    for owner in kind.__mro__:
        if owner.__module__.startswith("doorsight"):
            definition = next(
                node for node in ast.walk(ast.parse(inspect.getsource(owner))) if isinstance(node, ast.ClassDef)
            )
            for field, after in pairwise(definition.body):
                if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                    docs[ast.unparse(field.target)] = ast.literal_eval(after.value)
    return docs


def fields(kind: type[msgspec.Struct]) -> Iterator[str]:
    return (f"- `{name}`: {text}" for name, text in field_docs(kind).items())


def python() -> Iterator[str]:
    functions = [name for name in sorted(doorsight.__all__) if inspect.isfunction(getattr(doorsight, name))]
    yield textwrap.fill(", ".join(f"`{name}`" for name in functions) + ".", width=120)


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "commands": commands,
    "settings": settings,
    "event": lambda: fields(doorsight.Event),
    "status": lambda: fields(doorsight.Status),
    "python": python,
}


def current(page: str) -> str:
    """The page, with each generated part as the code has it now."""
    return GENERATED.sub(lambda part: part[1] + "\n".join(PARTS[part[2]]()) + "\n" + part[3], page)


if __name__ == "__main__":
    for page in REFERENCE.glob("*.md"):
        page.write_text(current(page.read_text(encoding="utf-8")), encoding="utf-8")
