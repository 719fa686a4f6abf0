"""The figures of Cao, Long and Wang (2018): embeddings, MMD, sensitivity and convergence."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.manifold import TSNE
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from shiftmatch.adapted.classifier import matching_part
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import check_choice, check_labels, check_pair, check_weights
from shiftmatch.discrepancy.mmd import mmd2
from shiftmatch.plots.axes import axes_or_new, plain_text, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shiftmatch.datasets import Task

_EMBEDDED_ROWS = 1000  # of each domain
_EMBEDDED_COLUMNS = 50
_DOWN_WEIGHTED = 0.5  # of the mean weight
_GREY = "0.75"


def plot_embedding(
    model: Any,
    X_source: RowsLike,
    y_source: ArrayLike,
    X_target: RowsLike,
    y_target: ArrayLike | None = None,
    *,
    random_state: Seed = 0,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a t-SNE map of both domains, as a fitted model sees them.

    Colours are classes, dots are source rows and crosses are target rows. Source rows with under
    half the mean weight are grey. At most 1,000 random rows of each domain are drawn.

    Parameters
    ----------
    model : fitted estimator or None
        Its ``transform`` and ``weights_`` are used where it has them. None draws the rows as given.
    X_source, y_source, X_target
        As given to ``fit``.
    y_target : array, optional
        Without it, target rows are black.
    random_state : int or RandomState, default=0
    ax : matplotlib Axes, optional
    """
    source, target, weights = _as_seen_by(model, X_source, X_target)
    rng = check_random_state(random_state)
    shown, shown_target = (rng.permutation(X.shape[0])[:_EMBEDDED_ROWS] for X in (source, target))
    labels = check_labels(y_source, source.shape[0], "y_source")[shown]
    if y_target is not None:
        target_labels = check_labels(y_target, target.shape[0], "y_target")[shown_target]
        labels = np.concatenate([labels, target_labels])
    ax = axes_or_new(ax, (5.0, 5.0))
    classes, codes = np.unique(labels, return_inverse=True)
    colours = pyplot().get_cmap("tab10" if len(classes) <= 10 else "tab20")(codes % 20)
    colours, target_colours = np.split(colours, [len(shown)])
    points = _embed(stack_rows(source[shown], target[shown_target]), rng)
    points, target_points = np.split(points, [len(shown)])

    light, (x, y) = weights[shown] < _DOWN_WEIGHTED, points.T
    dots: dict[str, Any] = {"s": 14, "linewidths": 0}
    ax.scatter(x[~light], y[~light], c=colours[~light], **dots, label="source")
    if light.any():
        ax.scatter(x[light], y[light], c=_GREY, **dots, label="down-weighted", zorder=0.5)
    crosses: dict[str, Any] = dots | {
        "c": "black" if y_target is None else target_colours,
        "linewidths": 0.8,
    }
    ax.scatter(*target_points.T, **crosses, marker="x", label="target")
    legend = ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True):
        handle.set(color=_GREY if text.get_text() == "down-weighted" else "black")  # type: ignore[union-attr]
    ax.set(xticks=[], yticks=[], title="No adaptation" if model is None else type(model).__name__)
    return ax


def plot_adaptation(
    model: Any,
    X_source: RowsLike,
    y_source: ArrayLike,
    X_target: RowsLike,
    y_target: ArrayLike | None = None,
    *,
    random_state: Seed = 0,
    ax: "Sequence[Axes] | None" = None,
) -> "Sequence[Axes]":
    """Draw `plot_embedding` before and after adaptation, on a pair of axes."""
    check_is_fitted(model)
    if ax is None:
        ax = pyplot().subplots(1, 2, figsize=(10, 5), layout="constrained")[1]
    if np.shape(np.asarray(ax, dtype=object)) != (2,):
        raise ValueError("ax must be a pair of axes: one for before, and one for after.")
    for view, panel in zip((None, model), ax, strict=True):
        data = (X_source, y_source, X_target, y_target)
        plot_embedding(view, *data, random_state=random_state, ax=panel)
    return ax


