"""``fit --domain`` and ``--group``."""

import numpy as np
import pandas as pd
import pytest
from commands import facts, frame, run

import shiftmatch

pytestmark = pytest.mark.usefixtures("few_trees")
FIT = "fit old.csv --target new.csv --label state"


def visits(offsets, seed):
    n, rng = 80 * len(offsets), np.random.default_rng(seed)
    ill = np.arange(n) % 2
    return pd.DataFrame(
        {
            "site": np.repeat(list(offsets), 80),
            "patient": [f"p{seed}-{number % 2}-{number // 8}" for number in range(n)],
            "day": (np.datetime64("2026-04-30") - (np.arange(n) * 120 // n).astype("m8[D]")).astype(
                str
            ),
            "marker": rng.normal(4 * ill + np.repeat([*offsets.values()], 80)).round(2),
            "weight": rng.normal(70, 9, n).round(1),
            "state": np.array(["well", "ill"])[ill],
        }
    )


@pytest.fixture(autouse=True)
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits({"north": -5, "east": 0, "south": 5}, 0).to_csv("old.csv", index=False)
    table = visits({"Hill": 12, "Port": -12}, 1)
    table.drop(columns="state").to_csv("new.csv", index=False)
    table.to_csv("truth.csv", index=False)
    return table


def test_names_tell_sources_and_targets_apart(new):
    found = facts(f"{FIT} --domain site --group patient --model m --predictions p.csv")
    assert [entry["domain"] for entry in found["backtest"]] == ["north", "east", "south"]
    assert found["columns"]["domain"] == ["site"] and found["columns"]["group"] == ["patient"]
    predicted = pd.read_csv("p.csv")["prediction"]
    assert np.mean(predicted == new["state"]) > 0.9
    new.assign(site=new["site"].str.upper()).to_csv("loud.csv", index=False)
    assert frame("predict m loud.csv")["prediction"].equals(predicted)
    assert list(shiftmatch.load("m").predict(new)) == list(predicted)
    assert facts("assess m truth.csv")["estimate"] == pytest.approx(
        np.mean(predicted == new["state"]), abs=0.02
    )
    new.drop(columns="site").to_csv("bare.csv", index=False)
    assert "names no target of the fit in 160 rows" in run("predict m bare.csv").stderr


def test_dates_are_held_out_going_forward(new):
    result = run(f"{FIT} --domain day --every month --ignore site,patient --model m")
    assert "2026-04" in result.stdout and "2026-01" not in result.stdout
    model = shiftmatch.load("m")
    assert model.estimator_.backtest == "forward" and model.targets_ is None


def test_target_labels_and_a_report_go_with_both(new):
    new.assign(state=new["state"].where(new.index % 9 == 0)).to_csv("new.csv", index=False)
    found = facts(f"{FIT} --domain site --group patient --report r.html --predictions p.csv")
    assert found["target"]["labels_used"] == 18 and len(found["backtest"]) == 3
    assert np.mean(pd.read_csv("p.csv")["prediction"] == new["state"]) > 0.85


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--domain sit", 1, "The nearest is 'site'"),
        ("--group state", 1, "is the label"),
        ("--domain site --every month", 1, "--every needs dates"),
        ("--every month", 2, "--every needs --domain"),
        ("--group patient --method coral", 2, "only auto and dmm"),
    ],
)
def test_mistakes_are_named(options, code, message):
    assert message in " ".join(run(f"{FIT} {options}", code).stderr.split())
