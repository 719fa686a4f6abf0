"""From a fit to its assessment, to the rows to label, and back to a fit."""

import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import facts, frame, run
from model_samples import FOLDER, LABELS, TARGET, table
from sklearn.linear_model import LogisticRegression

import shiftmatch as sm

pytestmark = pytest.mark.usefixtures("few_trees")

FILES = "old.csv --target new.csv --label kind"


def made(n, seed, offset=0.0):
    """In a shifted table, the classes part at another size."""
    rng = np.random.default_rng(seed)
    size, mass = rng.normal(size=(2, n)).round(4)
    rows = {"id": [f"r{seed}-{i}" for i in range(n)], "size": size, "mass": mass}
    rows["colour"] = rng.choice(["red", "=blue", "grün"], n)
    kind = np.where(size + rng.normal(0, 0.15, n) > offset, "big", "small")
    return pd.DataFrame(rows).mask(lambda t: t == mass[3]).assign(kind=kind)


OLD, NEW = made(300, 0), made(240, 1, offset=0.9)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, few_trees):
    folder = tmp_path_factory.mktemp("prepared")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        OLD.to_csv("old.csv", index=False)
        NEW.to_csv("truth.csv", index=False)
        NEW.drop(columns="kind").to_csv("new.csv", index=False)
        run(f"fit {FILES} --model m")
        return folder, facts(f"plan {FILES} --rows 40 --output ask.csv")


