import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm

from shiftmatch import domain_distance, domain_distance_details, domain_distance_matrix


def pair(shift, n_first=400, n_second=400, seed=0):
    rng = np.random.default_rng(seed)
    X, Y = rng.standard_normal((n_first, 4)), rng.standard_normal((n_second, 4))
    Y[:, 2] += shift
    return X, Y


def test_rises_from_0_to_1_with_the_shift():
    distances = [domain_distance(*pair(shift), random_state=0) for shift in (0, 1, 3, 30)]
    assert type(distances[0]) is float
    assert distances == sorted(distances)
    assert 0 <= distances[0] < 0.1
    assert 0.99 < distances[-1] <= 1


@pytest.mark.parametrize("sizes", [(2000, 200), (200, 2000)])
def test_domains_count_equally_whatever_their_sizes(sizes):
    assert domain_distance(*pair(0, *sizes), random_state=0) < 0.1
    even = domain_distance(*pair(2, 1000, 1000), random_state=0)
    assert domain_distance(*pair(2, *sizes), random_state=0) == pytest.approx(even, abs=0.07)


def test_held_out_rows_expose_a_classifier_that_memorises():
    X, Y = np.random.default_rng(0).standard_normal((2, 100, 1000))
    assert domain_distance(X, Y, random_state=0) < 0.1


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * 1e-3,
        lambda X: X * 1e-200,
        lambda X: X * 1e200,
        lambda X: (X * 1e4).astype(np.float32),
        lambda X: (X + 100).astype(np.float32),
        lambda X: sparse.csr_matrix(X + 100),
        lambda X: sparse.csc_array(X * 7),
    ],
)
def test_units_origin_and_format_change_nothing(change):
    X, Y = pair(1.5)
    found = domain_distance(change(X), change(Y), random_state=0)
    assert found == pytest.approx(domain_distance(X, Y, random_state=0), abs=0.005)


def test_inputs_are_left_alone_and_the_seed_repeats():
    X, Y = pair(1)
    assert domain_distance(X, Y, 3) == domain_distance(X, Y, 3)
    np.testing.assert_array_equal([X, Y], pair(1))


@pytest.mark.parametrize("rows", [np.ones((9, 2)), sparse.csr_matrix((9, 2))])
def test_constant_rows_are_at_distance_0(rows):
    assert domain_distance(rows, rows[:2], 0) == pytest.approx(0, abs=1e-9)


def test_details_match_two_gaussians():
    X, Y = (pd.DataFrame(rows, columns=list("abcd")) for rows in pair(2, 2000, 2000))
    found = domain_distance_details(X, Y, 0)
    assert found.distance == domain_distance(X, Y, 0)
    assert found.error == pytest.approx(norm.cdf(-1), abs=0.015)
    assert found.proxy_a_distance == pytest.approx(2 * (1 - 2 * found.error))
    assert found.features.index[0] == "c"
    assert found.features.loc["c"].tolist() == pytest.approx([1, 2], abs=0.1)


def test_standard_error_matches_the_spread_between_samples():
    results = [domain_distance_details(*pair(2, 150, 150, seed), seed) for seed in range(25)]
    spread = np.std([result.distance for result in results], ddof=1)
    assert np.mean([result.standard_error for result in results]) == pytest.approx(spread, rel=0.35)


def test_matrix_is_labelled_symmetric_and_taken_at_one_size():
    rng = np.random.default_rng(0)
    sizes, shifts = {"home": 600, "small": 30, "large": 600}, {"home": 0, "small": 1, "large": 1}
    domains = {k: rng.standard_normal((n, 300)) + 0.25 * shifts[k] for k, n in sizes.items()}
    matrix = domain_distance_matrix(domains, 0)
    assert list(matrix.index) == list(matrix.columns) == list(domains)
    np.testing.assert_array_equal(matrix, matrix.T)
    assert not np.diag(matrix).any()
    assert matrix.loc["home", "large"] == pytest.approx(matrix.loc["home", "small"], abs=0.1)
    assert matrix.loc["home", "large"] < domain_distance(domains["home"], domains["large"], 0) - 0.2


X, Y = pair(1, 10, 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: domain_distance(X, Y[:1]), "Y has one row"),
        (lambda: domain_distance(X[:0], Y), "X is not usable"),
        (lambda: domain_distance(X, Y * np.nan), "Y is not usable"),
        (lambda: domain_distance(X, Y[:, :2]), "Y has 2 features"),
        (lambda: domain_distance_details(X, Y, feature_names=["a"]), "1 names for 4"),
        (lambda: domain_distance_matrix([X]), "at least two"),
        (lambda: domain_distance_matrix({"a": X, "b": Y[:1]}), "domain 'b' has one row"),
        (lambda: domain_distance_matrix([X, Y[:, :2].tolist()]), "domain 1 has 2 features"),
        (lambda: domain_distance_matrix([X, Y], n_rows=11), "smallest domain has 10"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
