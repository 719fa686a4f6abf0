"""Reading and writing tables."""

import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from shiftmatch.cli import app

from .case import Case, Peer


class _InFolder(Case):
    tolerance = 1e-9

    def setup(self, small):
        self.folder = tempfile.TemporaryDirectory()  # removed with the case

    def path(self, name):
        return str(Path(self.folder.name, name))

    def command(self, *words):
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as said:
            if app(list(words), standalone_mode=False):
                raise RuntimeError(said.getvalue())


class WideFile(_InFolder):
    """Two million cells of CSV in 10,000 columns, against the same in 100."""

    name, measure = "files/wide", "difference in cells"

    def setup(self, small):
        super().setup(small)
        values = np.random.default_rng(0).normal(size=40_000 if small else 2_000_000).round(4)
        for width in (100, 10_000):
            frame = pd.DataFrame(values.reshape(-1, width)).add_prefix("x")
            frame.to_csv(self.path(str(width)), index=False)

    def run(self, width=10_000):
        from shiftmatch.tables.io.reading import read_table
        from shiftmatch.tables.options import Notes, ReadOptions

        table = read_table(self.path(str(width)), ReadOptions(), Notes())
        return np.array(len(table) * len(table.names))

    def peers(self):
        return [Peer("100 columns", lambda _: lambda: self.run(100), 1 / 1.5)]


class Predict(_InFolder):
    """A million rows of ten columns through a linear model, whose own time is negligible.

    pandas reads the same file, and writes the same predictions.
    """

    name = "files/predict"

    def setup(self, small):
        super().setup(small)
        n, rng = 3000 if small else 1_000_000, np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(n, 7)).round(3)).add_prefix("x")
        table["count"] = rng.poisson(20, n)
        table["plan"], table["region"] = rng.choice(["basic", "plus", "gold", "trial"], (2, n))
        table.to_csv(self.path("rows.csv"), index=False)
        table[:2000].assign(y=table.x0 > 0).to_csv(self.path("source.csv"), index=False)
        source, options = self.path("source.csv"), ["--label=y", "--method=linear-svm"]
        self.command("fit", source, "--target", source, *options, "--model", self.path("model"))

    def run(self):
        self.command("predict", *map(self.path, ("model", "rows.csv")), "-o", self.path("ours.csv"))
        return np.array(Path(self.path("ours.csv")).stat().st_size)

    def peers(self):
        def prepare(_):
            predicted = pd.read_csv(self.path("ours.csv"))

            def read_and_write():
                pd.read_csv(self.path("rows.csv"))
                predicted.to_csv(self.path("theirs.csv"), index=False)

            return read_and_write

        return [Peer("pandas", prepare, 0.5)]


class Months(_InFolder):
    """24 months of 450 rows and 20 columns, the last eight with a drift, against one such month.

    Each is a process of its own, as a user runs it.
    """

    def __init__(self, verb):
        self.verb, self.name = verb, f"files/months/{verb}"

    def setup(self, small):
        super().setup(small)
        n_source, months, each = (200, 3, 60) if small else (3000, 24, 450)
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(n_source + months * each, 16)).round(3))
        table = table.add_prefix("x")
        for name in "abcd":
            table[name] = rng.choice(["basic", "plus", "gold", "trial"], len(table))
        table["y"] = table.x0 + table.x1 * table.x2 + (table.a == "gold") > rng.normal(
            size=len(table)
        )
        table[:n_source].to_csv(self.path("source.csv"), index=False)
        log, month = table[n_source:].copy(), np.arange(months * each) // each
        log["x0"] += month >= 2 * months // 3
        log["day"] = pd.date_range("2025-01-01", periods=months, freq="MS")[month]
        log["y"] = log["y"].where(month < months // 2)
        log.to_csv(self.path("log.csv"), index=False)
        log[-each:].drop(columns="day").to_csv(self.path("month.csv"), index=False)
        self.first = [self.path("source.csv"), "--label=y"]
        if self.verb == "assess":
            target = "--target", self.path("month.csv")
            self.command("fit", *self.first, *target, "--model", self.path("model"))
            self.first = [self.path("model")]

    def run(self):
        return self._printed("log.csv", "--by=day", "--every=month")

    def peers(self):
        def one_month():
            self._printed("month.csv")

        return [Peer("one month", lambda _: one_month, 1 / 3)]

    def _printed(self, file, *options):
        """Return the length of what the command prints."""
        words = [sys.executable, "-m", "shiftmatch", self.verb, *self.first, self.path(file)]
        done = subprocess.run([*words, *options], capture_output=True, check=True)
        return np.array(len(done.stdout))


CASES = [WideFile(), Predict(), Months("assess"), Months("compare")]
