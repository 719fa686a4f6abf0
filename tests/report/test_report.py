import re

import numpy as np
import pandas as pd
import pytest
from browser import seen_in_browser
from commands import run
from typer.testing import CliRunner

import shiftmatch as sm
from shiftmatch.cli import app

pytestmark = pytest.mark.usefixtures("few_trees")

COLUMN = "</title><script>document.title='run'</script>"
LABEL = '<img src=x onerror="document.title=1">'


def fit(folder, *options, n_target=80):
    """One column has moved, and in it the source's last ten rows are far from the target."""
    random = np.random.default_rng(0)
    X = random.normal(size=(160, 3))
    X[70:80, 1] += 8
    X[80:, 1] -= 0.8
    table = pd.DataFrame(X, columns=["x", COLUMN, "z"]).assign(id=[f"r{i}" for i in range(160)])
    table[:80].assign(y=np.where(X[:80, 0] > 0, LABEL, "b")).to_csv(folder / "s.csv", index=False)
    table[80 : 80 + n_target].to_csv(folder / "t.csv", index=False)
    files = {"--target": "t.csv", "--report": "r.html", "--model": "m"}
    arguments = [part for option, name in files.items() for part in (option, str(folder / name))]
    command = ["fit", str(folder / "s.csv"), "--label", "y", *arguments, *options]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return (folder / "r.html").read_text(encoding="utf-8")


def section(page, title):
    return page.partition(f"<h2>{title}")[2].partition("<h2>")[0]


def test_the_weights_are_the_models_own(tmp_path):
    page = fit(tmp_path, "--method", "kmm", "--set", "ridge=0.01")
    weights = sm.load(tmp_path / "m").estimator_.weights_
    assert f"<b>{weights.sum() ** 2 / (weights @ weights):.0f}</b>" in section(page, "Weights")
    assert not re.search(r">r\d+<", page), "a row's id is shown"
    before, after = map(float, re.findall(r">(\d\.\d{4})<", section(page, "The shift before")))
    assert after < before / 2


def test_weightless_rows_are_counted(tmp_path):
    second_source = str(tmp_path / "s.csv")
    page = fit(tmp_path, second_source, "--method", "multi-source", "--set", "domain_weights=0,1")
    assert "In all, 80 rows" in section(page, "Weights")


@pytest.mark.parametrize("method", ["svm", "lssa", "multi-source"])
def test_methods_without_weights_or_rounds(tmp_path, method):
    page = fit(tmp_path, "--method", method)
    assert section(page, "The embedding").count("<svg") == (2 if method == "lssa" else 1)
    assert "no rounds" in section(page, "Convergence")
    assert not re.search(r"\bnan\b|(src|href)=[\"']|url\(", page)


def test_the_verdict_opens_the_page_and_convergence_is_folded(tmp_path):
    page = fit(tmp_path)
    titles = re.findall(r"<h2>(.*?)</h2>", page)
    assert "adapting" in titles[0].lower() and titles[-1] == "Convergence"
    assert page.index("<details>") < page.index("<h2>Convergence") < page.index("</details>")
    assert "--purpose assess" in section(page, "What to do next")
    assert "The mistakes" not in titles and "Warnings" not in titles


def labelled_fit(folder, relabel):
    """The label follows x. In the target, x has moved a little and the useless z far."""
    for name, seed, move in (("s.csv", 0, 0), ("t.csv", 1, 1)):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 2)), columns=["x", "z"])
        y = np.where(table.x > 0, "up", "down")
        table = (table + move * np.array([0.8, 1.5])).assign(y=relabel(y) if move else y)
        table.to_csv(folder / name, index=False)
    outputs = f"--report {folder}/r.html --predictions {folder}/p.csv"
    run(f"fit {folder}/s.csv --target {folder}/t.csv --label y --hold-out {outputs}")
    counts = pd.crosstab(table.y, pd.read_csv(folder / "p.csv").prediction)
    return (folder / "r.html").read_text(encoding="utf-8"), counts.to_numpy().ravel().tolist()


