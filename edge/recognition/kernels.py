"""Kernels. Each is a function of the inner product of two lifted, unit-length features, and is 1 for equal ones."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.errors import DoorsightError


class Kernel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Literal["linear", "hellinger", "polynomial", "rbf"] = "linear"
    offset: Annotated[float, msgspec.Meta(gt=0)] = 4.0  # polynomial: (offset + x.y) ** degree, scaled
    degree: Annotated[int, msgspec.Meta(ge=1)] = 2
    gamma: Annotated[float, msgspec.Meta(gt=0)] = 0.5  # rbf: exp(-gamma |x - y|^2)

    @property
    def explicit(self) -> bool:
        """Whether `lift` is the whole feature map, so that a weighted sum of faces is itself a vector."""
        return self.name in ("linear", "hellinger")

    def lift(self, features: Floats) -> Floats:
        """Features as the kernel sees them: float32 rows of length 1."""
        if self.name == "hellinger":
            if (features < 0).any():
                raise DoorsightError("The Hellinger kernel needs features with no negative value: use another kernel.")
            features = np.sqrt(features)
        return unit_rows(features.astype(np.float32, copy=False))

    def __call__(self, products: Floats) -> Floats:
        """The kernel's values, from the inner products of lifted features."""
        values = products
        if self.name == "polynomial":
            values = ((self.offset + products) / (self.offset + 1)) ** self.degree
        elif self.name == "rbf":
            values = np.exp(2 * self.gamma * (products - 1))
        return values

    def odd(self, products: Floats) -> Floats:
        """The kernel's odd part.

        A variation v is a direction, not a face, so its atom is (phi(v) - phi(-v)) / 2. This gives that atom's
        inner product with a face or with another variation. For an explicit kernel the atom is v itself.
        """
        return products if self.explicit else (self(products) - self(-products)) / 2
