"""Reading a PyTorch state dict in the old, non-zip format, without PyTorch and without running its code."""

import io
import math
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np

from doorsight.edge.arrays import Floats
from doorsight.edge.errors import ModelError


class _Unpickler(pickle.Unpickler):
    """Knows a state dict's four names, and answers each with a harmless stand-in."""

    def __init__(self, file: io.BytesIO, dtypes: dict[str, str]) -> None:
        super().__init__(file)
        self._dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        known = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda storage, offset, shape, *_: (storage, offset, shape),
            "torch.FloatStorage": "<f4",
            "torch.LongStorage": "<i8",
        }
        if f"{module}.{name}" not in known:
            raise ModelError(f"This checkpoint asks to run {module}.{name}; only plain weights are read.")
        return known[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Any:
        _, dtype, storage, *_ = pid
        self._dtypes[storage] = dtype
        return storage


def read_state_dict(data: bytes) -> dict[str, Floats]:
    """The (contiguous) tensors by name. The file is five pickles, then each storage's length and values."""
    file = io.BytesIO(data)
    dtypes: dict[str, str] = {}
    _magic, _protocol, _system, tensors, order = (_Unpickler(file, dtypes).load() for _ in range(5))
    storages = {}
    for storage in order:
        count = int.from_bytes(file.read(8), "little")
        dtype = np.dtype(dtypes[storage])
        storages[storage] = np.frombuffer(file.read(count * dtype.itemsize), dtype)
    return {
        name: storages[storage][offset : offset + math.prod(shape)].reshape(shape)
        for name, (storage, offset, shape) in tensors.items()
    }
