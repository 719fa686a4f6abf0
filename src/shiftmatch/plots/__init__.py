"""Plots, with matplotlib: ``pip install 'shiftmatch[plots]'``. Each takes and returns ``ax``."""

from shiftmatch.plots.mixing import (
    plot_bound,
    plot_distances,
    plot_error_curve,
    plot_phase_map,
    plot_source_weights,
)

__all__ = [
    "plot_bound",
    "plot_distances",
    "plot_error_curve",
    "plot_phase_map",
    "plot_source_weights",
]
