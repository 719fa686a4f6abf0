"""The figures of Blitzer et al. (2007): bounds, errors, distances and the domains' weights."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from shiftmatch import bounds
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_number
from shiftmatch.plots.axes import axes_or_new, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ANNOTATED_DOMAINS = 12  # more would leave no room for the numbers


def plot_bound(
    *,
    n_source: float,
    n_target: float,
    distance: float,
    complexity: float = 1600,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw `bounds.equation1` against α, with a dot at its minimum.

    The arguments are the bound's, as numbers. Call again with the same ``ax`` and another ``label``
    to compare curves.
    """
    setting = {
        "n_source": check_number(n_source, "n_source"),
        "n_target": check_number(n_target, "n_target"),
        "distance": check_number(distance, "distance", high=1),
        "complexity": check_number(complexity, "complexity", above=True),
    }
    alphas = np.union1d(np.linspace(0, 1, 201), [bounds.optimal_alpha(**setting)])
    values = bounds.equation1(alpha=alphas, **setting).value
    return _draw_curve(alphas, values, "bound (not an error rate)", label, ax)


def plot_error_curve(
    alphas: ArrayLike, errors: ArrayLike, *, label: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the target error against α, with a dot at its minimum.

    Parameters
    ----------
    alphas, errors : array-like
        As `alpha_error_curve` returns them. Several rows of errors, one a draw, are averaged.
    label : str, optional
        The curve's name in the legend.
    ax : matplotlib Axes, optional
    """
    grid, draws = np.asarray(alphas, dtype=float), np.atleast_2d(np.asarray(errors, dtype=float))
    if not draws.size or draws.shape[1:] != grid.shape:
        raise ValueError(f"errors has shape {np.shape(errors)}, but alphas has {grid.shape}.")
    order = grid.argsort()
    return _draw_curve(grid[order], draws.mean(axis=0)[order], "target error", label, ax)


def _draw_curve(
    alphas: Array, values: Array, quantity: str, label: str | None, ax: "Axes | None"
) -> "Axes":
    ax = axes_or_new(ax)
    (line,) = ax.plot(alphas, values, label=None if label is None else plain_text(label))
    best = np.nanargmin(values)
    ax.plot(alphas[best], values[best], "o", color=line.get_color(), clip_on=False)
    ax.set(xlabel="α, the target's share of the loss", ylabel=quantity, xlim=(0, 1))
    if label is not None:
        ax.legend(frameon=False)
    return ax


def plot_phase_map(
    *, distance: float, complexity: float = 1600, ax: "Axes | None" = None
) -> "Axes":
    """Shade `bounds.optimal_alpha` over the numbers of labels, and mark the phase transition.

    ``distance`` is ζ, above 0, and ``complexity`` is C. Black means: use the target alone.
    """
    setting = {
        "distance": check_number(distance, "distance", high=1, above=True),
        "complexity": check_number(complexity, "complexity", above=True),
    }
    transition = bounds.phase_transition(**setting)
    n_source = transition * np.geomspace(0.1, 1e4, 200)
    n_target = transition * np.linspace(0, 1.25, 251)
    alpha = bounds.optimal_alpha(n_source=n_source, n_target=n_target[:, None], **setting)

    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(n_source, n_target, alpha, cmap="Greys", vmin=0, vmax=1, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="best α")
    ax.axhline(transition, color="tab:orange", linestyle="--")
    ax.text(
        0.97,
        0.9,
        f"above {transition:,.0f}: target alone",
        color="white",
        ha="right",
        va="center",
        transform=ax.transAxes,
    )
    ax.set(xscale="log", xlabel="source labels", ylabel="target labels", ylim=(0, n_target[-1]))
    return ax


def plot_distances(distances: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the distances between domains.

    Parameters
    ----------
    distances : DataFrame, square array, Series or mapping
        The result of `domain_distance_matrix` gives a heat map. One column of it, or a mapping
        from name to ζ, gives bars with the nearest domain on top.
    ax : matplotlib Axes, optional
    """
    if isinstance(distances, Mapping) or np.ndim(distances) == 1:
        nearest = pd.Series(distances, dtype=float).sort_values()
        return _draw_bars(list(nearest.index), nearest.to_numpy(), "distance ζ", ax)
    table = pd.DataFrame(distances, dtype=float)
    if table.shape[0] != table.shape[1] or table.empty:
        raise ValueError(f"distances must be a square matrix; got the shape {table.shape}.")

    ax = axes_or_new(ax, (5.5, 4.5))
    image = ax.imshow(table.to_numpy(), cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="distance ζ")
    ax.set_xticks(range(len(table)), list(map(plain_text, table.columns)), rotation=45, ha="right")
    ax.set_yticks(range(len(table)), list(map(plain_text, table.index)))
    if len(table) <= _ANNOTATED_DOMAINS:
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            color = "white" if value > 0.6 else "black"
            ax.text(column, row, f"{value:.2f}", color=color, ha="center", va="center", size=8)
    return ax


def plot_source_weights(
    model: Any, *, names: Sequence[str] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the weight that a fitted `MultiSourceClassifier` gives each domain.

    ``names`` are in order of rising domain id; by default the ids are shown.
    """
    check_is_fitted(model)
    if not hasattr(model, "domain_weights_"):
        raise ValueError(f"{type(model).__name__} has no domain_weights_ to draw.")
    weights = model.domain_weights_
    if names is None:
        names = [f"domain {id_}" for id_ in getattr(model, "domains_", range(1, len(weights) + 1))]
    if len(names) != len(weights):
        raise ValueError(f"names has {len(names)} entries for {len(weights)} domains.")
    return _draw_bars(names, weights, "share of the loss", ax)


def _draw_bars(names: Sequence[Any], values: Array, quantity: str, ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax)
    ax.bar_label(ax.barh(range(len(values)), values), fmt="%.2f", padding=3)
    ax.set_yticks(range(len(values)), list(map(plain_text, names)))
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.12)
    ax.set_xlabel(quantity)
    return ax
