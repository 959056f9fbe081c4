import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.host import require_working_cores


def test_nvpmodel_is_named_only_where_offline_cores_crash_onnxruntime(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (runtime := tmp_path / "onnxruntime.py").write_text("import os; os.kill(os.getpid(), 9)")
    (tegra := tmp_path / "nv_tegra_release").touch()
    (tmp_path / "present").write_text("0-5\n")
    (tmp_path / "online").write_text("0-5\n")
    require_working_cores(tmp_path, tegra)

    (tmp_path / "online").write_text("0-3\n")
    with pytest.raises(DoorsightError, match=r"0-3 of 0-5.*nvpmodel"):
        require_working_cores(tmp_path, tegra)

    runtime.write_text("")
    require_working_cores(tmp_path, tegra)
