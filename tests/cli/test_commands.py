import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import facts, frame, run
from sklearn.datasets import dump_svmlight_file
from typer.main import get_command

import shiftmatch as sm
from shiftmatch.adapted.classifier import matching_part
from shiftmatch.cli import app
from shiftmatch.cli.methods import Method, build_estimator
from shiftmatch.tables.io import grid

pytestmark = pytest.mark.usefixtures("few_trees")

EXAMPLES = Path(__file__).parents[2] / "examples"
OLD, NEW = (pd.read_csv(EXAMPLES / f"{year}_year.csv") for year in ("last", "this"))
FIT = "fit old.csv --target new.csv --label outcome"
QUICK = f"{FIT} --method linear-svm"
SVM = "fit --method svm"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)


def test_from_two_files_to_predictions():
    result = run(f"{FIT} --model m --predictions p.csv --id Customer_ID")
    assert "filled missing numbers" in result.stderr
    assert run("predict m new.csv --id customer_id").stdout == Path("p.csv").read_text()
    predicted = pd.read_csv("p.csv", index_col="customer_id")
    assert list(predicted) == ["prediction", "probability_left", "probability_stayed"]
    assert list(predicted.index) == list(NEW.customer_id)
    np.testing.assert_allclose(predicted.probability_left + predicted.probability_stayed, 1)
    assert (frame("predict m old.csv").prediction == OLD.outcome).mean() > 0.8
    with pytest.warns(UserWarning, match="filled missing numbers"):
        assert list(sm.load("m").predict(NEW.iloc[:, ::-1])) == list(predicted.prediction)


@pytest.mark.parametrize("method", sorted(set(Method) - {Method.ALPHA_REGRESSION}))
def test_every_method_with_two_sources_and_some_target_labels(method):
    OLD[:70].to_csv("a.csv", index=False)
    OLD[70:140].to_parquet("b.parquet")
    OLD[140:].assign(outcome=OLD.outcome[140:160]).to_excel("t.xlsx", index=False)
    found = facts(
        f"fit a.csv b.parquet --target t.xlsx --label outcome --method {method} --model m"
    )
    if method in (Method.AUTO, Method.DMM, Method.ALPHA, Method.MULTI_SOURCE):
        assert found["target"]["labels_used"] == 20
        assert len(matching_part(sm.load("m").estimator_).weights_) == 160
    else:
        assert (found["target"]["labels_used"], found["held_out"]["rows"]) == (0, 20)
    assert (frame("predict m t.xlsx").prediction[20:] == OLD.outcome[160:].values).mean() > 0.65


def test_regression():
    OLD.assign(outcome=2 * OLD.months).to_csv("old.csv", index=False)
    run(f"{FIT} --method alpha-regression --model m")
    np.testing.assert_allclose(frame("predict m new.csv").prediction, 2 * NEW.months, atol=1)


def test_held_out_labels_change_nothing():
    OLD[100:].to_csv("new.csv", index=False)
    found = facts(f"{FIT} --method alpha --hold-out --predictions p.csv")
    right = pd.read_csv("p.csv").prediction == OLD.outcome[100:].values
    assert found["held_out"] == {"rows": 100, "accuracy": right.mean()}
    OLD[100:].drop(columns="outcome").to_csv("new.csv", index=False)
    assert "none to use" in run(f"{FIT} --method alpha --predictions q.csv").stderr
    assert Path("p.csv").read_text() == Path("q.csv").read_text()


def test_labels_can_be_merged_and_renamed():
    run(f"{QUICK} --predictions plain.csv")
    split = np.where(OLD.outcome == "left", np.where(OLD.index < 50, "2", "gone"), OLD.outcome)
    OLD.assign(outcome=split).to_csv("old.csv", index=False)
    run(f"{QUICK} --relabel 'GONE, 2.0=left' --predictions merged.csv")
    assert Path("merged.csv").read_text() == Path("plain.csv").read_text()


