import numpy as np

from benchmarks.papers import baselines, faces, kcsdl
from doorsight.edge.arrays import unit_rows
from doorsight.edge.recognition.kernels import Kernel


def test_the_protocol_runs_through_the_estimators_and_normalizing_does_orl_no_harm(monkeypatch, capsys):
    monkeypatch.setattr(kcsdl, "SPLITS", 2)
    kcsdl.kcsdl_table(faces.orl(), {kcsdl.LINEAR: kcsdl.AR[kcsdl.LINEAR]})
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if "±" in line]
    rates = {row[1].strip(): float(row[2].split()[0]) for row in rows}
    assert len(rates) == 7 and min(rates.values()) > 85
    assert rates["KCSDL-LDA, normalized"] > rates["KCSDL-LDA"]


def test_yale_has_its_published_subsets(data):
    yale = faces.yale(data)
    assert np.bincount(yale.subsets[yale.labels == 0]).tolist() == [1, 6, 12, 12, 14, 19]


def test_crc_takes_the_smallest_residual_of_a_ridge_code():
    train, queries = unit_rows(np.random.default_rng(0).normal(size=(2, 20, 30)))
    labels = np.arange(20) % 4
    code = np.linalg.solve(train @ train.T + 0.1 * np.eye(20), train @ queries.T).T
    residuals = [np.linalg.norm(queries - (code * (labels == k)) @ train, axis=1) for k in range(4)]
    assert baselines.crc(train, labels, queries, Kernel(), 0.1).tolist() == np.argmin(residuals, axis=0).tolist()
