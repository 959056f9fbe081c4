"""Running an ONNX graph."""

import hashlib
import shutil
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime

from doorsight.edge.arrays import Floats
from doorsight.edge.errors import ModelError
from doorsight.edge.system.host import cache_folder, cores

ONNXRUNTIME_VERSION: str = onnxruntime.__version__
CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"

onnxruntime.disable_telemetry_events()  # on Windows, ORT_DISABLE_TELEMETRY has no effect


def accelerators() -> list[str]:
    """The GPU providers that this onnxruntime was built with, the best first."""
    return [provider for provider in (TENSORRT, CUDA) if provider in onnxruntime.get_available_providers()]


class Network:
    """A graph with one input. It may be called from several threads at once."""

    def __init__(
        self, graph: bytes, threads: int = 1, provider: str = CPU, variant: str | None = None, *, brief: bool = False
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads, cores())  # a thread too many would spin in another's way
        options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors arrive as exceptions
        # Waking a thread takes as long as a layer does, so the workers spin while a run lasts, and sleep after it.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if not brief:  # the pool never shrinks, so a network that is only tried out keeps to its own
            _share_memory()
            options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False  # else each network, and each input size, keeps a block of its own
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=_providers(provider, graph), enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            cause = " ".join(str(error).split())
            raise ModelError(f"onnxruntime can't load a model ({cause}); update it, or train again.") from error
        # The session keeps the graph's bytes, 13 to 16 MB in all, only for changing providers. The supported way not to
        # is to load from a file, and writing one would keep a door with a full disk from starting.
        self._session._model_bytes = None
        (source,) = self._session.get_inputs()
        self._input = source.name
        self.shape: list[int] = source.shape
        self.provider: str = self._session.get_providers()[0]  # one that can't start gives way without an error
        self.variant = variant

    def __call__(self, tensor: Floats) -> list[Floats]:
        results: list[Floats] = self._session.run(None, {self._input: tensor})
        return results


@cache
def _share_memory() -> None:
    """Give all networks one pool of scratch memory."""
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    place = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    growth = onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1})  # by what is asked for, not by doubling
    onnxruntime.create_and_register_allocator(place, growth)


def drop_engines(graph: bytes) -> bool:
    """Delete what TensorRT has kept for a graph. Returns whether there was anything."""
    had_any = any(_engine_folder(graph).glob("*"))
    shutil.rmtree(_engine_folder(graph), ignore_errors=True)
    return had_any


def _engine_folder(graph: bytes) -> Path:
    """Building an engine takes minutes, and TensorRT's cache would mistake other weights for the same model."""
    return cache_folder() / "tensorrt" / hashlib.sha256(graph).hexdigest()[:16]


def _providers(first: str, graph: bytes) -> list[Any]:
    if first == TENSORRT:
        engines = _engine_folder(graph)
        engines.mkdir(mode=0o700, parents=True, exist_ok=True)
        return [(TENSORRT, {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}), CUDA, CPU]
    return [CPU] if first == CPU else [first, CPU]
