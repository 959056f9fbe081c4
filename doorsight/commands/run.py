import gc
import sys
from typing import Any

import click

from doorsight.edge.events import DEFAULT_DOOR, DEFAULT_ENDPOINT, Message, to_json
from doorsight.edge.system.signals import stop_on_signal
from doorsight.edge.wording import describe
from doorsight.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
@click.option(
    "--camera",
    metavar="SOURCE",
    help="A USB camera's number or device, picamera, jetson, an RTSP or HTTP URL, a video file or a folder of frames.",
)
@click.option("--config", type=PATH, metavar="FILE.toml", help="The settings file. Flags win over it.")
@click.option("--bind", metavar="ENDPOINT", help=f"Where events are published.  [default: {DEFAULT_ENDPOINT}]")
@click.option("--door", metavar="NAME", help=f"This door's name in events.  [default: {DEFAULT_DOOR}]")
@click.option("--state", type=PATH, metavar="DIR", help="The folder for the journal and for sightings.")
@click.option("--threads", type=int, metavar="N", help="Cores for decoding and for the models.  [default: 1]")
@click.option("--keys", type=PATH, metavar="FILE.door", help="Encrypt, and serve only the clients in this key file.")
@click.option("--trusted-key", type=PATH, metavar="FILE.pub", help="Refuse unsigned, altered and older bundles.")
@click.option("--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics there.")
@click.option("--collect", is_flag=True, default=None, help="Keep a few face crops per approach, to train on.")
@click.option("--realtime", is_flag=True, help="Play a recording like a live camera.")
@click.option("--record", type=PATH, metavar="FILE.mp4", help="Write annotated video, for aiming the camera.")
@click.option("--json", "as_json", is_flag=True, help="Print every message on stdout too.")
def command(as_json: bool, **options: Any) -> None:
    """Watch a camera, and publish who comes to the door.

    It runs until it is stopped, or a recording ends. It works no lock itself: `relay` does that.
    """
    stop = stop_on_signal()

    gc.disable()  # imports make many objects and no garbage, so collecting would only delay the first frame
    from doorsight.edge.daemon import run

    gc.freeze()
    gc.enable()
    if as_json:
        run(**options, stop=stop, on_event=_print_json, on_status=_print_json)
    else:  # names are for a person at a terminal: a service's log would keep them beyond `forget`
        run(**options, stop=stop, on_event=_show if sys.stderr.isatty() else None)


def _print_json(message: Message) -> None:
    click.echo(to_json(message).encode())


def _show(message: Message) -> None:
    click.echo(describe(message), err=True)
