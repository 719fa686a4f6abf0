"""Figures 1 to 3 of Blitzer et al. (2007), redrawn from fresh fits."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import norm

from shiftmatch.base.types import Array
from shiftmatch.discrepancy.distance import domain_distance
from shiftmatch.mixing.curve import alpha_error_curve
from shiftmatch.mixing.multi_source import MultiSourceClassifier
from shiftmatch.plots.axes import pyplot
from shiftmatch.plots.mixing import plot_bound, plot_error_curve, plot_phase_map

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each column of Figure 1: its title, and each curve's label, source, source and target labels.
# No more than 1,250 of a domain's 2,000 reviews are labelled, which leaves enough to test on.
_SIZES = (125, 250, 500, 1000)
_COLUMNS = {
    "1,250 source and 500 target labels": [
        (name, name, 1250, 500) for name in ("books", "dvd", "electronics", "kitchen")
    ],
    "1,250 electronics labels": [(f"{n:,} target", "electronics", 1250, n) for n in _SIZES],
    "1,250 target labels": [(f"{n:,} electronics", "electronics", n, 1250) for n in _SIZES],
}
_MEAN_HEIGHTS = np.array([164.0, 178.0])  # centimetres: women, men
_HEIGHT_SPREAD = 7.0


def _sample_error_curve(
    source: Any, target: Any, n_source: int, n_target: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Label random rows of two (X, y) domains, and test on the rest of the target."""
    (X, y), (X_target, y_target) = source, target
    labeled, test = np.split(random.permutation(len(y_target)), [n_target])
    chosen = random.permutation(len(y))[:n_source]
    return alpha_error_curve(
        X[chosen],
        y[chosen],
        X_target_labeled=X_target[labeled],
        y_target=y_target[labeled],
        X_test=X_target[test],
        y_test=y_target[test],
    )


def figure1(reviews: Mapping[str, Any], n_draws: int, seed: int) -> "Figure":
    """Compare the bound with the test error on apparel reviews, given `load_sentiment()`."""
    target = reviews["apparel"]
    sources = {name for curves in _COLUMNS.values() for _, name, _, _ in curves}
    distances = {name: domain_distance(reviews[name][0], target[0], seed) for name in sources}
    figure, axes = pyplot().subplots(2, 3, figsize=(12, 7), layout="constrained")
    for (title, curves), (top, bottom), letters in zip(
        _COLUMNS.items(), axes.T, ("ab", "cd", "ef"), strict=True
    ):
        for label, name, n_source, n_target in curves:
            zeta = distances[name]
            legend = f"{name}, ζ = {zeta:.2f}" if label == name else label
            plot_bound(n_source=n_source, n_target=n_target, distance=zeta, label=legend, ax=top)
            # Every curve gets the same seeds, and so the same target rows.
            randoms = np.random.default_rng(seed).spawn(n_draws)
            draws = [
                _sample_error_curve(reviews[name], target, n_source, n_target, random)
                for random in randoms
            ]
            plot_error_curve(draws[0][0], [errors for _, errors in draws], ax=bottom)
        top.set_title(f"({letters[0]}) {title}")
        bottom.set_title(f"({letters[1]}) test error, mean of {n_draws} draws")
    figure.suptitle(
        "Equation 1 (C = 1600) and the error on apparel reviews. "
        "Sizes are scaled down to fit 2,000 reviews a domain."
    )
    return figure


def figure2() -> "Figure":
    """Show the phase transition at the paper's C and ζ."""
    figure, ax = pyplot().subplots(figsize=(6, 4), layout="constrained")
    plot_phase_map(distance=0.715, ax=ax).set_title("The best α at C = 1600 and ζ = 0.715")
    return figure


def draw_heights(n_women: int, n_men: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Return simulated heights as one column, and the labels 0 (woman) and 1 (man)."""
    y = np.repeat([0, 1], [n_women, n_men])
    return random.normal(_MEAN_HEIGHTS[y], _HEIGHT_SPREAD)[:, None], y


def figure3(seed: int) -> "Figure":
    """Predict sex from height. The sources are 16,000 women and 4,000 men; the target is even."""
    random = np.random.default_rng(seed)
    X, y = draw_heights(16_000, 4_000, random)
    X_target, y_target = draw_heights(5_000, 5_000, random)
    heights = np.linspace(140, 202, 621)
    densities = norm.pdf(heights[:, None], _MEAN_HEIGHTS, _HEIGHT_SPREAD)

    figure, axes = pyplot().subplots(1, 3, figsize=(12, 3.6), sharey=True, layout="constrained")
    shares = [np.bincount(y) / len(y)]
    axes[0].set(title="(a) the sources: 16,000 women, 4,000 men", ylabel="weighted density")
    for ax, rule, title in zip(
        axes[1:], ("pooled", "bound"), ("(b) pooled", "(c) men weighted {:.2f}"), strict=True
    ):
        model = MultiSourceClassifier(domain_weights=rule, random_state=seed)
        model.fit(X, y, sample_domain=y + 1, X_target=X_target)
        shares.append(model.domain_weights_)
        boundary = heights[model.predict(heights[:, None]).argmax()]
        ax.plot(heights, densities.mean(axis=1), color="0.4", linestyle=":", label="target")
        ax.axvline(boundary, color="black", label="learned boundary")
        ax.axvline(_MEAN_HEIGHTS.mean(), color="black", linestyle="--", label="best boundary")
        error = 1 - model.score(X_target, y_target)
        ax.set_title(f"{title.format(model.domain_weights_[1])}: target error {error:.1%}")
    for ax, weights in zip(axes, shares, strict=True):
        for name, density in zip(("women", "men"), (densities * weights).T, strict=True):
            ax.fill_between(heights, density, alpha=0.4, label=name)
        ax.set(xlabel="height (cm)", xlim=heights[[0, -1]], ylim=(0, 0.05))
    axes[0].legend(frameon=False)
    axes[2].legend(handles=axes[2].lines, frameon=False, loc="upper left", fontsize="small")
    return figure
