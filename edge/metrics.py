"""Prometheus metrics of a running door. They hold counts and times, never a name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from doorsight.edge.errors import DoorsightError

if TYPE_CHECKING:
    from doorsight.edge.loop import FrameLoop

CAMERA_STATES = ("connecting", "ok", "dark", "frozen", "sideways", "upside_down", "lost", "ended")


class DoorMetrics(Collector):
    """Reads the door's own running totals when scraped, so that the frame loop pays nothing."""

    def __init__(self, door: "FrameLoop") -> None:
        self._door = door

    def collect(self) -> Iterator[Metric]:
        door = self._door
        yield CounterMetricFamily("doorsight_frames", "Frames that the door dealt with.", door.frames)
        yield CounterMetricFamily("doorsight_frames_dropped", "Frames that a newer one overtook.", door.camera.dropped)
        yield CounterMetricFamily("doorsight_camera_losses", "Times that the camera went away.", door.camera.losses)
        yield GaugeMetricFamily("doorsight_fps", "Frames per second, lately.", door.fps)

        events = CounterMetricFamily("doorsight_events", "Decisions published.", labels=["type"])
        for kind, count in door.events.items():
            events.add_metric([kind], count)
        yield events

        stages = SummaryMetricFamily("doorsight_stage_seconds", "Time spent in each stage.", labels=["stage"])
        for stage, seconds in door.pipeline.stage_seconds.copy().items():
            stages.add_metric([stage], door.pipeline.stage_calls.get(stage, 0), seconds)
        yield stages

        status = door.publisher.latest_status
        if status:
            yield GaugeMetricFamily("doorsight_problems", "Problems in the latest status.", len(status.problems))
            camera = GaugeMetricFamily("doorsight_camera_state", "1 for the camera's state.", labels=["state"])
            for state in CAMERA_STATES:
                camera.add_metric([state], state == status.camera)
            yield camera
            about = GaugeMetricFamily("doorsight_info", "What is running.", labels=["door", "bundle", "provider"])
            about.add_metric([status.door, status.bundle, status.provider], 1)
            yield about


@contextmanager
def serving_metrics(door: "FrameLoop", address: str) -> Iterator[None]:
    """Serve /metrics at `HOST:PORT`, or on loopback if only a port is given."""
    registry = CollectorRegistry()
    registry.register(DoorMetrics(door))
    ProcessCollector(registry=registry)
    try:
        parts = urlsplit(f"//:{address}" if address.isdigit() else f"//{address}")
        if not parts.port:
            raise ValueError("no port")
        server, _ = start_http_server(parts.port, parts.hostname or "127.0.0.1", registry)
    except ValueError as error:
        raise DoorsightError(f"{address!r} is no address for metrics: write it like 127.0.0.1:9464.") from error
    except OSError as error:
        raise DoorsightError(f"Can't serve metrics on {address} ({error.strerror}): choose another port.") from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
