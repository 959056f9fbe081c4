"""Fixtures that many tests share, those of the benchmarks included."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.programs import free_port

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"  # tests download nothing
# Many container images set this, and then each program that a test starts would compile its modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

pytest_plugins = ["tests.support.sites"]

SHARED = Path(__file__).resolve().parents[1] / "shared"


def shared_folder(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


@pytest.fixture(scope="session")
def data():
    """The folder of real faces and video."""
    return shared_folder("data")


@pytest.fixture(scope="session")
def model_folder():
    return shared_folder("models")


@pytest.fixture(scope="session")
def models(model_folder):
    from doorsight.export.models import prepare_models

    return prepare_models("sface", cropped=False, liveness=True, folder=model_folder)


@pytest.fixture(scope="session")
def networks(models):
    from doorsight.edge.vision.models import Networks

    return Networks(models)


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep default state, cache and settings folders out of the real home."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        patch.delenv("DOORSIGHT_MODELS", raising=False)
        yield


@pytest.fixture
def endpoint():
    """A loopback endpoint whose port was free a moment ago."""
    return f"tcp://127.0.0.1:{free_port()}"
