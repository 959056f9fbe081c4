"""Running an ONNX graph."""

import onnxruntime

from edge.arrays import Floats
from edge.errors import ModelError


class Network:
    """A graph with one input. It may be called from several threads at once."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"onnxruntime can't load this model: {error}") from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, tensor: Floats, outputs: list[str] | None = None) -> list[Floats]:
        results: list[Floats] = self._session.run(outputs, {self._input: tensor})
        return results
