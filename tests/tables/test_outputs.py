import csv
import signal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from shiftmatch.tables.io.outputs import check_outputs, write_table

TEXTS = ["=1+1", "@SUM(A1)", "-2+3", "-1", "+", 'a,"b"', "007", "x\r=1"]
CHUNK = {"=name": np.array(TEXTS), "p": np.arange(8) / 8}


def test_csv_cells_cannot_run_as_formulas(tmp_path):
    write_table([CHUNK, CHUNK], tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        first_cells = [row[0] for row in csv.reader(file)]
    safe = ["'=1+1", "'@SUM(A1)", "'-2+3", "-1", "+", 'a,"b"', "007", "x\n=1"]
    assert first_cells == ["'=name", *safe, *safe]


def test_excel_cells_are_text(tmp_path):
    write_table([CHUNK, CHUNK], tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.data_type for cell in sheet["A"]] == ["s"] * 17
    assert [cell.value for cell in sheet["A"]][:8] == ["=name", *TEXTS[:7]]
    assert sheet["B3"].value == 0.125


def test_parquet_is_exact(tmp_path):
    write_table([CHUNK, CHUNK], tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["=name"].tolist() == 2 * TEXTS


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def chunks():
        yield CHUNK
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(chunks(), tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without asking")
def test_sigterm_leaves_no_partial_file_and_still_ends_the_process(tmp_path):
    program = """
import os, pathlib, signal, time
from shiftmatch.tables.io.outputs import atomic_path
with atomic_path("p.csv") as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)
"""
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGTERM
    )
    assert list(tmp_path.iterdir()) == []


def test_an_input_is_recognised_under_any_name(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    for name in ("data.csv", "soft", "hard", f"../{tmp_path.name}/data.csv"):
        with pytest.raises(ValueError, match="also an input"):
            check_outputs([tmp_path / name], [data])


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a", "a"], "another output"), (["."], "folder"), (["b/a"], "not exist")],
)
def test_outputs_that_cannot_be_written(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        check_outputs([tmp_path / name for name in names], [])
