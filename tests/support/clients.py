"""Clients that owe nothing to doorsight's own subscriber."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import msgspec
import zmq
from prometheus_client.parser import text_string_to_metric_families

from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.protocol import Socket
from tests.support.programs import Json, Program


@contextmanager
def plain_socket(kind: int, port: int, keys: Path, *, listed: bool = True) -> Iterator[Socket]:
    client = load_keys(keys / "listen.client", "client")
    with zmq.Context() as context, context.socket(kind) as socket:
        own = (client.public.encode(), client.secret.encode()) if listed else zmq.curve_keypair()
        socket.curve_publickey, socket.curve_secretkey = own
        socket.curve_serverkey = client.peers["front"].encode()
        socket.linger = 0
        if kind == zmq.SUB:
            socket.subscribe("")
        socket.connect(f"tcp://127.0.0.1:{port}")
        yield socket


def drain(socket: Socket) -> list[Json]:
    messages = []
    while socket.poll(0):
        messages.append(msgspec.json.decode(socket.recv_multipart()[-1]))
    return messages


def latest_status(daemon: Program) -> Json:
    daemon.expect(type="status")
    return daemon.messages(type="status")[-1]


def scrape(port: int) -> dict[str, float]:
    """Prometheus samples by name, or by `name:label` where they have labels."""
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics", timeout=60) as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return {":".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}
