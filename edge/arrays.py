"""Array types shared by all packages. Samples are rows; images are BGR."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from doorsight.edge.errors import DoorsightError

Image: TypeAlias = NDArray[Any]  # (height, width, 3) uint8; OpenCV's own annotations promise no dtype
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def check_image(image: object) -> None:
    """Refuse what a program hands in as a picture, unless it is laid out as OpenCV's are."""
    if not isinstance(image, np.ndarray):
        given = "None" if image is None else f"a {type(image).__name__}"
    elif image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        given = f"{image.shape} {image.dtype}"
    else:
        return
    raise DoorsightError(f"An image is a NumPy array of (height, width, 3) uint8 in BGR order, not {given}.")


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length 1. A zero row stays zero."""
    lengths = np.sqrt((rows * rows).sum(axis=-1, keepdims=True))
    scaled: Floats = rows / np.maximum(lengths, 1e-12)
    return scaled


def transposed(stack: Floats) -> Floats:
    """Each matrix of a stack, transposed. A Jetson's GPU wheel needs numpy 1, which has no attribute for it."""
    return stack.swapaxes(-1, -2)


def rowwise_product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, one row at a time. For even a few rows at once, BLAS wakes threads that spin for 0.1 s."""
    products: Floats = (rows[:, None] @ matrix)[:, 0]
    return products


def middle(rows: Floats) -> Floats:
    """The median of each column. numpy's own is several times slower, and its first call imports `numpy.ma`."""
    ordered = np.sort(rows, axis=0)
    median: Floats = (ordered[(len(rows) - 1) // 2] + ordered[len(rows) // 2]) / 2
    return median


def largest(table: Floats, count: int) -> Ints:
    """The columns of each row's `count` largest values, in order. It overwrites those values.

    For a few columns of a wide table this is several times as fast as `argpartition`.
    """
    rows = np.arange(len(table))
    columns = np.empty((len(table), count), np.intp)
    for place in range(count):
        best = table.argmax(axis=1)
        columns[:, place] = best
        table[rows, best] = -np.inf
    return columns
