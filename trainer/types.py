"""What learning takes and what it gives, as plain arrays. People and sightings are referred to by index."""

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar, get_args

import msgspec

from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.kernels import Kernel

Key = TypeVar("Key", int, str)  # an index while learning, and a name or an id in the record
KernelName = Literal["linear", "hellinger", "polynomial", "rbf"]


def as_kernel(kernel: Kernel | KernelName) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if kernel not in get_args(KernelName):
        raise DoorsightError(f"There is no kernel {kernel!r}; use linear, hellinger, polynomial or rbf.")
    return Kernel(kernel)


@dataclass(frozen=True)
class Enrolled:
    """Photos of known people. Everyone has at least one."""

    names: list[str]
    labels: Ints  # (photos,) whose each photo is
    descriptions: Floats  # (photos, rows, d), from `enhance.describe`; row 0 is the plain feature


@dataclass(frozen=True)
class Sighted:
    """Unlabeled faces, and what the operator has said about them."""

    features: Floats  # (n, d), from the embedder
    tracks: Ints  # (n,) equal for the frames of one track; a loose photo has a number of its own
    confirmed: dict[int, int] = field(default_factory=dict)  # this sighting is that person
    rejected: dict[int, set[int]] = field(default_factory=dict)  # this sighting is none of those people
    ignored: set[int] = field(default_factory=set)  # sightings that teach nothing, and leave no trace in the bundle


@dataclass(frozen=True)
class LearningSettings:
    fpir: float = 0.001
    kernel: Kernel = field(default_factory=Kernel)
    cropped: bool = False  # the faces were not aligned by the detector
    closed_set: bool = False  # the operator vouches that every sighting shows someone enrolled


class Question(msgspec.Struct, Generic[Key], frozen=True):
    """Are these sightings, of one face, this person?"""

    person: Key
    sightings: list[Key]  # the most typical first
    chance: float  # that the answer is yes


class LookAlike(msgspec.Struct, Generic[Key], frozen=True):
    first: Key
    second: Key
    same_face: bool  # so alike that it is probably one face under two names


@dataclass(frozen=True)
class Diagnosis:
    flaws: list[str | None]  # per photo: "masked", "sunglasses", "dark", "tiny", "blurred", or None
    expected_misses: list[float] | list[None]  # per person, of everyday photos; None if the prior can't tell
    look_alikes: list[LookAlike[int]]  # the closest first
    warnings: list[str]  # a sentence for each way in which the bundle is poorer or less safe than one would think


@dataclass(frozen=True)
class Learned:
    classifier: Classifier
    calibration: str  # a sentence on what the threshold rests on, and whether it is extrapolated
    assigned: list[int | None]  # per sighting: the person who learned from it
    diagnosis: Diagnosis
    questions: list[Question[int]]  # the most useful first
    unknown: list[list[int]]  # sightings of one face each that went to no one, the most often seen first
