"""Files on which a confident wrong answer would be easy."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import shiftmatch as sm
from shiftmatch.cli import app

pytestmark = pytest.mark.usefixtures("few_trees")

rng = np.random.default_rng(0)
PATIENTS = pd.DataFrame(
    {"age": rng.integers(20, 80, 600), "glucose": rng.normal(100, 15, 600).round(1)}
)
PATIENTS["ward"] = rng.choice(["Süd", "Nord"], 600)
PATIENTS["y"] = np.where(PATIENTS.glucose + rng.normal(0, 3, 600) > 100, "ill", "well")
SOURCE, TARGET = PATIENTS[:350], PATIENTS[350:]
FIT = "fit s --target t --label y --hold-out --model m --predictions p"
QUICK = f"{FIT} --method linear-svm"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write()


def write(source=SOURCE, target=TARGET, **options):
    source.to_csv("s", index=False, **options)
    target.to_csv("t", index=False, **options)


def run(command):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize("name", "st")
def test_a_wild_cell_costs_no_accuracy_and_is_named(name):
    clean = json.loads(run(f"{FIT} --json").stdout)["held_out"]["accuracy"]
    table = pd.read_csv(name)
    table.loc[7, "glucose"] = -9999
    table.to_csv(name, index=False)
    result = run(f"{FIT} --json")
    assert json.loads(result.stdout)["held_out"]["accuracy"] > clean - 0.02 > 0.85
    assert f"{name}: in row 9, column 'glucose'" in result.stderr
    assert run("predict m t").stdout == Path("p").read_text()


def test_predict_repeats_the_notes_of_fit():
    write(target=TARGET.assign(glucose=TARGET.glucose / 18, age=TARGET.age[:100]))
    said = run(QUICK).stderr.splitlines()
    notes = [line for line in said if "little in common" in line or "risen" in line]
    assert len(notes) == 2
    assert set(notes) <= set(run("predict m t").stderr.splitlines())


@pytest.mark.parametrize(
    ("flags", "options", "before", "after"),
    [
        ("--delimiter :", {"sep": ":"}, "", ""),
        ("--encoding cp437", {"encoding": "cp437"}, "", ""),
        ("--skip-rows 1", {}, "1,2,3,4\n", ""),
        ("--skip-footer 1", {}, "", "50,100,Nord,ill\n"),
        ("--no-header --columns age,glucose,ward,y", {"header": False}, "", ""),
        ("--decimal comma", {"sep": "\t", "float_format": "%.3f"}, "", ""),
    ],
)
def test_a_model_remembers_how_its_files_were_read(flags, options, before, after):
    write(**options)
    for path in map(Path, "st"):
        path.write_bytes(before.encode() + path.read_bytes() + after.encode())
    run(f"{QUICK} {flags}")
    assert run("predict m t").stdout == Path("p").read_text()
    with pytest.warns(UserWarning, match="the model's own settings"):
        assert sm.load("m").predict("t").tolist() == pd.read_csv("p").prediction.tolist()


def test_a_plain_file_or_a_flag_overrules_the_memory():
    write(sep=":")
    for path in map(Path, "st"):
        path.write_text("Patients\n" + path.read_text("utf-8"), "utf-8")
    run(f"{QUICK} --delimiter : --skip-rows 1")
    write()
    assert run("predict m t").stdout == Path("p").read_text()
    write(sep="!")
    assert run("predict m t --delimiter ! --skip-rows 0").stdout == Path("p").read_text()


def test_the_order_of_the_columns_changes_nothing():
    run(FIT)
    expected = Path("p").read_text()
    write(SOURCE.iloc[:, ::-1], TARGET.iloc[:, [1, 3, 0, 2]])
    run(FIT)
    assert Path("p").read_text() == expected


def test_columns_named_by_numbers_are_matched_by_name():
    source = SOURCE.drop(columns="ward").set_axis([2023, 2024, "y"], axis=1)
    write(source, source[[2023, 2024]])
    run(QUICK)
    source[[2024, 2023]].to_csv("u", index=False)
    assert run("predict m u").stdout == Path("p").read_text()
    model = sm.WeightedLinearSVC().fit(source[[2023, 2024]], source.y)
    sm.save(model, "bare")
    predicted = pd.read_csv(io.StringIO(run("predict bare u").stdout)).prediction
    assert predicted.tolist() == model.predict(source[[2023, 2024]]).tolist()


def test_headers_of_numbers_alone_are_not_matched_by_position():
    table = SOURCE.drop(columns="ward").assign(y=1.5).set_axis([2022, 2023, 2024], axis=1)
    write(table, table.iloc[:, ::-1])
    assert "pass --header" in CliRunner().invoke(app, "compare s t").stderr
    assert not json.loads(run("compare s t --header --json").stdout)["shift"]


def test_a_wild_quantity_is_named():
    write(SOURCE.assign(y=[-9999, *SOURCE.age[1:]]), TARGET.drop(columns="y"))
    assert "s: in row 2, the label 'y' is far" in run(f"{FIT} --method alpha-regression").stderr


def test_a_warning_names_the_label():
    old = np.where(SOURCE.age > 60, "elderly", SOURCE.y)
    write(SOURCE.assign(y=old), TARGET.query("age < 50"))
    assert "predictions: ['elderly']." in run(FIT).stderr


def test_labels_that_differ_in_case():
    source = SOURCE.assign(y=np.where(SOURCE.age > 60, "ILL", SOURCE.y))
    write(source)
    assert "In column 'y', these spellings count as one: 'ILL', 'ill'" in run(QUICK).stderr
    run(f"{QUICK} --keep-spellings")
    assert sm.load("m").classes_.tolist() == ["ILL", "ill", "well"]


def test_a_count_is_not_quietly_taken_for_classes():
    write(SOURCE.assign(y=SOURCE.age // 2), TARGET.drop(columns="y"))
    assert "30 different numbers, from 10 to 39" in run(QUICK).stderr


def test_a_column_of_embeddings_in_parquet():
    for name, table in (("s", SOURCE), ("t", TARGET)):
        vectors = rng.normal(size=(len(table), 16)).astype(np.float32)
        vectors[:, 0] += 6 * (table.y == "ill")
        table.assign(glucose=list(vectors)).to_parquet(name)
    facts = json.loads(run(f"{FIT} --json --report r").stdout)
    assert (facts["columns"]["vector"], facts["features"]) == (["glucose"], 19)
    assert facts["held_out"]["accuracy"] > 0.95
    assert run("predict m t").stdout == Path("p").read_text()
