"""What a bundle holds."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.system.files import optional_path
from doorsight.edge.text import printable
from doorsight.edge.vision.models import Extractor

Signature = Literal["none", "unchecked", "trusted"]


class Inspection(msgspec.Struct, frozen=True):
    id: str
    format: int
    revision: int  # 0 for format 1
    parent: str | None
    created: datetime
    people: list[str]
    threshold: float
    approach_margin: float | None  # what an approach needs on top of the threshold; only in bundles of 0.1.0
    fpir: float
    features: Extractor
    kernel: str
    cropped: bool
    liveness: bool
    models: dict[str, str]  # the SHA-256 of each graph, by role
    sizes: dict[str, int]  # bytes of each part
    signature: Signature

    def __str__(self) -> str:
        features = self.features
        signatures = {
            "unchecked": "present, not checked; name a key with --trusted-key",
            "trusted": "by the trusted key",
        }
        margin = "" if self.approach_margin is None else f"; an approach needs {self.approach_margin:.3f} more"
        rows = [
            ("Bundle", f"{self.id}, format {self.format}, made {self.created:%Y-%m-%d %H:%M} UTC"),
            ("Revision", f"{self.revision}, after bundle {self.parent}" if self.parent else str(self.revision)),
            ("Threshold", f"{self.threshold:.3f}, for --fpir {self.fpir:g}{margin}"),
            ("Features", f"{features.name}, {features.dimensions} values from {features.width}x{features.height}"),
            ("Kernel", self.kernel),
            ("Input", "face crops" if self.cropped else "whole pictures"),
            ("Liveness", "checked" if self.liveness else "unchecked: a photo held up to the camera may be recognized"),
            ("Signature", signatures.get(self.signature, "none")),
            ("Size", f"{sum(self.sizes.values()) / 1e6:.1f} MB"),
            *(
                ("Model", f"{role}, {self.sizes[role] / 1e6:.1f} MB, SHA-256 {digest[:16]}")
                for role, digest in self.models.items()
            ),
            ("People", str(len(self.people))),
            *(("", name) for name in self.people),
        ]
        return "\n".join(printable(f"{label:<11}{value}") for label, value in rows)


def inspect(bundle: Path | str, *, trusted_key: Path | str | None = None) -> Inspection:
    """Check a bundle and describe it. With `trusted_key`, one that this key did not sign is refused."""
    loaded = load_bundle(bundle, trusted_key=optional_path(trusted_key))
    manifest = loaded.manifest
    classifier = loaded.classifier
    sizes: Counter[str] = Counter()
    for file, size in loaded.sizes.items():
        sizes[file.removesuffix(".onnx").partition("+")[0]] += size  # a model with all its variants
    signature: Signature = "unchecked" if loaded.signed else "none"
    if trusted_key is not None:
        signature = "trusted"
    return Inspection(
        id=loaded.id,
        format=manifest.v,
        revision=manifest.revision,
        parent=manifest.parent,
        created=manifest.created,
        people=manifest.people,
        threshold=classifier.threshold,
        approach_margin=manifest.gallery.approach_margin,
        fpir=classifier.fpir,
        features=manifest.extractor,
        kernel=manifest.gallery.kernel.name,
        cropped=loaded.models.cropped,
        liveness=bool(loaded.models.liveness),
        models={role: manifest.files[f"{role}.onnx"] for role in loaded.models.graphs if "+" not in role},
        sizes=dict(sizes),
        signature=signature,
    )
