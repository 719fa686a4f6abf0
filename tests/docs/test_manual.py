import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from commands import run

import shiftmatch

pytestmark = pytest.mark.usefixtures("few_trees")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_code(page, languages="python"):
    """Run a page's blocks in order, the Python ones as one program, and return its variables."""
    matplotlib.use("Agg")
    variables, text = {}, (ROOT / page).read_text("utf-8")
    for language, block in re.findall(rf"```({languages})\n(.*?)```", text, re.S):
        if language == "python":
            exec(compile(block, page, "exec"), variables)
            continue
        for line in block.replace("\\\n", "").splitlines():
            result = run(line.removeprefix("shiftmatch "))
            variables.setdefault("printed", []).append(" ".join(result.output.split()))
    return variables


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    shown = run_code("README.md")
    assert len(shown["predicted"]) == len(shown["this_year"])
    assert shown["model"].score(shown["last_year"], shown["outcome"]) > 0.8


def test_the_page_on_your_own_model(monkeypatch):
    monkeypatch.chdir(ROOT)
    shown = run_code("docs/adapted.md")
    plain, wary = (
        np.mean(shown[name].predict(shown["new"]) == "left") for name in ("model", "wary")
    )
    assert 0 < plain < wary
    assert shown["months"].alpha_ > 0
    assert shown["stopped"].estimator_.n_estimators_ < 500


@pytest.mark.filterwarnings("ignore")
def test_the_page_on_shipping():
    Path("examples").symlink_to(ROOT / "examples")
    shown = run_code("docs/shipping.md")
    assert shown["answer"]["outcome"] in ("left", "stayed") and shown["reasons"].shape == (1, 6)
    assert np.mean(shown["labels"] == shown["student"].predict(shown["rows"])) > 0.99
    assert np.mean(shown["labels"] == shown["later"].predict(shown["new"])) > 0.9


def test_the_page_on_single_methods():
    shown = run_code("docs/single-methods.md")
    assert (shown["labels"] == shown["task"].y_target).mean() > 0.85
    assert np.isfinite(shown["search"].cv_results_["mean_test_score"]).all()
    assert shown["test"].pvalue < 0.01
    assert shown["moved"].mean() == pytest.approx(0.5, abs=0.03)


def test_the_dmm_tutorial(tmp_path, monkeypatch):
    monkeypatch.setattr("shiftmatch.plots.dmm._EMBEDDED_ROWS", 100)
    shown = run_code("docs/tutorial-dmm.md")
    assert shown["model"].overlap_ < 0.05 and not shown["model"].warnings_
    target = shown["X_target"], shown["task"].y_target
    for name in ("model", "helped", "pipeline"):
        assert shown[name].score(*target) > shown["plain"].score(*target) + 0.05
    assert shown["model"].history_[-1]["mmd2"] < shown["model"].history_[0]["mmd2"] / 2
    assert (tmp_path / "adaptation.png").exists()


@pytest.mark.filterwarnings("default::shiftmatch.AdaptationWarning", "ignore:.*Left out")
def test_the_tutorial_on_a_table(monkeypatch):
    monkeypatch.setattr("shiftmatch.assessment.forecast._REPEATS", {25: 1, 400: 1})
    runpy.run_path(ROOT / "examples/make_pumps.py")
    shown = run_code("docs/tutorial-table.md", "python|sh")
    compared, fitted, guessed, *_, checked, _ = shown["printed"]
    assert re.search(r"There is a shift.*\* heat .*\* vibration", compared)
    assert "class shares differ" in fitted and "Cannot tell" in guessed
    assert "95% interval, from 100 labels" in checked
    truth = shown["states"].to_numpy()
    before = np.mean(shiftmatch.load("first.model").predict("south.csv") == truth)
    after = np.mean(pd.read_csv("predicted.csv")["prediction"] == truth)
    assert (before, after) == pytest.approx((0.85, 0.93), abs=0.03)


def test_the_page_on_assessing():
    shown = run_code("docs/assessing.md")
    low, high = shown["found"].interval
    assert low < shown["model"].score(shown["new"], shown["task"].y_target) < high < low + 0.15
    assert shown["months"].to_frame()["labels"].tolist() == [100] * 3 + [0] * 3


def test_the_page_on_large_data():
    for name in ("last_year", "this_year"):
        Path(name).mkdir()
        table = pd.read_csv(ROOT / f"examples/{name}.csv", index_col="customer_id")
        table.to_parquet(f"{name}/part-0.parquet", index=False)
    run_code("docs/large-data.md")
    risk = pd.read_parquet("scored")["risk"]
    assert len(risk) == len(table) and risk.between(0, 1).all()


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_page_on_tables(monkeypatch):
    monkeypatch.chdir(ROOT)
    shown = run_code("docs/tables.md")
    assert shown["found"].shift
    assert set(shown["predicted"]) == {"left", "stayed"}


def test_the_blitzer_tutorial():
    shown = run_code("docs/tutorial-blitzer.md")
    assert shown["far"].distance > 0.3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    for name, anchor in links:
        other = page.parent / (name or page.name)
        assert other.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", other.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


@pytest.mark.parametrize("module", ["", "bounds", "datasets", "distributed", "plots", "selection"])
def test_the_reference_names_everything_public(module):
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    names = (getattr(shiftmatch, module) if module else shiftmatch).__all__
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []
