"""Chart geometry, in the coordinates of the template's SVG. The template draws it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shiftmatch.base.types import Array

# The plotting area inside a 400 × 240 picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 388, 12, 200
_BINS = 20
_TIMELINE = 130, 790  # its left and right, in a picture that is 800 wide


def scatter(source: Array, target: Array) -> dict[str, list[list[int]]]:
    """Return each point's x, y and colour, in a 400 × 300 picture with one scale on both axes."""
    pooled = np.concatenate([source, target, np.zeros((1, 3))])[:, :2]
    low, high = np.quantile(pooled, [0.005, 0.995], axis=0)  # an outlier must not squash the rest
    size = np.array([400, 300])
    scale = np.min((size - 30) / np.maximum(high - low, 1e-12))

    def place(centres: Array) -> list[list[int]]:
        places = np.clip((centres[:, :2] - (low + high) / 2) * scale + size / 2, 4, size - 4)
        return np.c_[places.round(), centres[:, 2]].astype(int).tolist()

    return {"source": place(source), "target": place(target)}


def paired_bars(shares: Array, ticks: list[tuple[float, str]]) -> dict[str, Any]:
    """``shares`` has a row for the source and one for the target. Ticks count in bins."""
    bins, most = shares.shape[1], shares.max()
    width = 0.42 * (_RIGHT - _LEFT) / bins
    bars = {
        side: [
            {"x": x, "y": top, "width": round(width, 1), "height": round(_BOTTOM - top, 1)}
            for x, top in zip(
                _across(np.arange(bins) + start, 0, bins), _up(row, 0, most), strict=True
            )
        ]
        for side, start, row in zip(("source", "target"), (0.08, 0.5), shares, strict=True)
    }
    return {
        "bars": bars,
        "x_ticks": [(_across(np.array(place), 0, bins), text) for place, text in ticks],
        "y_ticks": [(_BOTTOM, "0"), (_TOP, f"{most:.0%}")],
    }


def diagonal(across: Array, up: Array) -> dict[str, Any]:
    """Return a curve of shares against shares, on axes that end at 1."""
    low = min(np.floor(4 * min(across.min(), up.min())) / 4, 0.5)
    levels = np.linspace(low, 1, round(4 * (1 - low)) + 1)
    texts = [f"{level:.0%}" for level in levels]
    return {
        "points": list(zip(_across(across, low, 1), _up(up, low, 1), strict=True)),
        "x_ticks": list(zip(_across(levels, low, 1), texts, strict=True)),
        "y_ticks": list(zip(_up(levels, low, 1), texts, strict=True)),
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


def timeline(
    names: list[str],
    estimates: Array,
    scores: Array,
    source: float,
    shown: Callable[[float], str],
    most: float,
) -> dict[str, Any]:
    """Each table has a value and its two ends for each batch, or NaN. No value exceeds ``most``."""
    known = np.r_[estimates.ravel(), scores.ravel(), source]
    known = known[np.isfinite(known)]
    levels = _round_levels(known.min(), known.max(), most) if len(known) else np.array([0, 1])
    step = (_TIMELINE[1] - _TIMELINE[0]) / len(names)
    xs = (_TIMELINE[0] + step * (np.arange(len(names)) + 0.5)).round(1).tolist()

    def marks(table: Array) -> list[tuple[float, ...]]:
        places = _up(table, levels[0], levels[-1])
        return [(x, *ys) for x, ys in zip(xs, places, strict=True) if not np.isnan(ys).any()]

    texts = [name if len(name) <= 12 else name[:11] + "…" for name in names]
    every = int(np.ceil((7 * max(map(len, texts)) + 12) / step))
    return {
        "xs": xs,
        "step": round(step, 1),
        "estimates": marks(estimates),
        "scores": marks(scores),
        "source": None if np.isnan(source) else _up(np.array(source), levels[0], levels[-1]),
        "x_ticks": list(zip(xs, texts, strict=True))[::every],
        "y_ticks": list(zip(_up(levels, levels[0], levels[-1]), map(shown, levels), strict=True)),
    }


def _round_levels(low: float, high: float, most: float) -> Array:
    """Return a few round values that enclose these."""
    width = max(high - low, 0.1 * high) or 1
    unit = 10 ** np.floor(np.log10(width / 5))
    step = next(unit * size for size in (1, 2, 5, 10) if 5 * unit * size >= width)
    last = min(np.floor(high / step) + 1, np.ceil(most / step - 1e-9))
    return step * np.arange(min(np.floor(low / step), last - 1), last + 1)


def _across(values: Array, low: float, high: float) -> Any:
    return np.interp(values, [low, high], [_LEFT, _RIGHT]).round(1).tolist()


def _up(values: Array, low: float, high: float) -> Any:
    return np.interp(values, [low, high], [_BOTTOM, _TOP]).round(1).tolist()