def test_the_default_scaling_is_safe_when_class_shares_differ():
    random = np.random.default_rng(0)
    for name, share in (("old.csv", 0.5), ("new.csv", 0.95)):
        outcome = random.random(400) < share
        table = pd.DataFrame({"x": random.normal(4 * outcome), "outcome": outcome})
        table.to_csv(name, index=False)
    assert facts(QUICK)["held_out"]["accuracy"] > 0.95
    assert facts(f"{QUICK} --scale per-domain")["held_out"]["accuracy"] < 0.7


def test_a_column_that_marks_the_file_is_a_shift_but_no_feature():
    OLD.assign(year=2023).to_csv("old.csv", index=False)
    OLD.assign(year=2024).to_csv("new.csv", index=False)
    assert facts(QUICK)["columns"]["marker"] == ["year"]
    compared = facts("compare old.csv new.csv")
    assert (compared["shift"], compared["columns"][0]["name"]) == (True, "year")


def test_notes_come_before_the_error_that_they_explain():
    OLD.to_csv("old.csv", index=False, header=False)
    NEW.to_csv("new.csv", index=False, header=False)
    assert re.fullmatch(r"(Note: .*read as data.*\n){2}Error: .*\n", run(QUICK, 1).stderr)


def test_messy_files_give_the_same_predictions():
    run(f"{QUICK} --predictions clean.csv")
    for name, table in (("old.csv", OLD), ("new.csv", NEW.iloc[:, ::-1])):
        text = table.rename(columns=str.title).to_csv(sep=";", decimal=",", na_rep="?", index=False)
        text = text.replace("basic", " BASIC ", 9).replace("left", "Left", 3)
        Path(name).write_text(f"Customers\n\n{text}\n\n", encoding="utf-16")
    run(f"{QUICK} --predictions messy.csv")
    assert Path("messy.csv").read_text() == Path("clean.csv").read_text()


def test_predict_streams_and_notes_what_it_fills_in(monkeypatch):
    run(f"{QUICK} --model m")
    NEW.assign(plan=NEW.plan.replace("plus", "gold")).to_csv("new.csv", index=False, header=False)
    whole = run("predict m new.csv")
    assert f"in {sum(NEW.plan == 'plus')} rows" in whole.stderr
    monkeypatch.setattr(grid, "CHUNK_CELLS", 60)
    chunked = run("predict m - -o -", input=Path("new.csv").read_bytes())
    assert chunked.stdout == whole.stdout
    assert chunked.stderr.count("\n") == whole.stderr.count("\n")
    # Rows come out before a late fault is met, but a named output is all or nothing.
    Path("new.csv").write_text(Path("new.csv").read_text() + "C9,gold,north,many,1,1\n")
    assert run("predict m new.csv", 1).stdout == whole.stdout
    run("predict m new.csv -o p.csv", 1)
    assert not Path("p.csv").exists()


def test_ids_and_labels_are_copied_as_text():
    OLD.replace({"left": "=1+1", "stayed": "007"}).to_csv("old.csv", index=False)
    NEW[:3].assign(customer_id=["0012", "NA", "@x"]).to_csv("few.csv", index=False)
    run(f"{QUICK} --model m")
    _, *rows = csv.reader(io.StringIO(run("predict m few.csv --id customer_id").stdout))
    assert [row[0] for row in rows] == ["0012", "NA", "'@x"]
    assert {row[1] for row in rows} == {"'=1+1", "007"}


@pytest.mark.parametrize("suffix", ["npz", "svm"])
def test_matrices(suffix):
    task = sm.datasets.make_shifted(150, 60, 5, shift=0, random_state=0)
    for name, X, y in (("s", task.X_source, task.y_source), ("t", task.X_target, task.y_target)):
        np.savez(name, X=X, label=y)
        dump_svmlight_file(X, y, f"{name}.svm", zero_based=False)
    command = f"fit s.{suffix} --target t.{suffix} --label label --method svm --scale none"
    run(f"{command} --model m")
    model = sm.WeightedSVC(gamma=sm.load("m").estimator_.gamma_).fit(task.X_source, task.y_source)
    scores = frame(f"predict m t.{suffix}").score_1
    np.testing.assert_allclose(scores, model.decision_function(task.X_target), atol=0.01)
    assert len(facts(f"compare s.{suffix} t.{suffix} --label label")["columns"]) == 5


