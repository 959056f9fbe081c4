"""The settings that a door takes from its bundle's policy, in place of those in the board's own file."""

from dataclasses import dataclass

from msgspec.structs import replace

from doorsight.edge.access import DoorPolicy
from doorsight.edge.watch.settings import WatchSettings


@dataclass(frozen=True)
class Aim:
    watch: WatchSettings
    rotation: int  # degrees clockwise
    collects: bool

    def under(self, policy: DoorPolicy) -> "Aim":
        region = policy.region or self.watch.region
        watch = replace(self.watch, region=region, min_face=policy.min_face or self.watch.min_face)
        rotation = self.rotation if policy.rotation is None else policy.rotation
        return Aim(watch, rotation, self.collects if policy.collect is None else policy.collect)
