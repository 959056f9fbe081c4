"""A real mosquitto on loopback, and a client that notes all that it passes on."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.bus import wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Heard(NamedTuple):
    topic: str
    payload: bytes


@contextmanager
def broker(folder, port, lines=("allow_anonymous true",)):
    settings = folder / "broker.conf"
    settings.write_text("\n".join([f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", *lines, ""]))

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([MOSQUITTO, "-c", settings], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(is_up)
            yield process
        finally:
            process.terminate()  # A broker with persistence saves its retained messages now.


@contextmanager
def watching(port):
    """Gives a list that grows by each message."""
    heard = []
    subscribed = []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: heard.append(Heard(message.topic, message.payload))
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        wait_for(lambda: subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def on(heard, topic):
    return [message.payload for message in heard if message.topic == topic]
