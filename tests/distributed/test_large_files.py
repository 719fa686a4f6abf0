"""The command on Parquet folders that it does not hold."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from commands import facts, run
from large_tables import SMALL, blobs
from numpy.testing import assert_array_equal

import shiftmatch as sm
from shiftmatch.base import defaults
from shiftmatch.tables.io import columnar, large
from shiftmatch.tables.io.reading import joined_tables, read_table
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.workflow.cluster import connected

FIT = "fit old --target new --label y --id key"


def table(n_rows, seed):
    X, y = blobs(n_rows, seed)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.array(["no", "yes"])[y], amount=2 * X[:, 0])
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(n_rows) * 120 // n_rows, "D")
    return frame.assign(key=np.arange(n_rows), day=days, person=np.arange(n_rows) // 4)


def write(frame, folder):
    Path(folder).mkdir(exist_ok=True)
    for part, start in enumerate(range(0, len(frame), 2500)):
        frame[start : start + 2500].to_parquet(
            f"{folder}/part-{part}.parquet", row_group_size=700, index=False
        )


OLD, NEW = table(6000, 0), table(4000, 1)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(OLD, "old")
    write(NEW, "new")
    with defaults.changed(**SMALL):
        yield


@pytest.mark.parametrize("cells", [9 * 300, 9 * 1500])
def test_runs_of_any_size_make_up_the_table(monkeypatch, cells):
    monkeypatch.setattr(columnar, "_RUN_CELLS", cells)
    monkeypatch.setattr(columnar, "CHUNK_CELLS", 9 * 128)
    runs, whole = large.TableRuns.of("old"), read_table("old", ReadOptions(), Notes())
    joined = joined_tables([runs.table.read(ReadOptions(), each) for each in runs.runs])
    assert max(each.n_rows for each in runs.runs) <= cells // 9 + 1
    assert joined.columns == whole.columns
    assert_array_equal(joined.lines, whole.lines)


def test_the_command_starts_a_cluster_and_removes_what_it_spills(monkeypatch, tmp_path):
    monkeypatch.setattr(large, "_MOST_VALUES", 1000)
    (spills := tmp_path / "spills").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spills))
    write(NEW.drop(columns="y"), "new")
    children = set(psutil.Process().children())
    result = run(f"{FIT} --method dmm --model m --predictions p.parquet --report r.html")
    assert "on 6,000 source rows and 4,000 target rows" in result.stdout
    assert "cells of" in result.stderr
    assert sm.load("m").estimator_.anchor_.shape_fit_[0] > 5000
    predicted = pd.read_parquet("p.parquet")
    assert_array_equal(predicted.key.astype(int), NEW.key)
    assert (predicted.prediction == NEW.y).mean() > 0.92
    assert not list(spills.iterdir())
    assert not [
        p for p in set(psutil.Process().children()) - children if "spawn_main" in str(p.cmdline())
    ]


def test_its_own_cluster_listens_on_loopback_only_and_has_no_dashboard():
    with connected(None) as client:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in processes for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert not client.cluster.scheduler.http_application.applications


def test_an_existing_cluster_periods_groups_and_a_few_target_labels(client):
    write(OLD.assign(y=OLD.y.mask(OLD.key % 10 == 0).replace({"no": " No"})), "old")
    write(NEW.assign(y=NEW.y.where(NEW.key % 100 == 0)), "new")
    cluster = f"--scheduler {client.scheduler.address}"
    with defaults.changed(refit_vote=0):
        found = facts(f"{FIT} --domain day --every month --group person --model m {cluster}")
    assert (found["sources"][0]["labels_used"], found["target"]["labels_used"]) == (5400, 40)
    assert len(found["backtest"]) == 3 and len(found["classes"]) == 2
    run("predict m new --id key --novelty -o here.csv")
    run(f"predict m new --id key --novelty -o there.csv {cluster}")
    pd.testing.assert_frame_equal(here := pd.read_csv("here.csv"), pd.read_csv("there.csv"))
    assert (here.prediction.str.lower() == NEW.y).mean() > 0.92


def test_a_quantity_and_a_method_that_takes_only_the_sample(client):
    cluster = f"--hold-out --scheduler {client.scheduler.address}"
    NEW.to_csv("new.csv", index=False)
    found = facts(f"fit old --target new.csv --label amount --ignore y {cluster}")
    assert found["task"] == "quantity" and found["held_out"]["rmse"] < 0.3
    found = facts(f"{FIT} --method coral {cluster}")
    assert found["sources"][0]["rows"] < 1500 and found["held_out"]["accuracy"] > 0.88
    assert any("those samples alone" in note for note in found["notes"])


def test_a_fault_in_a_row_that_no_sample_has_is_named(client):
    write(OLD.assign(x2=OLD.x2.mask(OLD.key == 4321, np.inf)), "old")
    result = run(f"{FIT} --hold-out --scheduler {client.scheduler.address}", 1)
    assert "old, row 4322, column 'x2'" in result.stderr
