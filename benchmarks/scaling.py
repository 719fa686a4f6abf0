"""How DMM's time and memory grow with the rows: measure into a JSON file, and draw from it.

Each run has a process of its own, which reads its input from files that another process wrote. Its
peak memory is so that of the fit and the prediction, with the interpreter and the input.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import joblib
import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

import shiftmatch
from shiftmatch.datasets import Task, make_shifted
from shiftmatch.kernels.threads import thread_count

from .cases.linear_svm import draw_counts
from .tables import machine, print_header, print_row, seconds

LANDMARKS = 512
# The rows of each domain.
SERIES = {
    "exact": (1000, 3000, 10_000, 20_000, 50_000, 100_000),
    "landmarks": (1000, 3000, 10_000, 20_000, 100_000, 300_000, 1_000_000),
    "memory-mapped": (1_000_000,),
    "text": (100_000,),
}
_LABELS = {
    "exact": "exact",
    "landmarks": f"{LANDMARKS} landmarks",
    "memory-mapped": "landmarks, memory-mapped input",
    "text": "landmarks, sparse text of 100,000 terms",
}
_ROOT = Path(__file__).parent.parent


def make_text_task(n_rows, n_terms=100_000):
    """TF-IDF rows of Zipf-distributed terms. Each class, and each domain, favours some terms."""
    rng = np.random.default_rng(0)
    frequency = 1 / (np.arange(n_terms) + 10.0)
    class_tastes, domain_tastes = rng.standard_normal((2, 2, n_terms))
    y = rng.permutation(2 * n_rows) % 2
    groups = y + 2 * (np.arange(2 * n_rows) >= n_rows)
    tastes = [0.3 * by_class + 0.5 * own for own in domain_tastes for by_class in class_tastes]
    counts = draw_counts(rng, groups, frequency * np.exp(tastes))
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts).astype(np.float32)
    return Task("text", X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def write_input(series, n_rows, path):
    if series == "text":
        task = make_text_task(n_rows)
    else:
        task = make_shifted(n_rows, n_rows, 64, dtype=np.float32, random_state=0)
    joblib.dump(task, path)


def fit_and_score(series, path):
    task = joblib.load(path, mmap_mode="r" if series == "memory-mapped" else None)
    model = shiftmatch.DMM(n_landmarks=None if series == "exact" else LANDMARKS, random_state=0)
    start = perf_counter()
    model.fit(task.X_source, task.y_source, X_target=task.X_target)
    fitted = perf_counter()
    accuracy = model.score(task.X_target, task.y_target)
    return {
        "fit_seconds": fitted - start,
        "predict_seconds": perf_counter() - fitted,
        "peak_bytes": _peak_bytes(),
        "accuracy": accuracy,
        "threads": thread_count(),
    }


def _peak_bytes():
    """The most resident memory so far. Pages of a memory map count, though they can be dropped."""
    if sys.platform == "linux":  # where getrusage would inherit the parent's peak
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(series, n_rows, isolated=_in_new_process):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task.joblib")
        isolated(write_input, series, n_rows, path)
        figures = isolated(fit_and_score, series, path)
    return {"series": series, "rows": n_rows, **figures, "machine": machine()}


def draw(records, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.9), layout="constrained")
    panels = [
        ("fit_seconds", 1, "Fit time (s)", "log"),
        ("peak_bytes", 1e-9, "Peak memory (GB)", "linear"),
        ("accuracy", 100, "Target accuracy (%)", "linear"),
    ]
    for ax, (key, unit, title, scale) in zip(figure.subplots(1, 3), panels, strict=True):
        for index, (series, marker) in enumerate(zip(SERIES, "osx^", strict=True)):
            points = sorted((r["rows"], unit * r[key]) for r in records if r["series"] == series)
            if points:
                style = {"marker": marker, "color": f"C{index}", "label": _LABELS[series]}
                ax.plot(*zip(*points, strict=True), "-" if len(points) > 1 else " ", **style)
        ax.set(title=title, xlabel="rows in each domain", xscale="log", yscale=scale)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(which="minor", labelbottom=False)
        ax.grid(alpha=0.3)
        ax.spines[["top", "right"]].set_visible(False)
    figure.axes[1].set_ylim(bottom=0)
    figure.axes[2].set_ylim(50, 100)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def _print(record):
    print_row(
        _LABELS[record["series"]],
        "{0:,} + {0:,}".format(record["rows"]),
        seconds(record["fit_seconds"]),
        seconds(record["predict_seconds"]),
        f"{record['peak_bytes'] / 1e9:.2f} GB",
        f"{100 * record['accuracy']:.1f}%",
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--rows", nargs="+", type=int, help="in place of each series' own sizes")
    parser.add_argument("--json", type=Path, default=_ROOT / "benchmarks" / "scaling.json")
    parser.add_argument("--image", type=Path, default=_ROOT / "docs" / "images" / "scaling.png")
    parser.add_argument("--draw-only", action="store_true", help="show what the file holds")
    options = parser.parse_args(arguments)
    # A run replaces its own earlier record, and keeps the others.
    earlier = json.loads(options.json.read_text()) if options.json.exists() else []
    records = {(record["series"], record["rows"]): record for record in earlier}
    print_header("model", "rows", "fit", "predict", "peak memory", "target accuracy")
    if options.draw_only:
        if not records:
            parser.error(f"{options.json} holds no records")
        for key in sorted(records):
            _print(records[key])
    for series in [] if options.draw_only else options.series:
        for n_rows in options.rows or SERIES[series]:
            records[series, n_rows] = measure(series, n_rows)
            _print(records[series, n_rows])
            ordered = [records[key] for key in sorted(records)]
            options.json.write_text(json.dumps(ordered, indent=1) + "\n")
    draw(list(records.values()), options.image)


if __name__ == "__main__":
    main()
