"""Chart geometry, in the coordinates of the template's SVG. The template draws it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.report.adaptation import Snapshot
from shiftmatch.tables.samples import sample_rows

# The plotting area inside a 400 × 240 picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 388, 12, 200
_PLOTTED_ROWS = 500  # of each domain
_LIGHT = 0.5  # of the mean weight
_BINS = 20


def scatter(view: Snapshot) -> dict[str, list[list[float]]]:
    """Return the points of each kind, in a 400 × 300 picture with one scale on both axes."""
    pooled = np.concatenate([view.source, view.target])
    low, high = np.quantile(pooled, [0.005, 0.995], axis=0)  # an outlier must not squash the rest
    size = np.array([400, 300])
    scale = np.min((size - 30) / np.maximum(high - low, 1e-12))

    def place(points: Array) -> list[list[float]]:
        return np.clip((points - (low + high) / 2) * scale + size / 2, 4, size - 4).round().tolist()

    source, target = (sample_rows(len(p), _PLOTTED_ROWS, 0) for p in (view.source, view.target))
    light = view.weights[source] < _LIGHT
    return {
        "light": place(view.source[source[light]]),
        "source": place(view.source[source[~light]]),
        "target": place(view.target[target]),
    }


def histogram(weights: Array) -> dict[str, Any]:
    top = 2 if weights.max() <= 2 else 4 * np.ceil(weights.max() / 4)  # for round ticks
    counts, edges = np.histogram(weights, _BINS, (0, top))
    xs, tops = _across(edges, 0, edges[-1]), _up(counts, 0, counts.max())
    return {
        "bars": [
            {"x": x, "y": top, "width": end - x - 1, "height": _BOTTOM - top}
            for x, end, top in zip(xs, xs[1:], tops, strict=False)
        ],
        "x_ticks": [(xs[i], f"{edges[i]:g}") for i in range(0, _BINS + 1, _BINS // 4)],
        "y_ticks": [(_BOTTOM, "0"), (_TOP, f"{counts.max():,}")],
    }


def line(rounds: Sequence[int], values: Sequence[float], spec: str) -> dict[str, Any]:
    """Return a curve over the rounds. ``spec`` formats the values on its axis."""
    low, high = min(0, *values), max(values)
    high = high if high > low else low + 1
    xs = _across(np.array(rounds), rounds[0], max(rounds[-1], rounds[0] + 1))
    levels = np.linspace(low, high, 3)
    return {
        "points": list(zip(xs, _up(np.array(values), low, high), strict=True)),
        "x_ticks": list(zip(xs, rounds, strict=True))[:: len(rounds) // 12 + 1],
        "y_ticks": [(_up(level, low, high), format(level, spec)) for level in levels],
    }


def _across(values: Array, low: float, high: float) -> Any:
    return np.interp(values, [low, high], [_LEFT, _RIGHT]).round(1).tolist()


def _up(values: Array, low: float, high: float) -> Any:
    return np.interp(values, [low, high], [_BOTTOM, _TOP]).round(1).tolist()
