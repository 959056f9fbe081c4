"""Getting the most out of an enrollment photo, and surveying a generic one."""

import zlib

import cv2
import numpy as np

from doorsight.edge.arrays import Flags, Floats, Image, unit_rows
from doorsight.edge.media.pixels import crop
from doorsight.edge.vision.crops import FaceCrop
from doorsight.edge.vision.detector import Detector
from doorsight.edge.vision.embedder import TEMPLATE, TEMPLATE_SIZE, Embedder, similarity
from doorsight.edge.vision.refine import Refiner
from doorsight.edge.vision.search import find_faces
from doorsight.trainer.data.degrade import CONDITIONS, DEGRADATIONS, MASK_COLORS, face_scale, with_mask

VERSION = 5  # descriptions cached under another version are stale
DARK = 110  # a face with no highlights above this is underexposed
BLURRED = 0.3  # A sharp face has a `_sharpness` of 0.5 or more, and from 0.4 up, sharpening only does harm.
SHARPENING = 3.0  # the strength of the unsharp mask
ZOOM = 1.05  # of two more views, as a mask or glasses make the detector misjudge a face's size
PLAIN, BETTER, UNSCALED, FIRST_MASKED = range(4)  # the rows of a description


def describe(face: FaceCrop) -> Floats:
    """(rows, d) features of an enrollment photo. One that was a crop already gets the first two only.

    The rows are its plain feature, a better one, the network's output whose length tells the photo's quality, and the
    face in painted masks.
    """
    embedder = face.networks.embedder
    image = face.image
    landmarks = face.exact_landmarks()
    if landmarks is None:
        return embedder.embed([image]).repeat(2, axis=0)
    mended, is_dark = _mended(image, landmarks)
    middle = landmarks.mean(axis=0)
    wider, closer = (embedder.crop(mended, middle + (landmarks - middle) * zoom) for zoom in (ZOOM, 1 / ZOOM))
    outputs = embedder.outputs([embedder.crop(image, landmarks), cv2.flip(wider, 1), closer])
    features = unit_rows(outputs)
    better = unit_rows(features.sum(axis=0))
    return np.vstack([features[0], better, outputs[int(is_dark)], _in_masks(embedder, mended, landmarks)])


def possible_conditions(descriptions: Floats) -> Flags:
    """(photos, conditions) A photo is dark only if both its pixels and its features say so.

    Any unusual face has features like a dark one's, and dark skin in good light can have such pixels.
    """
    possible = np.ones((len(descriptions), len(CONDITIONS)), bool)
    if descriptions.shape[1] > UNSCALED:  # which is of the plain view again, unless the photo was relit
        differences = unit_rows(descriptions[:, UNSCALED]) - descriptions[:, PLAIN]
        possible[:, CONDITIONS.index("dark")] = np.abs(differences).max(axis=1) > 1e-4
    return possible


def survey(face: FaceCrop) -> Floats:
    """(2 * len(CONDITIONS), d): a generic face in each condition, as a door sees it and as enrollment does.

    The rows are the network's outputs, unscaled. Both are zero where the flaw hid the face from the detector.
    """
    networks = face.networks
    image = face.image
    landmarks = face.exact_landmarks()
    embedder = networks.embedder
    rng = np.random.default_rng(zlib.crc32(image.tobytes()))
    if landmarks is None or networks.detector is None:
        marks = TEMPLATE * np.array(image.shape[1::-1]) / TEMPLATE_SIZE
        views = [image, *(degrade(image, marks, rng) for degrade in DEGRADATIONS.values())]
        return embedder.embed(views).repeat(2, axis=0)
    image, truth = _head(image, landmarks)
    rows = np.zeros((len(CONDITIONS), 2, embedder.dimensions), np.float32)
    pictures = [image, *(degrade(image, truth, rng) for degrade in DEGRADATIONS.values())]
    for row, seen in zip(rows, pictures, strict=True):
        found = truth if seen is image else _found_again(networks.detector, seen, truth)
        if found is not None:
            mended, is_dark = _mended(seen, found)
            views = [seen] if mended is seen else [seen, mended]
            row[:] = embedder.outputs([embedder.crop(view, found) for view in views])
            row[1] = unit_rows(row[0] + 2 * row[1]) * np.linalg.norm(row[int(is_dark)])  # as `describe` weighs them
    return rows.reshape(-1, embedder.dimensions)


def _in_masks(embedder: Embedder, image: Image, landmarks: Floats) -> Floats:
    """(2, d) in a surgical mask, and mirrored in a black one that sits higher. More masks gain next to nothing."""
    head, marks = _head(image, landmarks)
    rng = np.random.default_rng(0)
    blue, _, black = np.array(MASK_COLORS)
    first = embedder.crop(with_mask(head, marks, rng, blue, top=65), marks)
    second = embedder.crop(with_mask(head, marks, rng, black, top=61), marks)
    return embedder.embed([first, cv2.flip(second, 1)])


def _mended(image: Image, marks: Floats) -> tuple[Image, bool]:
    """The picture relit if the face is dark, sharpened if it is blurred, or as it is; and whether it was dark."""
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    scale = face_scale(marks)
    side = round(56 * scale) + 3
    face = cv2.getRectSubPix(gray.astype(np.float32), (side, side), marks.mean(axis=0).tolist())
    highlights = float(np.percentile(face, 98))
    if highlights <= DARK:
        # One gain for all of it: evening out the light would take a face's shading too, and cost likeness.
        gain = 120 / (float(face.mean()) + 1)
        noise = float(np.median(np.abs(cv2.Laplacian(face, -1)))) / 3 * gain  # in gray levels, once lit
        lit = image * np.float32(min(gain, 200 / (highlights + 1)))
        return cv2.convertScaleAbs(cv2.GaussianBlur(lit, (0, 0), min(max(noise / 11, 0.1), 1.4))), True
    if _sharpness(cv2.warpAffine(gray, similarity(marks, TEMPLATE), (TEMPLATE_SIZE,) * 2)) < BLURRED:
        softer = cv2.GaussianBlur(image, (0, 0), 2.5 * scale)
        return cv2.addWeighted(image, 1 + SHARPENING, softer, -SHARPENING, 0), False
    return image, False


def _sharpness(aligned: Image) -> float:
    """An aligned face's fine detail over its coarse detail."""
    gray = aligned.astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(gray, (0, 0), sigma) for sigma in (1.5, 4))
    return float((gray - fine)[30:100, 28:84].std() / ((fine - coarse)[30:100, 28:84].std() + 1e-3))


def _head(image: Image, marks: Floats) -> tuple[Image, Floats]:
    """The head as a portrait frames it, and the landmarks in that picture."""
    reach = np.array([64, 80]) * face_scale(marks)
    head, corner = crop(image, marks.mean(axis=0) - reach, marks.mean(axis=0) + reach)
    return head, marks - corner


def _found_again(detector: Detector, image: Image, truth: Floats) -> Floats | None:
    """The detector's landmarks for the face that is known to be at `truth`."""
    faces, turns = find_faces(detector, image)
    near = np.linalg.norm(faces.landmarks.mean(axis=1) - truth.mean(axis=0), axis=1) < 30 * face_scale(truth)
    return Refiner(detector, image).align(faces[near][:1]) if near.any() and not turns else None
