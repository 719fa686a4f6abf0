import json

import numpy as np
import pytest
import typer
from scipy.io import loadmat, savemat
from typer.testing import CliRunner

from shiftmatch.cli.reproduce import reproduce
from shiftmatch.cli.terminal import guarded
from shiftmatch.datasets import make_shifted, task_names
from shiftmatch.reproduce import columns, figures
from shiftmatch.reproduce.published import MEAN, PAPER_COLUMNS, published_accuracy

ONE_TASK = ("--tasks", "amazon->webcam")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on small generated files that have the form of the DeCAF ones."""
    (tmp_path / "office_caltech_decaf6").mkdir()
    for shift, name in enumerate(("amazon", "caltech", "dslr", "webcam")):
        task = make_shifted(1 + shift, 30, 70, n_classes=3, shift=shift / 4, random_state=0)
        variables = {"feas": task.X_target, "labels": task.y_target}
        savemat(tmp_path / f"office_caltech_decaf6/{name}_decaf.mat", variables)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHIFTMATCH_DATA", str(tmp_path))
    app = typer.Typer()
    app.command()(guarded(reproduce))
    return lambda *arguments: CliRunner().invoke(app, ["decaf6", *arguments])


def table(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["benchmarks"]["decaf6"]


def test_every_column_runs_and_only_the_ceiling_reads_the_targets_labels(run):
    first = table(run(*ONE_TASK, "--json"))["amazon->webcam"]
    assert list(first) == [*PAPER_COLUMNS, "neighbours", "ceiling", "default"]
    assert [cell["published"] for cell in first.values()][-5:] == [84.1, 84.7, *[None] * 3]
    assert all(cell["accuracy"] > 45 for cell in first.values())

    path = "office_caltech_decaf6/webcam_decaf.mat"
    savemat(path, {"feas": loadmat(path)["feas"], "labels": np.full(30, 9)})
    second = table(run(*ONE_TASK, "--json", "--restart"))["amazon->webcam"]
    assert first["ceiling"]["accuracy"] >= first["neighbours"]["accuracy"]
    del second["ceiling"]
    for column, cell in second.items():
        assert (cell["accuracy"], cell["settings"]) == (0, first[column]["settings"])


def test_an_interrupted_run_resumes(run, monkeypatch, tmp_path):
    calls, svm = [], columns.WITHOUT_LABELS["SVM"]

    def interrupted_once(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return svm(*arguments)

    monkeypatch.setitem(columns.WITHOUT_LABELS, "SVM", interrupted_once)
    assert run("--columns", "svm").exit_code == 130
    with (tmp_path / "reproduction.jsonl").open("a") as file:
        file.write('{"benchmark": "dec')
    resumed = run("--columns", "svm", "--json")
    assert resumed.stderr.startswith("4/12: decaf6 caltech->amazon SVM")
    *rows, mean = table(resumed).values()
    assert mean["SVM"]["accuracy"] == pytest.approx(np.mean([r["SVM"]["accuracy"] for r in rows]))
    assert mean["SVM"]["published"] == 82.0

    printed = run("--columns", "SVM").stdout.split()
    assert printed[-6:-2] == ["mean", f"{mean['SVM']['accuracy']:.1f}", "paper", "82.0"]
    assert len(calls) == 13
    assert (
        table(run("--columns", "SVM", "--seed", "1", "--json", *ONE_TASK))[MEAN]["SVM"]["published"]
        is None
    )
    assert len(calls) == 14


def test_another_file_is_never_overwritten_and_damage_is_located(run, tmp_path):
    (tmp_path / "notes").write_text("mine")
    refused = run("--results", "notes")
    assert (refused.exit_code, (tmp_path / "notes").read_text()) == (1, "mine")
    run("--columns", "SVM", *ONE_TASK)
    with (tmp_path / "reproduction.jsonl").open("a") as file:
        file.write("[]\n")
    assert "Line 3 of reproduction.jsonl is damaged" in run().stderr


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["imagenet"], 2, "'imagenet' is not in"),
        (["--columns", "SVM,GFK"], 2, "'gfk' is not in"),
        (["reuters", *ONE_TASK], 2, "none is a task of reuters"),
        (["--data-home", "nowhere"], 1, "has no file office_caltech_decaf6"),
    ],
)
def test_mistakes_are_named(run, arguments, code, message):
    result = run(*arguments)
    assert result.exit_code == code and message in result.stderr


def test_figures_are_written(run, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.setattr(figures, "_SWEEPS", {k: v[:1] for k, v in figures._SWEEPS.items()})
    assert table(run("--columns", "SVM", *ONE_TASK, "--figures", "out", "--json"))
    for name in ("embeddings", "analysis"):
        assert (tmp_path / f"out/decaf6-{name}.png").read_bytes().startswith(b"\x89PNG")


def test_published_figures_average_to_the_printed_means():
    for name in ("reuters", "decaf6", "decaf7"):
        for column in PAPER_COLUMNS:
            mean = np.mean([published_accuracy(name, task, column) for task in task_names(name)])
            # The paper prints 85.5 for this column, whose entries average 86.0.
            printed = (
                86.0
                if (name, column) == ("decaf6", "LSSA")
                else published_accuracy(name, MEAN, column)
            )
            assert mean == pytest.approx(printed, abs=0.06)
