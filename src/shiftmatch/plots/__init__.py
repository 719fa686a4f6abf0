"""Plots, with matplotlib: ``pip install matplotlib``. Each takes and returns ``ax``."""

from shiftmatch.plots.dmm import (
    plot_adaptation,
    plot_convergence,
    plot_discrepancy,
    plot_embedding,
    plot_sensitivity,
)
from shiftmatch.plots.mixing import (
    plot_bound,
    plot_distances,
    plot_error_curve,
    plot_phase_map,
    plot_source_weights,
)

__all__ = [
    "plot_adaptation",
    "plot_bound",
    "plot_convergence",
    "plot_discrepancy",
    "plot_distances",
    "plot_embedding",
    "plot_error_curve",
    "plot_phase_map",
    "plot_sensitivity",
    "plot_source_weights",
]
