"""``assess --by``, its report, and the reports from Python."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import seen_in_browser
from commands import facts, frame, run
from monthly_rows import COLUMNS, SENSOR, months, rows

import shiftmatch as sm

pytestmark = pytest.mark.usefixtures("few_trees")

SOURCE, (LOG, MONTH) = rows(600, 0), months()
BY = "assess m log.csv --by day --every month"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, few_trees):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("months"))
        SOURCE.to_csv("old.csv", index=False)
        LOG[COLUMNS][:200].to_csv("first.csv", index=False)
        LOG.assign(state=LOG["state"].where(MONTH < 6)).to_csv("log.csv", index=False)
        run("fit old.csv --target first.csv --label state --model m")
        return folder


@pytest.fixture(autouse=True)
def in_a_copy(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_the_fall_is_seen_before_its_labels_arrive():
    found = facts(BY)
    true = (frame("predict m log.csv").prediction == LOG["state"]).groupby(MONTH).mean()
    labelled, later = found["batches"][:6], found["batches"][6:]
    assert [each["estimate"] for each in labelled] == pytest.approx(true[:6].tolist())
    assert labelled[0]["without_labels"]["estimate"] == pytest.approx(true[0], abs=0.06)
    assert [(each["batch"], each["n_labels"]) for each in later] == [("2026-07", 0), ("2026-08", 0)]
    assert all(each["interval"][0] < true[7] < each["estimate"] + 0.1 < 0.85 for each in later)
    assert (found["reference"], found["drift"][0]["name"]) == ("2026-01", SENSOR)


def test_day_first_dates_in_any_order_give_the_same_batches():
    log = pd.read_csv("log.csv", parse_dates=["day"]).sample(frac=1, random_state=0)
    log.to_csv("saved.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    ours, theirs = (facts(BY.replace("log", name))["batches"] for name in ("saved", "log"))
    assert [(b["batch"], b["n_rows"], b["n_labels"]) for b in ours] == [
        (b["batch"], b["n_rows"], b["n_labels"]) for b in theirs
    ]


def test_the_report_in_a_browser():
    assert "Wrote r.html" in run(f"{BY} --report r.html").stdout
    seen = seen_in_browser(Path("r.html").resolve())
    assert seen["title"] == "The model on log.csv, by “day”"
    assert {SENSOR, "2026-08"} <= set(seen["cells"])
    assert (seen["foreign"], seen["overflow"]) == (0, 0)
    assert len(seen["dots"]) == 8 and min(seen["dots"][5:]) > max(seen["dots"][:5]) + 20


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_python_has_the_reports_and_a_notebook_keeps_its_styles():
    held, new = rows(300, 2), LOG[MONTH > 5]
    known = {"X_target_labeled": new[COLUMNS], "y_target": new["state"]}
    found = sm.assess(sm.load("m"), held[COLUMNS], held["state"], X_target=None, **known)
    compared = sm.compare_tables(held, new, label="state")
    for result, title in ((found, "The mistakes"), (compared, "There is a shift")):
        assert result.to_html().startswith("<!DOCTYPE") and title in result.to_html()
    theme = ":root { color-scheme: dark } .output tbody tr:nth-child(odd) { background: red }"
    cells = f"<style>{theme}</style><h1>Notebook</h1><div class=output>"
    cells += found._repr_html_() + compared._repr_html_()
    Path("notebook.html").write_text(f'<!DOCTYPE html><meta charset="utf-8">{cells}', "utf-8")
    seen = seen_in_browser(Path("notebook.html").resolve())
    assert seen["headings"] == ["32px", "27.2px", "27.2px"] and len(seen["charts"]) == 3
    assert seen["colours"] == ["rgb(20, 24, 30)", "rgba(0, 0, 0, 0)"]  # dark, and without stripes
    assert seen["cells"].count(SENSOR) == 2 and (seen["foreign"], seen["overflow"]) == (0, 0)


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ("--every month", 2, "--by"),
        ("--by hum", 1, "limit is 200"),
        ("--by dya", 1, "no column"),
        ("--by kind --every month", 1, "needs dates"),
        ("--group who", 1, "no column"),
        ("--report log.csv", 1, "also an input"),
    ],
)
def test_refusals(options, code, said):
    assert said in run(f"assess m log.csv {options}", code).stderr


def test_an_id_that_many_rows_share_keeps_them_together():
    """A patient's visits differ too much to be taken for repeats, but share the label."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x")
    table["height"], table["patient_id"] = np.repeat(rng.random(40), 15), np.arange(600) // 15
    table[450:].to_csv("first.csv", index=False)
    table[:450].assign(ill=np.repeat(np.arange(30) % 2, 15)).to_csv("old.csv", index=False)
    run("fit old.csv --target first.csv --label ill --model m")
    assert facts("assess m first.csv")["source"] < 0.8


def test_a_single_method_gets_a_backtest_from_several_files():
    for number, share in enumerate([0.1, 0.9, 0.15, 0.85]):
        part = rows(500, number)
        part = part[(part["state"] == "worn") == (np.random.default_rng(9).random(500) < share)]
        part.drop(columns=["state"] * (number == 3)).to_csv(f"{number}.csv", index=False)
    run("fit 0.csv 1.csv 2.csv --target 3.csv --label state --method coral --model m")
    found = facts("assess m 3.csv --metric accuracy")
    assert (found["verdict"], found["n_labels"], len(found["backtest"])) == ("harmed", 0, 3)


@pytest.mark.parametrize("verb", ["fit", "plan"])
def test_a_rare_class_leads_with_its_average_precision(verb):
    for name, seed in (("old.csv", 0), ("first.csv", 1)):
        part = rows(1200, seed)
        part = part[(part["state"] == "sound") | (part.index % 20 == 0)]
        part.drop(columns=["state"] * seed).to_csv(name, index=False)
    extra = "--report r.html" * (verb == "fit")
    said = run(f"{verb} old.csv --target first.csv --label state {extra}").stdout
    assert "average precision" in said.split("accuracy")[0]