@pytest.fixture(autouse=True)
def planned(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return prepared[1]


def filled(name="ask.csv"):
    asked = pd.read_excel(name, engine="openpyxl") if name.endswith("xlsx") else pd.read_csv(name)
    return asked.assign(kind=NEW.set_index("id").kind[asked["id"]].to_numpy())


def accuracy(model="m"):
    return np.mean(frame(f"predict {model} new.csv").prediction == NEW.kind)


def test_assess_without_labels_cannot_see_a_change_of_meaning_and_says_so():
    found = facts("assess m new.csv")
    assert found["n_labels"] == 0 and found["source"] > 0.9 and found["estimate"] > 0.85
    assert "what the labels mean" in found["notes"][-1]


def test_assess_and_hold_out_agree_with_the_predictions():
    found = facts("assess m truth.csv")
    assert found["estimate"] == pytest.approx(accuracy()) and found["n_labels"] == 240
    commonest = OLD.kind.mode()[0]
    assert found["scores"]["accuracy"]["constant"] == pytest.approx(np.mean(NEW.kind == commonest))
    command = "fit old.csv --target truth.csv --label kind --hold-out"
    fitted = facts(command)
    assert fitted["held_out"]["accuracy"] == pytest.approx(fitted["assessment"]["estimate"])
    assert fitted["assessment"]["scores"] == found["scores"]
    assert "commonest class" in run(f"{command} --method svm").stdout


@pytest.mark.parametrize("scale", ["pooled", "per-domain"])
def test_the_sources_own_rows_are_not_scored(scale):
    run(f"fit {FILES} --model m --method svm --scale {scale}")
    pd.concat([OLD[:50], NEW]).to_csv("mixed.csv", index=False)
    found = facts("assess m mixed.csv")
    assert found["n_labels"] == 240 and any("has 50 of the" in n for n in found["notes"])
    assert facts("assess m old.csv")["n_labels"] == 0


def test_labels_in_other_spellings():
    NEW.rename(columns={"kind": "truth"}).replace({"big": "1", "small": "0"}).to_csv(
        "t.csv", index=False
    )
    assert "--relabel" in run("assess m t.csv --label truth", 1).stderr
    found = facts("assess m t.csv --label truth --relabel 1=BIG --relabel 0=small --metric f1")
    assert found["scores"]["accuracy"]["estimate"] == pytest.approx(accuracy())
    assert found["estimate"] == found["scores"]["f1"]["estimate"]


def test_models_that_keep_no_source():
    rows = OLD[["size", "mass"]].fillna(0)
    sm.save(sm.CORAL(LogisticRegression()).fit(rows, OLD.kind == "big", X_target=rows + 1), "bare")
    for name, part in {"s.csv": made(200, 2), "t.csv": NEW}.items():
        part.fillna(0).assign(kind=part.kind == "big").to_csv(name, index=False)
    assert "--source" in run("assess bare t.csv", 1).stderr
    assert "--label" in run("assess bare t.csv --source s.csv", 1).stderr
    found = facts("assess bare t.csv --source s.csv --label kind")
    assert found["source"] > 0.9 and found["n_labels"] == 240
    table(TARGET).assign(kind=LABELS).to_csv("first.csv", index=False)
    shutil.copy(FOLDER / "format-1/command.model", "first")
    assert facts("assess first first.csv")["source"] is None


def test_the_rows_to_label(planned):
    asked = pd.read_csv("ask.csv")
    assert list(asked) == ["shiftmatch_row", *NEW] and asked.kind.isna().all()
    assert asked["shiftmatch_row"].tolist() == planned["asked"]["rows"] and asked.id.nunique() == 40
    assert asked.id.tolist() == NEW.id[asked["shiftmatch_row"] - 2].tolist()
    assert "'=blue" in set(asked.colour)
    assert "may hold labels" in run(f"plan {FILES} --output ask.csv", 1).stderr
    assert "--output" in run(f"plan {FILES} --rows 5", 2).stderr
    assert "lack a label" in run(f"plan {FILES} --rows 500 -o more.csv", 1).stderr


@pytest.mark.parametrize("given", ["old.csv --target-labels ask.csv", "ask.csv old.csv"])
def test_fit_takes_the_file_back_as_a_spreadsheet_saves_it(given):
    answers = filled().sort_values("size").assign(remark="seen").replace({"'=blue": "=blue"})
    answers.iloc[0, answers.columns.get_loc("kind")] = None
    answers.to_csv("ask.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    found = facts(f"fit {given} --target new.csv --label kind --model better")
    assert (found["target"]["rows"], found["target"]["labels_used"]) == (240, 39)
    assert len(found["sources"]) == 1 and any("no label was filled" in n for n in found["notes"])
    assert accuracy("better") > accuracy() + 0.1
    assert facts("assess better truth.csv")["n_labels"] == 240 - 39


def test_a_fair_sample_is_scored():
    run(f"plan {FILES} --purpose assess --rows 80 --output check.xlsx")
    book = openpyxl.load_workbook("check.xlsx")
    for row, label in zip(list(book.active)[1:], filled("check.xlsx").kind, strict=True):
        row[-1].value = label
    book.save("check.xlsx")
    found = facts("assess m new.csv --target-labels check.xlsx")
    assert found["n_labels"] == 80 and found["interval"][0] < accuracy() < found["interval"][1]


def test_answers_that_do_not_fit_are_refused():
    command = f"fit {FILES} --target-labels ask.csv"
    assert "no row has a label" in run(command, 1).stderr
    assert "not from shiftmatch plan" in run(f"fit {FILES} --target-labels truth.csv", 1).stderr
    answers = filled()
    answers.to_csv("ask.csv", index=False)
    answers.assign(kind="big").to_csv("other.csv", index=False)
    assert "already has the label" in run(f"{command} --target-labels other.csv", 1).stderr
    NEW.drop(columns="kind")[::-1].to_csv("new.csv", index=False)
    assert "are not those of new.csv" in run(command, 1).stderr
    NEW.drop(columns="kind")[:50].to_csv("new.csv", index=False)
    assert "has no row" in run(command, 1).stderr


def test_the_forecast_sees_that_labels_would_help():
    rng = np.random.default_rng(0)
    for name, offset in {"old.csv": 0, "new.csv": 1}.items():
        y = np.arange(400) % 4
        rows = rng.normal(size=(400, 8)) + 5 * np.eye(8)[y + 4 * offset]
        pd.DataFrame(rows).add_prefix("x").assign(kind=None if offset else y).to_csv(
            name, index=False
        )
    now, *later = facts(f"plan {FILES}")["forecast"]["steps"]
    assert [step["more_labels"] for step in later] == [30, 50, 100]
    assert later[1]["expected"] > max(0.93, now["expected"] + 0.15)


def test_a_quantity():
    for name, part in {"old.csv": OLD, "truth.csv": NEW}.items():
        part.assign(kind=3 * part["size"] + 0.25).to_csv(name, index=False)
    run(f"fit {FILES} --model m")
    assert facts("assess m new.csv")["estimate"] is None
    found = facts("assess m truth.csv")
    assert found["metric"] == "rmse" and found["estimate"] < found["scores"]["rmse"]["constant"] / 5
    step = facts(f"plan {FILES} -o more.csv")["forecast"]["steps"][1]
    assert step["expected"] is None and step["low"] <= step["high"] < 3


def test_predict_gives_novelty_on_request():
    NEW.assign(mass=np.r_[40, NEW.mass[1:]]).to_csv("odd.csv", index=False)
    assert frame("predict m odd.csv --novelty").novelty.idxmax() == 0
    assert "novelty" not in frame("predict m odd.csv")
    run(f"fit {FILES} --model m --method svm")
    assert "no novelty" in run("predict m odd.csv --novelty", 1).stderr
