"""Everything between a frame and a decision. `watcher.py` is the place to start reading."""

from edge.watch.collector import Collector
from edge.watch.settings import CollectSettings, WatchSettings
from edge.watch.watcher import Seen, Watcher

__all__ = ["CollectSettings", "Collector", "Seen", "WatchSettings", "Watcher"]
