"""The `doorsight` program: finds a command, and turns a user's mistake into one sentence."""

import importlib
import logging
from typing import Any

import click

from doorsight.edge.errors import DoorsightError, needing_trainer

# Each command is a module of doorsight.commands.
COMMANDS_BY_JOB = {
    "Try it": ("demo", "identify", "evaluate"),
    "Enroll people": ("train", "review", "pick", "rename", "roster", "card"),
    "Say who may enter": ("access", "suspend", "resume", "remove", "forget"),
    "Work the doors": ("sync", "open", "lockdown", "history"),
    "Look after the site": ("keys", "admin", "backup", "restore"),
    "Run at a door": ("run", "relay", "mqtt", "osdp"),
    "Check a door": ("doctor", "listen", "journal", "inspect", "bench"),
}
MAX_SUMMARY = 200  # characters, so that click does not cut a first sentence short


def load_command(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"doorsight.commands.{name}").command
    command.name = name
    return command


class Commands(click.Group):
    """Imports only the command that is asked for, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in COMMANDS_BY_JOB.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, names in COMMANDS_BY_JOB.items():
            rows = [(name.ljust(width), load_command(name).get_short_help_str(MAX_SUMMARY)) for name in names]
            with formatter.section(job):
                formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with needing_trainer():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` leaves
        except DoorsightError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="doorsight")
def main() -> None:
    """Recognize faces at a door, from one photo per person.

    To begin, put a photo of each person in people/ and run `doorsight train`. Each command has its own --help.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("doorsight").setLevel(logging.INFO)