def plot_discrepancy(
    models: Mapping[str, Any], X_source: RowsLike, X_target: RowsLike, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a bar of the squared MMD that each named, fitted model leaves between the domains.

    Each is measured on the model's own features and weights, at those features' median distance,
    so that merely shrinking them gains nothing. A model of None stands for no adaptation.
    """
    if not models:
        raise ValueError("models is empty; pass fitted models by name, as in {'DMM': model}.")
    views = (_as_seen_by(model, X_source, X_target) for model in models.values())
    values = [mmd2(source, target, weights=weights) for source, target, weights in views]
    ax = axes_or_new(ax)
    bars = ax.bar(range(len(values)), values, tick_label=[plain_text(name) for name in models])
    ax.bar_label(bars, fmt="%.2g")
    ax.set(ylabel="MMD² between source and target")
    return ax


def plot_sensitivity(
    model: Any,
    parameter: str,
    values: Iterable[Any],
    tasks: Iterable["Task"],
    *,
    baseline: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Refit a model at each value of a parameter, and draw its target accuracy on each task.

    This reads the target's labels. It is for studying a method, not for choosing a setting.

    Parameters
    ----------
    model : estimator whose ``fit`` takes ``X_target``
    parameter : str
        For `DMM`, the paper's r is ``"n_components"``, and its λ/Cn is ``"mmd_weight"``.
        ``"n_rounds"`` gives the paper's figure of accuracy against iterations.
    values : iterable
        Positive numbers that span a factor of 100 get a logarithmic axis.
    tasks : iterable of Task
    baseline : classifier, optional
        Fitted on each source alone, and drawn as a dashed line.
    ax : matplotlib Axes, optional
    """
    values, tasks = list(values), list(tasks)
    if not values or not tasks:
        raise ValueError("values and tasks must each hold at least one item.")
    candidates = [clone(model).set_params(**{parameter: value}) for value in values]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    positions = values if numeric else [plain_text(value) for value in values]
    ax = axes_or_new(ax)
    for task in tasks:
        fitted = (
            clone(each).fit(task.X_source, task.y_source, X_target=task.X_target)
            for each in candidates
        )
        accuracies = [100 * each.score(task.X_target, task.y_target) for each in fitted]
        (line,) = ax.plot(positions, accuracies, marker="o", label=plain_text(task.name))
        if baseline is not None:
            source_only = clone(baseline).fit(task.X_source, task.y_source)
            accuracy = 100 * source_only.score(task.X_target, task.y_target)
            ax.axhline(accuracy, color=line.get_color(), linestyle="--", linewidth=1)
    if numeric and max(values) >= 100 * min(values) > 0:
        ax.set_xscale("log")
    ax.set(xlabel=plain_text(parameter), ylabel="target accuracy (%)")
    ax.legend(title=None if baseline is None else "dashed: source only")
    return ax


def plot_convergence(
    model: Any, quantity: str = "objective", *, label: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw one quantity of a fitted `DMM`'s ``history_``, such as ``"mmd2"``, round by round."""
    check_is_fitted(model)
    history = getattr(matching_part(model), "history_", None)
    if not history:
        raise ValueError("The model has no rounds to draw: it must be a DMM fitted with a target.")
    check_choice(quantity, "quantity", [key for key in history[0] if key != "round"])
    ax = axes_or_new(ax)
    rounds, values = zip(*((entry["round"], entry[quantity]) for entry in history), strict=True)
    ax.plot(rounds, values, marker="o", label=None if label is None else plain_text(label))
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="round", ylabel=quantity.replace("_", " "))
    if label is not None:
        ax.legend()
    return ax


def _as_seen_by(model: Any, X_source: RowsLike, X_target: RowsLike) -> tuple[Rows, Rows, Array]:
    """Return both domains in a model's features, and its source weights with mean 1."""
    source, target = check_pair(X_source, X_target, ("X_source", "X_target"))
    if model is not None:
        check_is_fitted(model)
    if hasattr(model, "transform"):
        source = model.transform(X_source, sample_domain=np.ones(source.shape[0], dtype=int))
        source, target = check_pair(source, model.transform(X_target))
    if (weights := getattr(matching_part(model), "weights_", None)) is None:
        weights = np.ones(source.shape[0])
    if has_fit_parameter(model, "y_target"):
        weights = weights[: source.shape[0]]  # those of labelled target rows follow
    # With all the weight on the target's labels, no source row counts for more than another.
    weights = check_weights(weights if weights.any() else None, source.shape[0], "model.weights_")
    return source, target, weights / weights.mean()


def _embed(rows: Rows, rng: np.random.RandomState) -> Array:
    if rows.shape[1] > _EMBEDDED_COLUMNS:
        rows = TruncatedSVD(_EMBEDDED_COLUMNS, random_state=rng).fit_transform(rows)
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    spread = rows.std(axis=0).max()
    if not np.ptp(rows, axis=0).any():
        return np.zeros((len(rows), 2))  # t-SNE would divide by the spread.
    # t-SNE starts from two principal components, so it needs two columns.
    rows = np.column_stack([(rows - rows.mean(axis=0)) / spread, np.zeros(len(rows))])
    return TSNE(perplexity=min(30, len(rows) / 3), random_state=rng).fit_transform(rows)
