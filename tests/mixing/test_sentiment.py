"""The paper's findings on product reviews. benchmarks/accuracy/few_labels.py gives the figures."""

import numpy as np
import pytest
from scipy import sparse

from shiftmatch import (
    AlphaWeightedClassifier,
    MultiSourceClassifier,
    alpha_error_curve,
    domain_distance,
)
from shiftmatch.datasets import load_sentiment
from shiftmatch.plots.axes import pyplot
from shiftmatch.plots.blitzer import figure1


@pytest.fixture(scope="module")
def reviews(data_home):
    return load_sentiment(data_home=data_home)


@pytest.fixture(scope="module")
def sources(reviews):
    return {name: domain for name, domain in reviews.items() if name != "apparel"}


def test_kitchen_and_electronics_are_nearer_to_apparel_than_books_and_dvd(reviews):
    near, far = (
        [domain_distance(reviews[name][0], reviews["apparel"][0], 0) for name in names]
        for names in (("kitchen", "electronics"), ("books", "dvd"))
    )
    assert max(near) < min(far)


@pytest.mark.parametrize("ratio", [1, 10])
def test_two_parts_of_one_domain_are_close(reviews, ratio):
    X = reviews["apparel"][0]
    parts = np.split(np.random.default_rng(0).permutation(X.shape[0]), [X.shape[0] // (1 + ratio)])
    assert domain_distance(X[parts[0]], X[parts[1]], 0) < 0.1


def test_the_bounds_alpha_is_near_the_best(reviews, sources):
    X_target, y_target = reviews["apparel"]
    excess = []
    # Each source takes one of the three sizes; the benchmark runs all 21 pairs.
    for (X, y), n_labels in zip(sources.values(), [100, 500, 1000] * 3, strict=False):
        chosen, curves = [], []
        for seed in range(4):
            few, test = np.split(np.random.default_rng(seed).permutation(len(y_target)), [n_labels])
            given = {"X_target_labeled": X_target[few], "y_target": y_target[few]}
            held_out = {"X_test": X_target[test], "y_test": y_target[test]}
            model = AlphaWeightedClassifier(random_state=seed)
            model.fit(X, y, X_target=X_target[test], **given)
            chosen.append(1 - model.score(*held_out.values()))
            curves.append(alpha_error_curve(X, y, **given, **held_out)[1])
        excess.append(np.mean(chosen) - np.mean(curves, axis=0).min())
    assert np.mean(excess) < 0.005


def test_weighing_seven_sources_loses_nothing_to_pooling(reviews, sources):
    matrices, labels = zip(*sources.values(), strict=True)
    ids = np.repeat(np.arange(7) + 1, list(map(len, labels)))
    chosen, pooled = (
        MultiSourceClassifier(domain_weights=rule, random_state=0)
        .fit(
            sparse.vstack(matrices),
            np.hstack(labels),
            sample_domain=ids,
            X_target=reviews["apparel"][0],
        )
        .score(*reviews["apparel"])
        for rule in ("bound", "pooled")
    )
    assert chosen > pooled - 0.005


def test_figure_1_has_twelve_bounds_and_twelve_error_curves(reviews):
    pytest.importorskip("matplotlib").use("Agg")
    figure = figure1(reviews, n_draws=1, seed=0)
    assert [len(ax.lines[::2]) for ax in figure.axes] == [4] * 6
    least_errors = [dot.get_ydata()[0] for dot in figure.axes[4].lines[1::2]]
    assert least_errors[-1] < least_errors[0]  # more target labels help
    pyplot().close(figure)