def test_with_a_rare_class_a_columns_cost_is_in_the_leading_metric(tmp_path):
    """The target's x is capped where the rare class begins, which accuracy would hardly show."""
    X = np.random.default_rng(0).normal(size=(3000, 2))
    table = pd.DataFrame(X, columns=["x", "z"]).assign(y=np.where(X[:, 0] > 1.8, "ill", "well"))
    table[:1500].to_csv(tmp_path / "s.csv", index=False)
    table[1500:][["x", "z"]].clip(upper=pd.Series({"x": 0.5, "z": 9}), axis=1).to_csv(
        tmp_path / "t.csv", index=False
    )
    run(f"fit {tmp_path}/s.csv --target {tmp_path}/t.csv --label y --report {tmp_path}/r.html")
    text = section((tmp_path / "r.html").read_text(encoding="utf-8"), "The shifted columns")
    assert "points of average precision for ill" in text
    assert float(re.findall(r'"name">x</td>\s*<td[^>]*>(.*?)<', text)[0]) > 30


def test_prices_are_shown_without_an_exponent(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["x", "z"])
    table[:300].assign(y=5e6 + 1e6 * table.x).to_csv(tmp_path / "s.csv", index=False)
    (table[300:] + 1).to_csv(tmp_path / "t.csv", index=False)
    said = run(f"fit {tmp_path}/s.csv --target {tmp_path}/t.csv --label y --report {tmp_path}/r")
    assert re.search(r"from \d{7} to \d{7},", said.stderr)
    text = section((tmp_path / "r").read_text(encoding="utf-8"), "The shifted columns")
    assert re.search(r'"name">x</td>\s*<td[^>]*>\d{6,7}<', text)


def test_columns_are_ranked_by_cost_and_mistakes_are_counted(tmp_path):
    page, counts = labelled_fit(tmp_path, np.asarray)
    text = section(page, "The shifted columns")
    ranked = re.findall(r'"name">(\w)</td>\s*<td[^>]*>(.*?)</td>\s*<td[^>]*>(.*?)<', text)
    (first, cost, size), (_, other_cost, other_size) = ranked
    assert first == "x" and float(size) < float(other_size)
    assert float(cost) > 15 > 8 > float(other_cost) and text.count("<svg") == 2
    assert list(map(int, re.findall(r'%">(\d+)<', section(page, "The mistakes")))) == counts
    assert "<svg" in section(page, "Calibration") and "No better" not in page


def test_a_fit_that_is_worse_than_guessing_says_so_first(tmp_path):
    page, _ = labelled_fit(tmp_path, lambda y: np.where(y == "up", "down", "up"))
    assert re.search(r'verdict bad">\s*<h2>No better than always predicting the commonest', page)
    assert "Do not rely" in section(page, "What to do next")


def test_a_target_of_one_row(tmp_path):
    assert "too few" in fit(tmp_path, "--method", "svm", n_target=1)


@pytest.mark.filterwarnings("always::sklearn.exceptions.ConvergenceWarning")
def test_warnings_are_listed(tmp_path):
    page = fit(tmp_path, "--method", "svm", "--set", "max_iter=1")
    assert "<li>" in section(page, "Warnings")


@pytest.mark.parametrize(("method", "n_charts"), [("dmm", 5), ("kmm", 3)])
def test_in_a_browser(tmp_path, method, n_charts):
    fit(tmp_path, "--method", method)
    seen = seen_in_browser(tmp_path / "r.html")
    assert seen["title"].startswith("Predicting y")
    assert {COLUMN, LABEL} <= set(seen["cells"])
    assert (seen["foreign"], seen["overflow"]) == (0, 0)
    assert len(seen["charts"]) >= n_charts
    assert min(seen["charts"]) > 50
