from pathlib import Path

import click

from doorsight.edge.events import DEFAULT_ENDPOINT, Status, to_json
from doorsight.edge.wording import describe


@click.command()
@click.argument("endpoints", metavar="[ENDPOINT]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print each message as a line of JSON.")
@click.option("--since", metavar="SEQ", type=click.IntRange(0, 2**53 - 1), help="First replay the events after SEQ.")
@click.option("--keys", type=click.Path(path_type=Path), help="This client's file from `doorsight keys`.")
def command(endpoints: tuple[str, ...], as_json: bool, since: int | None, keys: Path | None) -> None:
    """Print the events of one door or many.

    ENDPOINT is tcp://127.0.0.1:5556 unless given. With keys for several doors, write DOOR=ENDPOINT.
    """
    from doorsight.edge.bus.subscriber import Subscriber, serving

    shown: dict[str, object] = {}
    with Subscriber(endpoints or DEFAULT_ENDPOINT, keys=keys, since=since) as doors, serving(doors) as messages:
        for message in filter(None, messages):
            if isinstance(message, Status) and not as_json:
                if shown.get(message.door) == message.health:
                    continue
                shown[message.door] = message.health
            click.echo((to_json if as_json else describe)(message).encode())  # no locale may fail on a name
