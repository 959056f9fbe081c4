"""Running a network in the way that is fastest on this machine.

The graph ROLE is a whole ONNX model in the reference variant. It also holds the weights of every other variant, each
as a protobuf message of its own. Protobuf defines that messages which follow one another merge, so a variant's weights
and its nodes make a model. A whole model for each variant would make a bundle of 68 MB in place of 21, and joining the
parts with `onnx` would put that package on the board.
"""

import hashlib
import logging
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec
import numpy as np
import onnxruntime

from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.errors import ModelError
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.host import cache_folder, processor, release_memory
from doorsight.edge.vision.runtime import TENSORRT, Network, accelerators, drop_engines

log = logging.getLogger(__name__)

REFERENCE = "prelu"
MIN_AGREEMENT = 0.995  # cosine to the reference on a test pattern; broken kernels fall far below, rounding does not
TIMING_SECONDS = 0.04  # seconds of CPU for each variant

Graphs = Mapping[str, bytes]


class Variant(msgspec.Struct, frozen=True):
    """ROLE+VARIANT, in MessagePack."""

    weights: list[tuple[int, int]]  # where each that it uses starts and ends in ROLE
    nodes: bytes  # an ONNX model without weights


def variant_role(role: str, variant: str) -> str:
    return f"{role}+{variant}"


def variants_of(graphs: Graphs, role: str) -> list[str]:
    prefix = variant_role(role, "")
    return [name.removeprefix(prefix) for name in graphs if name.startswith(prefix)]


def load_variant(graphs: Graphs, role: str, variant: str, threads: int = 1, *, brief: bool = False) -> Network:
    try:
        parts = msgspec.msgpack.decode(graphs[variant_role(role, variant)], type=Variant)
    except msgspec.DecodeError as error:
        raise ModelError(f"The {variant} variant of the {role} can't be read ({error}); train again.") from error
    whole = memoryview(graphs[role])
    model = b"".join([*(whole[start:end] for start, end in parts.weights), parts.nodes])
    return Network(model, threads, variant=variant, brief=brief)


def fastest(graphs: Graphs, role: str, threads: int = 1) -> Network:
    """On a GPU if one works, else in the variant that this processor ran fastest when it first met the network."""
    for provider in accelerators():
        network = _on_accelerator(graphs[role], threads, provider)
        # Kept engines survive neither an upgrade of JetPack nor a power cut while they are built.
        if not network and provider == TENSORRT and drop_engines(graphs[role]):
            log.info("Building TensorRT's engines anew.")
            network = _on_accelerator(graphs[role], threads, provider)
        if network:
            return network
    variants = variants_of(graphs, role)
    if not variants:
        return Network(graphs[role], threads)
    return load_variant(graphs, role, _remembered(graphs, role) or next(iter(choose(graphs, role))), threads)


def choose(graphs: Graphs, role: str) -> dict[str, float]:
    """Time the variants and remember the best. Returns the seconds a run of each that is right, the fastest first."""
    expected = None
    seconds = {}
    for variant in sorted(variants_of(graphs, role), key=lambda variant: variant != REFERENCE):
        try:
            answer, taken = _time(load_variant(graphs, role, variant, brief=True))
        except Exception as error:  # onnxruntime's errors share no narrower base
            if variant == REFERENCE:
                raise
            log.warning("The %s variant of the %s does not run here, and is passed over: %s", variant, role, error)
            continue
        release_memory()
        expected = answer if expected is None else expected
        if variant == REFERENCE or answer @ expected >= MIN_AGREEMENT:
            seconds[variant] = taken
    ranking = sorted(seconds, key=seconds.__getitem__)
    remember(graphs, role, ranking[0])
    return {variant: seconds[variant] for variant in ranking}


def remember(graphs: Graphs, role: str, variant: str) -> None:
    with suppress(OSError):  # then the next start times the variants again
        write_private(
            private_folder(private_folder(cache_folder()) / "variants") / _key(graphs, role), variant.encode()
        )


def _remembered(graphs: Graphs, role: str) -> str | None:
    with suppress(OSError, UnicodeError):
        variant = (cache_folder() / "variants" / _key(graphs, role)).read_text("ascii")
        if variant in variants_of(graphs, role):
            return variant
    return None


def _key(graphs: Graphs, role: str) -> str:
    """Changes with the processor, onnxruntime and the variants, whose nodes name their weights by hash."""
    parts = [processor().encode(), onnxruntime.__version__.encode()]
    parts += [graphs[variant_role(role, variant)] for variant in sorted(variants_of(graphs, role))]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _pattern(network: Network) -> Floats:
    """A picture with detail at several scales."""
    channel, row, column = np.indices(network.shape[1:], np.float32)
    waves: Floats = 128 + 60 * np.sin(row / 9 + channel / 3) + 60 * np.cos(column * row / 300)
    return waves[None]


def _answer(network: Network) -> Floats:
    return unit_rows(network(_pattern(network))[0].ravel().astype(np.float32))


def _time(network: Network) -> tuple[Floats, float]:
    """A network's answer to the pattern, and its seconds a run. CPU time is fair even on a busy machine."""
    release_memory()
    answer = _answer(network)
    pattern = _pattern(network)
    runs = 0
    start = time.thread_time()
    while (taken := time.thread_time() - start) < TIMING_SECONDS:
        network(pattern)
        runs += 1
    return answer, taken / runs


def _on_accelerator(graph: bytes, threads: int, provider: str) -> Network | None:
    try:
        network = Network(graph, threads, provider)
        if network.provider != provider:
            raise ModelError("it did not start")
        if not _answer(network) @ _answer(Network(graph, brief=True)) >= MIN_AGREEMENT:
            raise ModelError("its results differ from the processor's")
    except Exception as error:  # whatever is wrong with the GPU, the door works without it
        log.warning("%s is not used: %s", provider, error)
        return None
    return network
