"""Runs one benchmark of each family at a small size, so that none rots. No time is looked at."""

import json
import os
import re
from pathlib import Path

import ablation
import adapted
import bound_coverage
import chosen_rows
import estimates
import held_out_domains
import joblib
import many_sources
import natural
import novelty
import numpy as np
import pytest
import shipping
import single
import studies
import verdicts

import shiftmatch
from shiftmatch.base import defaults

from . import cluster_model, compare, out_of_core, power, scaling, weight_solvers
from .cases import CASES, case, tracked

# The cases of one class differ only in their sizes and settings, so the first stands for all.
FAMILIES = {type(each): name for name, each in reversed(CASES.items())}
NAMES = list(CASES if os.environ.get("SHIFTMATCH_FULL_SIZE") else FAMILIES.values())


@pytest.fixture(autouse=True)
def lowered_sizes():
    with defaults.changed(boosting_rounds=20, learning_rate=0.4):
        yield


@pytest.mark.parametrize("name", NAMES)
def test_side_by_side_results_agree(name, tmp_path):
    path = tmp_path / "records.json"
    # KeOps would compile for minutes, and other tests have the other cores.
    options = ["--small", "--threads=1", "--without", "keops", "--json", str(path)]
    assert compare.main([name, *options]) == 0
    records = json.loads(path.read_text())["records"]
    assert records[0]["case"] == name
    assert all(r["ratio"] > 0 for r in records if r.get("verdict") not in (None, "absent"))


def test_a_wrong_result_fails_and_a_missing_peer_is_named(monkeypatch, capsys):
    def peers(self):
        wrong = case.Peer("wrong", lambda _: lambda: self.run() + 0.01)
        return [wrong, case.Peer("missing", None, needs="a_module_that_is_not_installed")]

    monkeypatch.setattr(type(CASES["weights/4000"]), "peers", peers)
    assert compare.main(["weights/4000", "--small"]) == 1
    wrong, missing = capsys.readouterr().out.splitlines()[-2:]
    assert "RESULTS DIFFER" in wrong
    assert "absent" in missing


@pytest.mark.parametrize("name", NAMES)
def test_asv_suite(name, monkeypatch):
    monkeypatch.setenv("SHIFTMATCH_BENCH_SMALL", "1")
    suite = tracked.Ours()
    suite.setup(name)
    results, run = [], suite.case.run
    suite.case.run = lambda: results.append(run())
    try:
        suite.time_run(name)
        suite.peakmem_run(name)
    finally:
        suite.teardown(name)
    assert suite.case.difference(*results) <= suite.case.tolerance


def test_scaling(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)  # for the new processes
    records, image = tmp_path / "scaling.json", tmp_path / "scaling.png"

    # New processes take seconds to start, so only one run has them here.
    def here(function, *arguments):
        return function(*arguments)

    others = [
        record
        for problem in ("hard", "text")
        for record in scaling.measure(problem, scaling.MODELS, [600], True, here)
    ]
    records.write_text(json.dumps(others))
    files = f"--json={records}", f"--image={image}"
    scaling.main(["--problems=hard", "--models=DMM()", "--rows=500", *files])
    measured = json.loads(records.read_text())
    assert len(measured) == 2 * len(scaling.MODELS)
    assert all(record["auc"] > 0.6 and record["peak_bytes"] > 1e7 for record in measured)
    assert image.read_bytes().startswith(b"\x89PNG")


def test_power(capsys):
    power.main(["--trials=3", "--rows=1024", "--tests", "fuse", "exact", "1024"])
    shares = [float(line.split("|")[3]) for line in capsys.readouterr().out.splitlines()[2:]]
    assert len(shares) == 6 and shares[0] == 1


