from math import log, sqrt

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from shiftmatch import bounds

SIZES = {"n_source": 3000, "n_target": 1000}
CLASS = {"vc_dimension": 10, "delta": 0.1}
# The paper's forms for m = 4000, β = 1/4, α = 0.4 and m′ = 10⁶.
ESTIMATION = sqrt(0.4**2 / 0.25 + 0.6**2 / 0.75) * sqrt((10 * log(8000) - log(0.1)) / 8000)
UNLABELED = 4 * sqrt((20 * log(2e6) + log(40)) / 1e6)


def random_settings(count=300):
    rng = np.random.default_rng(0)
    return {
        "n_source": np.ceil(10 ** rng.uniform(0, 6, count)),
        "n_target": np.ceil(10 ** rng.uniform(0, 4, count)),
        "distance": rng.random(count) * (rng.random(count) < 0.85),
        "complexity": 10 ** rng.uniform(1, 4, count),
    }


def test_optimal_alpha_agrees_with_numerical_minimisation():
    settings = random_settings()
    alphas = bounds.optimal_alpha(**settings)
    assert 0.05 < np.mean(alphas == 1) < 0.5
    for found, *setting in zip(alphas, *settings.values(), strict=True):

        def f(alpha, setting=setting):
            m_S, m_T, zeta, C = setting
            m, beta = m_S + m_T, m_T / (m_S + m_T)
            return sqrt(C / m * (alpha**2 / beta + (1 - alpha) ** 2 / (1 - beta))) - alpha * zeta

        best = minimize_scalar(f, bounds=(0, 1), method="bounded", options={"xatol": 1e-10})
        assert found == pytest.approx(best.x, abs=1e-6)


@pytest.mark.parametrize(
    ("n_source", "n_target", "distance", "expected"),
    [
        (2500, 250, 0.715, 0.17135),
        (2500, 1000, 0.715, 0.53138),
        (1e9, 3130, 0.715, 1),
        (100, 0, 0.7, 0),
        (100, 0, 0, 0),
        (0, 100, 0.7, 1),
        (0, 100, 0, 1),
        (300, 100, 0, 0.25),
    ],
)
def test_optimal_alpha_at_known_points(n_source, n_target, distance, expected):
    setting = {"n_source": n_source, "n_target": n_target, "distance": distance}
    alpha = bounds.optimal_alpha(**setting)
    assert isinstance(alpha, float)
    assert alpha == pytest.approx(expected, abs=5e-6)
    curve = bounds.equation1(alpha=np.linspace(0, 1, 101), **setting).value
    assert bounds.equation1(alpha=alpha, **setting).value <= curve.min() < np.inf


def test_phase_transition():
    assert round(bounds.phase_transition(distance=0.715)) == 3130
    assert bounds.optimal_alpha(n_source=1e6, n_target=3129, distance=0.715) < 1
    assert bounds.phase_transition(distance=0) == np.inf


def test_labels_needed_are_the_fewest_that_reach_the_bound():
    settings = random_settings()
    del settings["n_target"]
    goal = np.random.default_rng(1).uniform(0.1, 2, 300)
    needed = bounds.target_labels_needed(bound=goal, **settings)

    def least(n_target):
        alpha = bounds.optimal_alpha(n_target=n_target, **settings)
        return bounds.equation1(alpha=alpha, n_target=n_target, **settings).value

    assert 0 < np.mean(needed == 0) < 1
    assert np.all(least(needed) <= goal)
    assert np.all((least(np.maximum(needed - 1, 0)) > goal)[needed > 0])


def test_theorems_and_lemmas_have_the_printed_values():
    shift = {"divergence": 0.3, "joint_error": 0.02}
    first = bounds.theorem1(source_error=0.1, n_unlabeled=1e6, **shift, **CLASS)
    assert first.value == pytest.approx(0.1 + 0.15 + UNLABELED + 0.02)
    assert bounds.lemma1(alpha=0.4, **shift).value == pytest.approx(0.6 * 0.17)
    assert bounds.lemma2(alpha=0.4, **SIZES, **CLASS).value == pytest.approx(ESTIMATION)
    second = bounds.theorem2(alpha=0.4, n_unlabeled=1e6, **SIZES, **shift, **CLASS)
    assert second.terms == pytest.approx(
        {
            "estimation": 2 * ESTIMATION,
            "distance": 1.2 * 0.15,
            "joint_error": 1.2 * 0.02,
            "distance_estimation": 1.2 * UNLABELED,
        }
    )
    third = bounds.theorem3(domain_weights=[0.6, 0.4], n_rows=[3000, 1000], **shift, **CLASS)
    assert third.value == pytest.approx(2 * ESTIMATION + 2 * 0.17)
    assert float(bounds.dmm_theorem1(source_error=0.1, mmd2=0.03)) == pytest.approx(0.16)


def test_mixture_bound_contains_equation_1():
    alpha = np.linspace(0, 1, 5)
    mixture = bounds.mixture_bound(
        domain_weights=np.c_[1 - alpha, alpha], n_rows=[3000, 1000], distance=(1 - alpha) * 0.7
    )
    np.testing.assert_allclose(
        mixture.value, bounds.equation1(alpha=alpha, distance=0.7, **SIZES).value
    )


def test_terms_broadcast_to_one_shape():
    found = bounds.equation1(alpha=0.5, n_source=[[10], [20]], n_target=5, distance=[0, 0.5, 1])
    assert {term.shape for term in found.terms.values()} == {found.vacuous.shape} == {(2, 3)}


def test_a_bound_says_what_it_omits_and_when_it_is_empty():
    setting = {"source_error": 0.1, "divergence": 0.2, "vc_dimension": 10}
    loose, tight = (bounds.theorem1(n_unlabeled=n, **setting) for n in (100, 1e7))
    assert loose.vacuous
    assert "says nothing" in str(loose)
    assert "says nothing" not in str(tight)
    assert "joint error λ" in str(tight)
    assert not bounds.theorem1(n_unlabeled=100, joint_error=0, **setting).omits
    assert "unknown constant" in str(bounds.dmm_theorem1(source_error=0, mmd2=0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": [0.5, 1.5]}, r"alpha must be in \[0, 1\]; got 1.5"),
        ({"distance": np.nan}, "distance must be"),
        ({"n_source": -1}, "n_source must be"),
        ({"n_source": 0, "n_target": 0}, "no labelled rows"),
        ({"complexity": 0}, "complexity must be"),
        ({"alpha": "half"}, "alpha must hold numbers"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        bounds.equation1(**{"alpha": 0.5, "distance": 0.5} | SIZES | change)


@pytest.mark.parametrize(
    ("weights", "message"), [([1], "has 1 domains"), ([1, 1], "sum to 1"), ([2, -1], "got -1")]
)
def test_bad_domain_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        bounds.mixture_bound(domain_weights=weights, n_rows=[5, 5], distance=0)
