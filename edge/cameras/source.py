"""What a door knows about where its frames come from."""

from doorsight.edge.cameras.idle import Demand


class Source:
    """The base of the cameras. By itself it stands for a program that hands in its own frames."""

    is_live = False  # Whether a frame's time is that of its arrival, by `time.monotonic()`.

    def __init__(self, rotation: int = 0, demand: Demand | None = None) -> None:
        self.rotation = rotation  # The frames have already been turned by so many degrees.
        self.demand = demand or Demand()
        self.state = "ok"
        self.problem: str | None = None
        self.losses = 0
        self.dropped = 0
