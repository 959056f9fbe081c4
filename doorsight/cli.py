"""The `doorsight` program: finds a command, and turns a user's mistake into one sentence."""

import importlib
import logging
import pkgutil
from typing import Any

import click

from doorsight import commands
from doorsight.edge.errors import DoorsightError, needing_trainer


class Commands(click.Group):
    """Imports only the command that is asked for, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command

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
    """Recognize faces at a door, from one photo per person."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("doorsight").setLevel(logging.INFO)