def test_predict_with_a_model_saved_from_python():
    columns = ["support_calls", "months"]
    model = sm.WeightedLinearSVC().fit(OLD[columns], OLD.outcome)
    sm.save(model, "m")
    result = run("predict m new.csv")
    assert list(pd.read_csv(io.StringIO(result.stdout)).prediction) == list(
        model.predict(NEW[columns])
    )
    assert result.stderr == ""
    sm.save(sm.WeightedLinearSVC().fit(OLD[columns].values, OLD.outcome), "unnamed")
    NEW[columns].to_csv("two.csv", index=False)
    assert run("predict unnamed two.csv").stdout == result.stdout
    assert "fitted on 2 without names" in run("predict unnamed new.csv", 1).stderr
    Path("gap.csv").write_text("1,2\n3,?\n")
    assert "row 2, column 'months' has no value" in run("predict m gap.csv", 1).stderr


def test_settings():
    settings = ["estimator=svm", "estimator__C=.5", "domain_weights=1,3", "distance=mmd"]
    estimator = build_estimator(Method.MULTI_SOURCE, settings, 7)
    assert (estimator.estimator.C, estimator.domain_weights) == (0.5, [1, 3])
    assert (estimator.distance, estimator.random_state) == ("mmd", 7)


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (f"{SVM} old.csv --target new.csv", 1, "Say with --label"),
        (f"{SVM} old.csv --target new.csv --label outcom", 1, "The nearest is 'outcome'"),
        (
            f"{SVM} old.csv --target new.csv --label monthly_fee --ignore outcome",
            1,
            "alpha-regression",
        ),
        (f"{SVM} old.csv --target gone.csv --label outcome", 1, "gone.csv does not exist"),
        (f"{SVM} old.csv new.csv --target new.csv --label outcome", 1, "new.csv is a source, but"),
        ("fit --method alpha old.csv --target same.csv --label outcome", 1, "placeholder"),
        (f"{QUICK} --predictions ./new.csv", 1, "also an input"),
        (f"{QUICK} --ignore plan,regoin", 1, "no column 'regoin' (--ignore)"),
        (f"{QUICK} --id nobody", 1, "no column 'nobody' (--id)"),
        (f"{FIT} --method dmm --set C=-1", 1, "C must be"),
        (f"{FIT} --method dmm --set speed=9", 2, "n_rounds"),
        (f"{QUICK} --predictions p.xls", 1, "choose .csv"),
        (f"{QUICK} --model -", 2, "only named files"),
        (f"{QUICK} --relabel left", 2, "OLD,...=NEW"),
        (f"{QUICK} --relabel lfet=gone", 1, "No file has 'lfet'"),
        (f"{FIT} --method magic", 2, "linear-svm"),
        (f"{FIT} --delimiter ab", 2, "one character"),
        ("predict old.csv new.csv", 1, "not a shiftmatch model file"),
        ("predict gone new.csv", 1, "gone: No such file"),
        ("plan --n-source 5", 2, "--distance"),
        ("plan --n-source 5 --distance 0.5 --complexity 0", 2, "--complexity"),
    ],
)
def test_mistakes_get_a_message_and_an_exit_code(command, code, message):
    NEW.assign(outcome="left").to_csv("same.csv", index=False)
    result = run(command, code)
    assert message in result.stderr
    assert result.stdout == ""
    assert pd.read_csv("new.csv").equals(NEW)


