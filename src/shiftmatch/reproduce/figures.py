"""The paper's Figures 2 and 3 for one benchmark, with each model at its default settings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import shiftmatch
from shiftmatch.datasets import load_task
from shiftmatch.plots import dmm as plots
from shiftmatch.plots.axes import pyplot

# The tasks that the paper draws. The first of them in a run serves the embeddings and the MMD.
_PAPER_TASKS = ("places->orgs", "amazon->webcam", "webcam->caltech", "dslr->amazon")
_SWEEPS = {
    "n_components": (10, 30, 50, 70),
    "mmd_weight": (1, 10, 100, 1000, 10_000),
    "n_rounds": (1, 2, 4, 7, 10),
}


def write_figures(
    benchmark: str, chosen: Sequence[str], folder: Path, *, seed: int, data_home: Path | None
) -> Iterator[Path]:
    """Write each figure as a PNG file, and yield its path. ``chosen`` are the run's tasks."""
    names = [name for name in _PAPER_TASKS if name in chosen] or chosen[:1]
    tasks = [load_task(benchmark, name, data_home=data_home) for name in names]
    task = tasks[0]
    dmm = shiftmatch.DMM(match="marginal", random_state=seed)
    adapting = {
        "KMM": shiftmatch.KMM(ridge=0),
        "TCA": shiftmatch.TCA(n_components=30, random_state=seed),
        "DMM": dmm,
    }
    models = {"SVM": None} | {
        name: model.fit(task.X_source, task.y_source, X_target=task.X_target)
        for name, model in adapting.items()
    }

    figure, axes = pyplot().subplots(2, 2, figsize=(10, 10), layout="constrained")
    for model, ax in zip(models.values(), axes.flat, strict=True):
        data = (task.X_source, task.y_source, task.X_target, task.y_target)
        plots.plot_embedding(model, *data, random_state=seed, ax=ax)
    yield _save(figure, f"{benchmark}: {task.name}", folder / f"{benchmark}-embeddings.png")

    figure, axes = pyplot().subplots(2, 3, figsize=(14, 8), layout="constrained")
    plots.plot_discrepancy(models, task.X_source, task.X_target, ax=axes[0, 0])
    plots.plot_convergence(dmm, "objective", ax=axes[0, 1])
    plots.plot_convergence(dmm, "mmd2", ax=axes[0, 2])
    for ax in axes[0]:
        ax.set_title(task.name)
    for (parameter, values), ax in zip(_SWEEPS.items(), axes[1], strict=True):
        svm = shiftmatch.WeightedSVC()
        plots.plot_sensitivity(dmm, parameter, values, tasks, baseline=svm, ax=ax)
    yield _save(figure, benchmark, folder / f"{benchmark}-analysis.png")


def _save(figure: Any, title: str, path: Path) -> Path:
    figure.suptitle(title)
    try:
        figure.savefig(path, dpi=110)
    finally:
        pyplot().close(figure)
    return path
