from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("endpoints", metavar="[ENDPOINT]...", nargs=-1)
@click.option("--config", type=FILE, help="Settings, under [mqtt]. Options override them.")
@click.option("--keys", type=FILE, help="This client's file from `doorsight keys`.")
@click.option("--host", help="The broker.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8883 with TLS, 1883 without]")
@click.option("--tls/--no-tls", default=None, help="[default: TLS, unless the broker is on this machine]")
@click.option("--ca-file", type=FILE, help="The CA of the broker's certificate, if the system does not know it.")
@click.option("--username", help="For the broker.")
@click.option("--password-file", type=FILE, help="A file that holds the password.")
@click.option("--recordings", is_flag=True, default=None, help="Also pass on events from a video file or from aiming.")
def command(config: Path | None, **options: Any) -> None:
    """Pass events on to MQTT and Home Assistant.

    ENDPOINT is tcp://127.0.0.1:5556 unless given. With keys for several doors, write DOOR=ENDPOINT.
    """
    from doorsight.edge.mqtt.bridge import run_bridge
    from doorsight.edge.settings import load_settings, overridden

    run_bridge(overridden(load_settings(config).mqtt, **options))