@pytest.fixture
def made_set(tmp_path, monkeypatch):
    y, rng = np.arange(240) % 2, np.random.default_rng(0)
    X = np.c_[4 * y + rng.normal(size=240), rng.normal(size=240), rng.integers(3, size=240)]
    X[::17, 1] = np.nan
    (tmp_path / "natural").mkdir()
    domains = {"domain": np.arange(240) // 120, "domain_names": ["a", "b"], "tasks": [[0, 1]]}
    columns = {"columns": ["p", "q", "r"], "categorical": [False, False, True]}
    np.savez(tmp_path / "natural/made.npz", X=X, y=y, **columns, **domains)
    monkeypatch.setenv("SHIFTMATCH_DATA", str(tmp_path))
    with joblib.parallel_config(backend="sequential"):
        yield "made"


def test_adapted_estimators(made_set, capsys):
    adapted.main([made_set, "--case", "labels"])
    cells = capsys.readouterr().out.splitlines()[2].split("|")[2:-1]
    assert len(cells) == 4 and min(float(cell.split("/")[0]) for cell in cells) > 80


@pytest.fixture
def four_domains(made_set, tmp_path):
    path = tmp_path / "natural/made.npz"
    with np.load(path) as file:
        four = dict(file) | {"domain": np.arange(240) // 60, "domain_names": list("abcd")}
    np.savez(path, **four)
    return made_set


def test_many_sources(four_domains, capsys):
    many_sources.main([four_domains])
    cells = capsys.readouterr().out.splitlines()[2].split("|")[2:-1]
    assert len(cells) == 3 and min(float(cell.split("/")[0]) for cell in cells) > 80


def test_single_methods(made_set, capsys):
    single.main([made_set])
    gains = [float(line.split("|")[2]) for line in capsys.readouterr().out.splitlines()[2:]]
    assert len(gains) == len(single.METHODS) and max(map(abs, gains)) < 15


def test_natural_sets(made_set, capsys):
    natural.main([made_set, "--seeds", "2"])
    accuracies = capsys.readouterr().out.splitlines()[2].split("|")[2:-1]
    assert len(accuracies) == len(natural.MODELS)
    assert min(map(float, accuracies)) > 80


def first_row(capsys):
    header, _, row = (line.split("|")[2:-1] for line in capsys.readouterr().out.splitlines()[:3])
    return {name.strip(): float(cell.strip(" %")) for name, cell in zip(header, row, strict=True)}


def test_estimates(made_set, capsys):
    estimates.main([made_set, "--draws", "10"])
    row = first_row(capsys)
    assert row["truth"] > 80 and row["ours"] < 15 and 0 < row["width"] < 30


def test_held_out_domains(four_domains, capsys):
    held_out_domains.main([four_domains])
    row = first_row(capsys)
    assert row["error"] < 15 and 0 < row["width"] < 50


def test_verdicts(made_set, capsys):
    verdicts.main([made_set])
    assert sum(first_row(capsys).values()) >= 1


def test_shipping(made_set, capsys, monkeypatch):
    monkeypatch.setattr("shiftmatch.serving.explain._ROWS", 2000)
    shipping.main([made_set])
    row = first_row(capsys)
    assert min(row["on rows"], row["on centres"], row["adapt"], row["student"]) > 80
    assert 0.1 < row["points a row"] <= 0.2


def test_chosen_rows(made_set, capsys):
    chosen_rows.main([made_set, "--draws", "1"])
    row = first_row(capsys)
    assert min(row["random"], row["chosen"]) > 80 and 0 <= row["forecast gain"] < 15


def test_bound_coverage(made_set, capsys):
    bound_coverage.main([made_set])
    row = first_row(capsys)
    assert row["error"] < row["bound"]


def test_novelty(capsys):
    with joblib.parallel_config(backend="sequential"):
        novelty.main(["scanned digits", "--draws", "1"])
    assert first_row(capsys)["AUC of novelty"] > 0.8


def test_weight_solvers(capsys):
    weight_solvers.main(["--rows", "30", "--features", "4", "--ridges", "0.01"])
    assert float(capsys.readouterr().out.splitlines()[2].split("|")[3]) > 0


def test_cluster_model(capsys):
    cluster_model.main(["--small", "--rows", "40000"])
    assert capsys.readouterr().out.count("| 40,000 |") == 4


def test_ablation(made_set, capsys, monkeypatch):
    monkeypatch.setattr(studies, "TUNED_ON", (made_set,))
    monkeypatch.setitem(studies.STUDIES, "DMM", (studies.classes, (made_set,), False, ""))
    ablation.main(["the machines", "gamma"])
    changes = [line.split("|")[2].strip() for line in capsys.readouterr().out.splitlines()[3:]]
    assert changes == ["without the machines", "gamma halved", "gamma doubled"]


def test_the_ablation_names_a_default_that_no_study_reads(made_set, monkeypatch):
    monkeypatch.setattr(studies, "TUNED_ON", (made_set,))
    monkeypatch.setattr(ablation, "STUDIES", {"DMM": (studies.classes, (made_set,), False, "")})
    with pytest.raises(ValueError, match="No study reads judge_slope"):
        ablation.main(["judge_slope"])


def test_every_default_is_read_and_can_be_varied():
    source = "".join(path.read_text() for path in Path(shiftmatch.__file__).parent.rglob("*.py"))
    assert [
        name for name in studies.NAMES if not re.search(rf"(tuned|current)\.{name}\b", source)
    ] == []
    for name in studies.NAMES:
        assert any(value != getattr(studies.TUNED, name) for _, value in ablation.probes(name))
    known = {*studies.NAMES, *shiftmatch.DMM().get_params()}
    assert {key for part in ablation.PARTS.values() for key in part} <= known


def test_out_of_core(capsys, monkeypatch):
    monkeypatch.setattr(out_of_core, "in_new_process", lambda function, *given: function(*given))
    with defaults.changed(exact_rows=600, sampled_rows=1500):
        out_of_core.main(["--models=WeightedSVC", "--numpy=3000", "--dask=3000", "--workers=1"])
    in_memory, on_dask = (line.split("|") for line in capsys.readouterr().out.splitlines()[-2:])
    assert on_dask[-3].strip() == "0"
    assert float(on_dask[-2]) == pytest.approx(float(in_memory[-2]), abs=2)
