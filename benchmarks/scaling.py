"""How time, memory and accuracy grow with the rows: measure into a JSON file, and draw from it.

Each size is the first rows of one draw, and every model is scored on the same target rows. Each run
has a process of its own, which reads its input from a file. Its peak memory is so that of the fit
and the prediction, with the interpreter and the input.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter

import joblib
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, roc_auc_score

import shiftmatch
from shiftmatch.kernels.threads import thread_count

from .cases import problems
from .tables import machine, print_header, print_row, seconds

# The maker, given the largest size; and the most rows of each domain.
PROBLEMS = {
    "hard": (problems.make_hard, (20_000, 60_000, 200_000, 600_000, 2_000_000)),
    "flights": (lambda _: problems.load_flights(), (20_000, 50_000, 200_000)),
    "text": (problems.make_text, (100_000,)),
}
MODELS = {
    "DMM()": shiftmatch.DMM,
    "DMM(n_landmarks=512)": partial(shiftmatch.DMM, n_landmarks=512),
    "WeightedSVC(approximate=True)": partial(shiftmatch.WeightedSVC, approximate=True),
    "histogram boosting": HistGradientBoostingClassifier,
}
_SCORED_ROWS = 100_000
_ROOT = Path(__file__).parent.parent


def write_input(problem, n_rows, path):
    joblib.dump(PROBLEMS[problem][0](n_rows), path)


def fit_and_score(name, n_rows, path, mapped):
    whole = joblib.load(path, mmap_mode="r")
    task = problems.first_rows(whole, n_rows)
    X, T = (rows if mapped else rows.copy() for rows in (task.X_source, task.X_target))
    scored = problems.first_rows(whole, _SCORED_ROWS)
    X_scored, y, truth = scored.X_target.copy(), np.array(task.y_source), np.array(scored.y_target)
    del whole, task, scored  # the pages that were read would count as memory
    model = MODELS[name](random_state=0)
    start = perf_counter()
    model.fit(X, y, **({"X_target": T} if name.startswith("DMM") else {}))
    fitted = perf_counter()
    scores = model.decision_function(X_scored)
    return {
        "source_rows": X.shape[0],
        "fit_seconds": fitted - start,
        "predict_seconds": perf_counter() - fitted,
        "peak_bytes": peak_bytes(),
        "accuracy": accuracy_score(truth, scores > 0),
        "auc": roc_auc_score(truth, scores),
        "threads": thread_count(),
    }


def peak_bytes():
    """The most resident memory so far. Pages of a memory map count, though they can be dropped."""
    if sys.platform == "linux":  # where getrusage would inherit the parent's peak
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _applies(model, problem, n_rows):
    if model == "histogram boosting":
        return problem != "text"  # it takes no sparse rows
    return "landmarks" not in model or n_rows <= 200_000  # they have long stopped gaining


def measure(problem, models, sizes, mapped=False, isolated=in_new_process):
    """Yield a record for each size and model."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task.joblib")
        isolated(write_input, problem, max(sizes), path)
        for n_rows in sizes:
            for model in models:
                if _applies(model, problem, n_rows):
                    key = {"problem": problem, "model": model, "mapped": mapped, "rows": n_rows}
                    figures = isolated(fit_and_score, model, n_rows, path, mapped)
                    yield key | figures | {"machine": machine()}


def draw(records, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.9), layout="constrained")
    panels = [
        ("accuracy", 100, "Target accuracy (%)", "linear"),
        ("fit_seconds", 1, "Fit time (s)", "log"),
        ("peak_bytes", 1e-9, "Peak memory (GB)", "linear"),
    ]
    records = [record for record in records if record["problem"] == "hard" and not record["mapped"]]
    for ax, (key, unit, title, scale) in zip(figure.subplots(1, 3), panels, strict=True):
        for model, marker in zip(MODELS, "osx^", strict=True):
            points = sorted((r["rows"], unit * r[key]) for r in records if r["model"] == model)
            if points:
                ax.plot(*np.transpose(points), marker=marker, label=model)
        ax.set(title=title, xlabel="rows in each domain", xscale="log", yscale=scale)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(which="minor", labelbottom=False)
        ax.grid(alpha=0.3)
        ax.spines[["top", "right"]].set_visible(False)
    figure.axes[1].yaxis.set_major_formatter("{x:g}")
    figure.axes[2].set_ylim(bottom=0)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def _key(record):
    return record["problem"], record["model"], record["mapped"], record["rows"]


def _print(record):
    print_row(
        record["problem"] + ", memory-mapped" * record["mapped"],
        record["model"],
        f"{record['source_rows']:,}",
        seconds(record["fit_seconds"]),
        seconds(record["predict_seconds"]),
        f"{record['peak_bytes'] / 1e9:.2f} GB",
        f"{100 * record['accuracy']:.1f}",
        f"{100 * record['auc']:.1f}",
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", nargs="+", type=int, help="in place of each problem's own sizes")
    parser.add_argument("--mapped", action="store_true", help="leave the input in its file")
    parser.add_argument("--json", type=Path, default=_ROOT / "benchmarks" / "scaling.json")
    parser.add_argument("--image", type=Path, default=_ROOT / "docs" / "images" / "scaling.png")
    parser.add_argument("--draw-only", action="store_true", help="show what the file holds")
    options = parser.parse_args(arguments)
    # A run replaces its own earlier record, and keeps the others.
    earlier = json.loads(options.json.read_text()) if options.json.exists() else []
    records = {_key(record): record for record in earlier}
    print_header("problem", "model", "rows", "fit", "predict", "peak memory", "accuracy", "AUC")
    if options.draw_only:
        if not records:
            parser.error(f"{options.json} holds no records")
        for key in sorted(records):
            _print(records[key])
    for problem in [] if options.draw_only else options.problems:
        sizes = options.rows or PROBLEMS[problem][1]
        for record in measure(problem, options.models, sizes, options.mapped):
            records[_key(record)] = record
            _print(record)
            ordered = [records[key] for key in sorted(records)]
            options.json.write_text(json.dumps(ordered, indent=1) + "\n")
    draw(records.values(), options.image)


if __name__ == "__main__":
    main()
