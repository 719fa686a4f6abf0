import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

import shiftmatch
from shiftmatch import AlphaWeightedClassifier, MultiSourceClassifier, WeightedLinearSVC, bounds
from shiftmatch.mixing.mixture import best_shares
from shiftmatch.plots.blitzer import draw_heights


def domain(n_rows, shift, seed):
    y = np.arange(n_rows) % 2
    return np.random.default_rng(seed).standard_normal((n_rows, 2)) + np.c_[2 * y, shift + 0 * y], y


# The ids fall, so that their order is not that of the rows.
NEAR, FAR, TARGET = domain(100, 0, 0), domain(300, 4, 1), domain(200, 0, 2)
X, y, IDS = np.r_[NEAR[0], FAR[0]], np.r_[NEAR[1], FAR[1]], np.repeat([8, 3], [100, 300])


def test_follows_scikit_learn():
    check_estimator(MultiSourceClassifier(), on_skip=None)


@given(st.integers(1, 8), st.integers(0, 999))
def test_best_shares_meet_the_optimality_conditions(n_domains, seed):
    rng = np.random.default_rng(seed)
    sizes, costs = 10 ** rng.uniform(0, 5, n_domains), rng.uniform(-1, 1, n_domains)
    shares, least = best_shares(sizes, costs, 1600)
    root = np.sqrt(1600 * shares @ (shares / sizes))
    gradient = 1600 * shares / sizes / root + costs
    assert least == pytest.approx(root + shares @ costs)
    assert shares @ gradient == pytest.approx(gradient.min())


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("uniform", [0.5, 0.5]),
        ("pooled", [0.75, 0.25]),
        ("bound", [0.75, 0.25]),  # there are no target rows to measure against
        ([1, 4], [0.2, 0.8]),
        ({8: 0.9, 3: 0.1}, [0.1, 0.9]),
    ],
)
def test_weights_are_in_order_of_rising_id(rule, expected):
    model = MultiSourceClassifier(domain_weights=rule).fit(X, y, sample_domain=IDS)
    assert model.domains_.tolist() == [3, 8]
    assert model.domain_weights_ == pytest.approx(expected)
    assert model.weights_[IDS == 8].sum() / model.weights_.sum() == pytest.approx(expected[1])


def test_all_weight_on_one_source_equals_a_plain_fit():
    model = MultiSourceClassifier(domain_weights=[0, 1]).fit(X, y, sample_domain=IDS)
    np.testing.assert_allclose(model.estimator_.coef_, WeightedLinearSVC().fit(*NEAR).coef_)


@pytest.mark.parametrize("distance", ["zeta", "mmd"])
def test_bound_prefers_the_near_source_and_falls(distance, tmp_path):
    options = {"distance": distance, "random_state": 0}
    model, pooled = (
        MultiSourceClassifier(complexity=complexity, **options).fit(
            X, y, sample_domain=IDS, X_target=TARGET[0]
        )
        for complexity in (10, 1e9)
    )
    assert model.domain_weights_[1] > 0.8
    assert pooled.domain_weights_ == pytest.approx([0.75, 0.25], abs=0.01)
    chosen, start = (
        bounds.mixture_bound(
            domain_weights=m.domain_weights_, n_rows=[300, 100], distance=m.distance_, complexity=10
        ).value
        for m in (model, pooled)
    )
    assert chosen < start - 0.1
    shiftmatch.save(model, tmp_path / "model")
    np.testing.assert_array_equal(shiftmatch.load(tmp_path / "model").predict(X), model.predict(X))


def test_mmd_is_that_of_the_weighted_mixture():
    model = MultiSourceClassifier(distance="mmd", complexity=100)
    weights = model.fit(X, y, sample_domain=IDS, X_target=TARGET[0]).weights_
    expected = shiftmatch.mmd2(X, TARGET[0], weights=weights / weights.mean())
    assert model.distance_**2 == pytest.approx(expected, rel=1e-6)


def test_one_source_and_target_labels_give_equation_1():
    few = {"X_target_labeled": TARGET[0], "y_target": TARGET[1]}
    single = AlphaWeightedClassifier(random_state=0).fit(*FAR, **few)
    multi = MultiSourceClassifier(random_state=0).fit(*FAR, **few)
    assert multi.domain_weights_ == pytest.approx([1 - single.alpha_, single.alpha_])
    assert multi.distance_ == pytest.approx((1 - single.alpha_) * single.distance_)


@pytest.mark.parametrize("distance", ["zeta", "mmd"])
def test_enough_target_labels_displace_far_sources(distance):
    model = MultiSourceClassifier(
        distance=distance, complexity=5, labeled_target_domain=8, random_state=0
    )
    ids = np.where(IDS == 8, 8, np.arange(400) % 3 * 5)
    assert model.fit(X, y, sample_domain=ids).domain_weights_ == pytest.approx(
        [0, 0, 1, 0], abs=1e-3
    )


@pytest.mark.parametrize("distance", ["zeta", "mmd"])
def test_a_source_of_one_row_or_of_no_weight(distance):
    ids, weights = np.r_[20, 21, IDS[2:]], np.r_[0, np.ones(399)]
    model = MultiSourceClassifier(distance=distance, random_state=0)
    shares = model.fit(X, y, weights, sample_domain=ids, X_target=TARGET[0]).domain_weights_
    assert shares[2] == 0 < shares[3] < 0.02
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("distance", ["zeta", "mmd"])
def test_heights_of_figure_3(distance):
    rng = np.random.default_rng(0)
    (heights, sex), target = draw_heights(16_000, 4_000, rng), draw_heights(2_000, 2_000, rng)
    model = MultiSourceClassifier(distance=distance, random_state=0)
    model.fit(heights, sex, sample_domain=sex + 1, X_target=target[0])
    assert model.domain_weights_ == pytest.approx([0.5, 0.5], abs=0.1)
    assert model.score(*target) > WeightedLinearSVC().fit(heights, sex).score(*target) + 0.04


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain_weights": [1.5, -0.5]}, "negative"),
        ({"domain_weights": [1, 1, 1]}, "must have length 2"),
        ({"domain_weights": 1}, "must have length 2"),
        ({"domain_weights": [0, 0]}, "are zero"),
        ({"domain_weights": {3: 1, 8: 1, 9: 1}}, r"labelled rows are \[3, 8\]"),
        ({"domain_weights": [1, 1]}, "domain 8, which has no rows"),
        ({"domain_weights": "even"}, "'bound', 'uniform', 'pooled'"),
        ({"distance": "kl"}, "distance must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        MultiSourceClassifier(**options).fit(X, y, IDS == 3, sample_domain=IDS)
