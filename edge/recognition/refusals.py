"""Faces of which the operator has said that they are not some person."""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Floats, Ints


class Refusals(NamedTuple):
    """A face that is nearer to a refused face than to the person does not get that person's name."""

    refused_faces: Floats  # (m, d) unit rows, as the dictionary holds faces
    refused_people: Ints  # (m,) whom each is not
    refused_margins: Floats  # (m,) how much nearer a face must be, so that the person's own faces keep their name

    def leads(self, faces: Floats, people: Ints, prototypes: Floats) -> Floats:
        """(n, k) by how much each face's cosine with each of its k `people` exceeds that with their refused faces."""
        own = (prototypes[people] @ faces[..., None])[..., 0]
        rivals = faces @ self.refused_faces.T - self.refused_margins
        nearest = np.where(people[..., None] == self.refused_people, rivals[:, None], -np.inf).max(axis=2)
        leads: Floats = own - nearest
        return leads