def test_compare_finds_the_columns_that_were_changed():
    a, b = OLD[::2], OLD[1::2]
    a.to_csv("a.csv", index=False)
    b.to_csv("b.csv", index=False)
    same = facts("compare a.csv b.csv --label outcome --fail-on-shift")
    assert not same["shift"]
    assert same["distance"] < 0.1
    assert min(column["pvalue"] for column in same["columns"]) > 0.05

    b = b.assign(months=b.months + 20, region="north", monthly_fee=b.monthly_fee[:50])
    b.to_csv("b.csv", index=False)
    changed = facts("compare a.csv b.csv --label outcome")
    differing = {column["name"] for column in changed["columns"] if column["pvalue"] < 0.05}
    assert changed["shift"]
    assert differing == {"months", "region", "monthly_fee"}
    assert "There is a shift" in run("compare a.csv b.csv --fail-on-shift", 3).stdout


def test_compare_finds_a_local_change_in_rows_that_a_sample_would_miss():
    rng = np.random.default_rng(0)
    for name in "ab":
        centres = rng.choice([-20, 20], (30_000, 2))
        spread = np.where((centres > 0).all(axis=1, keepdims=True) & (name == "b"), 1.1, 1)
        rows = centres + spread * rng.normal(size=centres.shape)
        pd.DataFrame(rows, columns=["x", "y"]).to_csv(f"{name}.csv", index=False)
    assert facts("compare a.csv b.csv")["pvalue"] < 0.01
    sampled = facts("compare a.csv b.csv --max-rows 300")
    assert not sampled["shift"]
    assert "use 300 rows" in sampled["notes"][0]


def test_plan_from_numbers():
    numbers = "plan --n-source 2500 --n-target 250 --distance 0.715 --goal 1"
    found = facts(numbers)
    assert found["alpha"] == pytest.approx(0.17135, abs=1e-5)
    assert found["phase_transition"] == 3130
    assert found["steps"][-1]["source_worth"] == 0
    assert "alpha = 0.171" in run(numbers).stdout
    no_shift = facts("plan --n-source 100 --distance 0")
    assert (no_shift["phase_transition"], no_shift["source_worth"]) == (None, 100)


def test_plan_from_files():
    NEW.assign(outcome=OLD.outcome[:15]).to_csv("new.csv", index=False)
    found = facts("plan old.csv --target new.csv --label outcome")
    assert (found["n_source"], found["n_target"]) == (200, 15)
    assert found["distance"] == facts("compare old.csv new.csv --label outcome")["distance"] > 0.2


def test_info():
    found = facts("info")
    assert found["version"] == sm.__version__
    assert found["instruction_set"] in run("info").stdout
    assert found["threads"] >= 1


def test_the_demo_adapts():
    found = facts("demo")
    assert found["after"]["accuracy"] > found["before"]["accuracy"] + 0.1
    assert found["after"]["mmd2"] < found["before"]["mmd2"]


@pytest.mark.parametrize("name", get_command(app).commands)
def test_help_has_an_example(name):
    assert f"shiftmatch {name}" in run(f"{name} --help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "shiftmatch", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "pyarrow", "rich"}


def test_version():
    assert run("--version").stdout == f"shiftmatch {sm.__version__}\n"


def test_a_closed_pipe_ends_predict_quietly():
    run(f"{QUICK} --model m")
    pd.concat([NEW] * 100).to_csv("new.csv", index=False)
    command = [sys.executable, "-m", "shiftmatch", "predict", "m", "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_published_heart_disease_files(data_home):
    source, target = (data_home / f"heart_disease/processed.{n}.data" for n in ("cleveland", "va"))
    found = facts(f"fit '{source}' --target '{target}' --no-header --label last --hold-out")
    assert (found["sources"][0]["labels_used"], found["held_out"]["rows"]) == (303, 200)
    assert list(map(len, found["columns"].values())) == [13]
    assert [row["label"] for row in found["classes"]] == list("01234")


def test_the_published_reviews(data_home):
    source, target = (data_home / "sentiment" / n for n in ("baby.task.train", "apparel.task.test"))
    command = f"fit '{source}' --target '{target}' --columns stars,review --label stars"
    found = facts(f"{command} --method linear-svm")
    assert found["columns"] == {"text": ["review"]}
    assert found["held_out"]["rows"] == 400
    assert found["held_out"]["accuracy"] > 0.78
