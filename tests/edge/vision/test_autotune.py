"""Choosing among a network's variants and providers. The networks here are small ones, written for the purpose."""

import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from doorsight.edge.errors import ModelError
from doorsight.edge.vision import autotune, runtime
from doorsight.edge.vision.autotune import choose, fastest, load_variant, remember
from doorsight.export.builder import ACTIVATIONS, Layer, Writer, written_variants

PICTURE = np.random.default_rng(1).uniform(-255, 255, (1, 3, 8, 8)).astype(np.float32)


def small_variant(activation, *, sign=1, steepest=0.9):
    rng, writer = np.random.default_rng(0), Writer(activation)
    layer = Layer(sign * rng.normal(size=(16, 3, 3, 3)), rng.normal(size=16), np.linspace(-0.5, steepest, 16))
    writer.node("Flatten", writer.layer("image", layer))
    return writer


def graphs_of(**writers):
    return written_variants("net", writers, 8, 16 * 8 * 8)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(autotune, "TIMING_SECONDS", 0.002)
    return tmp_path / "doorsight"


@pytest.fixture
def graphs():
    return graphs_of(**{activation: small_variant(activation) for activation in ACTIVATIONS})


@pytest.mark.parametrize("steepest", [0.9, 1.0, 2.5])
def test_the_spellings_of_prelu_are_exact_for_any_slope(steepest):
    graphs = graphs_of(**{variant: small_variant(variant, steepest=steepest) for variant in ACTIVATIONS})
    expected = runtime.Network(graphs["net"])(PICTURE)[0]
    assert (expected < 0).any()
    for variant in ACTIVATIONS:
        np.testing.assert_allclose(load_variant(graphs, "net", variant)(PICTURE)[0], expected, rtol=1e-3, atol=1e-2)


def test_every_network_is_a_whole_standard_model_that_jetpacks_onnxruntime_accepts(models):
    for role in ("detector", "embedder", *models.liveness.values()):
        model = onnx.load_from_string(models.graphs[role])
        onnx.checker.check_model(model)
        assert model.ir_version <= 11
        assert {(entry.domain, entry.version) for entry in model.opset_import} == {("", 17)}


def test_the_fastest_variant_is_chosen(graphs, monkeypatch):
    call = runtime.Network.__call__

    def burdened(network, tensor):
        start = time.thread_time()
        while network.variant != "max" and time.thread_time() - start < 0.02:
            pass
        return call(network, tensor)

    monkeypatch.setattr(runtime.Network, "__call__", burdened)
    assert fastest(graphs, "net").variant == "max"


def test_the_choice_is_made_once_for_each_processor_and_network(graphs, monkeypatch, cache):
    trials, call = set(), runtime.Network.__call__
    monkeypatch.setattr(runtime.Network, "__call__", lambda network, x: trials.add(network) or call(network, x))
    assert fastest(graphs, "net").variant == fastest(graphs, "net").variant
    assert len(trials) == 3
    fastest(graphs_of(**{variant: small_variant(variant, sign=-1) for variant in ACTIVATIONS}), "net")
    assert len(trials) == 6
    monkeypatch.setattr(autotune, "processor", lambda: "the card is now in another board")
    fastest(graphs, "net")
    assert len(trials) == 9
    assert all(path.stat().st_mode & 0o077 == 0 for path in [cache, *cache.rglob("*")])


@pytest.mark.parametrize("junk", [b"", b"\xff\xfe", b"../elsewhere"])
def test_a_damaged_choice_is_made_again(graphs, cache, junk):
    remember(graphs, "net", "max")
    (file,) = (cache / "variants").iterdir()
    file.write_bytes(junk)
    assert fastest(graphs, "net").variant == file.read_text()


def test_a_cache_that_cant_be_written_does_not_stop_the_door(graphs, cache):
    cache.write_text("a file is in the way")
    assert fastest(graphs, "net").variant in ACTIVATIONS


def test_a_variant_that_is_wrong_or_does_not_load_is_never_chosen():
    broken = small_variant("max")
    broken.node("NoSuchOperator", broken.nodes[-1].output[0])
    graphs = graphs_of(prelu=small_variant("prelu"), wrong=small_variant("split", sign=-1), broken=broken)
    assert list(choose(graphs, "net")) == ["prelu"]


def test_a_graph_that_cant_be_loaded_is_explained():
    with pytest.raises(ModelError, match="can't load a model"):
        fastest({"net": b"not a graph"}, "net")


def test_a_variant_that_cant_be_read_is_explained(graphs):
    with pytest.raises(ModelError, match="train again"):
        fastest(graphs | {"net+prelu": b"not a variant"}, "net")


def test_a_variant_is_loaded_without_the_weights_of_the_others(graphs, monkeypatch):
    monkeypatch.setattr(autotune, "Network", lambda model, *_, **__: onnx.load_from_string(model).graph)
    for variant in ACTIVATIONS:
        graph = load_variant(graphs, "net", variant)
        assert {tensor.name for tensor in graph.initializer} < {name for node in graph.node for name in node.input}


@pytest.fixture
def jetson(monkeypatch):
    """Stands in for a GPU build. `health[provider]` is "works", "absent", "fails" or "wrong"."""
    health, asked = {}, []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **settings):
            asked.append(providers)
            self.first = providers[0][0] if isinstance(providers[0], tuple) else providers[0]
            if health.get(self.first) == "fails":
                raise RuntimeError("out of memory")
            super().__init__(graph, options, providers=[runtime.CPU], **settings)

        def get_providers(self):
            return [runtime.CPU] if health.get(self.first) == "absent" else [self.first]

        def run(self, *arguments):
            return [x * (np.nan if health.get(self.first) == "wrong" else 1) for x in super().run(*arguments)]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*health, runtime.CPU])
    return health, asked


@pytest.mark.parametrize(
    ("tensorrt", "cuda", "expected"),
    [
        ("works", "works", runtime.TENSORRT),
        ("absent", "works", runtime.CUDA),
        ("wrong", "works", runtime.CUDA),
        ("fails", "absent", runtime.CPU),
    ],
)
def test_the_best_provider_that_works_runs_and_is_named(graphs, jetson, caplog, tensorrt, cuda, expected):
    jetson[0].update({runtime.TENSORRT: tensorrt, runtime.CUDA: cuda})
    assert fastest(graphs, "net").provider == expected
    assert ("TensorrtExecutionProvider is not used" in caplog.text) == (tensorrt != "works")


def test_tensorrt_keeps_the_engines_of_different_weights_apart(graphs, jetson):
    health, asked = jetson
    health[runtime.TENSORRT] = "works"
    for each in (graphs, graphs, graphs_of(prelu=small_variant("prelu", sign=-1))):
        fastest(each, "net")
    first, again, other = (providers[0][1]["trt_engine_cache_path"] for providers in asked if len(providers) > 1)
    assert first == again != other


def test_engines_that_no_longer_load_are_built_anew(graphs, jetson, monkeypatch):
    health, asked = jetson
    health[runtime.TENSORRT] = "works"
    fastest(graphs, "net")
    (stale := Path(asked[0][0][1]["trt_engine_cache_path"], "half-written.engine")).touch()

    class Session(onnxruntime.InferenceSession):
        def __init__(self, *arguments, **settings):
            health[runtime.TENSORRT] = "fails" if stale.exists() else "works"
            super().__init__(*arguments, **settings)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    assert fastest(graphs, "net").provider == runtime.TENSORRT
