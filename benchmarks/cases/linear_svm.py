"""WeightedLinearSVC against scikit-learn's LinearSVC(loss="hinge"), to the same duality gap.

LinearSVC has no duality gap to stop on, and does not return its multipliers. Before any timing,
`peer_tolerance` finds the loosest ``tol`` at which its objective is within GAP of the optimum.
That favours the peer: it is told when to stop, and proves nothing.

    python benchmarks/cases/linear_svm.py [N_ROWS]    prints CPU times, as a quick look
"""

import sys
import time

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from shiftmatch import WeightedLinearSVC
from shiftmatch.mixing.shares import row_weights

GAP = 1e-4
ALPHAS = np.linspace(0, 1, 21)
TARGET_SHARE = 0.1


def make_text(n_rows=100_000, n_terms=50_000, seed=0):
    """Return TF-IDF rows of about 110 Zipf-distributed terms, and labels ±1.

    The labels follow a noisy linear rule. The last tenth of the rows are the target, where the
    rule is somewhat different.
    """
    rng = np.random.default_rng(seed)
    frequency = 1 / (np.arange(n_terms) + 10.0)
    lengths = 1 + rng.poisson(120 * rng.lognormal(-0.125, 0.5, n_rows))
    terms = rng.choice(rng.permutation(n_terms), lengths.sum(), p=frequency / frequency.sum())
    entries = np.ones(len(terms)), (np.repeat(np.arange(n_rows), lengths), terms)
    counts = sparse.csr_matrix(entries, shape=(n_rows, n_terms))
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts)

    rules = rng.standard_normal((n_terms, 2)) * (rng.random((n_terms, 2)) < 0.1)
    shared, own = (X @ rules).T
    scores = shared + 0.5 * own * in_target(n_rows)
    noise = 0.3 * scores.std() * rng.standard_normal(n_rows)
    return X, np.where(scores + noise > np.median(scores), 1, -1)


def in_target(n_rows):
    return np.arange(n_rows) >= (1 - TARGET_SHARE) * n_rows


def path_weights(n_rows):
    """Return the row weights of each α, as AlphaWeightedClassifier gives them."""
    groups = in_target(n_rows).astype(int)
    return [row_weights(groups, np.array([1 - alpha, alpha]), np.ones(n_rows)) for alpha in ALPHAS]


def objective(model, X, y, weights=1.0):
    losses = np.maximum(1 - y * model.decision_function(X), 0)
    return (np.square(model.coef_).sum() + model.intercept_[0] ** 2) / 2 + (weights * losses).sum()


def fit_ours(X, y, weights=None):
    return WeightedLinearSVC(tol=GAP).fit(X, y, weights)


def fit_peer(X, y, tol, weights=None):
    return LinearSVC(loss="hinge", tol=tol, max_iter=100_000, random_state=0).fit(X, y, weights)


def path_ours(X, y):
    """Fit every α, each from the one before, as alpha_error_curve does."""
    model = WeightedLinearSVC(tol=GAP, warm_start=True)
    return [model.fit(X, y, weights).coef_ for weights in path_weights(len(y))]


def path_peer(X, y, tolerances):
    pairs = zip(tolerances, path_weights(len(y)), strict=True)
    return [fit_peer(X, y, tol, weights).coef_ for tol, weights in pairs]


def peer_tolerance(X, y, weights=None, start=1.0):
    """Return the largest of start, start/2, … at which LinearSVC is within GAP of the optimum."""
    weights = np.ones(len(y)) if weights is None else weights
    optimum = WeightedLinearSVC(tol=GAP / 100).fit(X, y, weights).objective_[0]
    for tol in start / 2.0 ** np.arange(30):
        if objective(fit_peer(X, y, tol, weights), X, y, weights) <= optimum * (1 + GAP):
            return float(tol)
    raise RuntimeError("LinearSVC did not reach the optimum.")


def peer_path_tolerances(X, y):
    """Return `peer_tolerance` for each α. This takes many times as long as the path."""
    return [peer_tolerance(X, y, weights) for weights in path_weights(len(y))]


def _cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    X, y = make_text(*map(int, sys.argv[1:2]))
    for name, ours, peer, calibrate in [
        ("one fit", fit_ours, fit_peer, peer_tolerance),
        ("21 α", path_ours, path_peer, peer_path_tolerances),
    ]:
        tol = calibrate(X, y)
        mine, theirs = _cpu_seconds(ours, X, y), _cpu_seconds(peer, X, y, tol)
        print(f"{name}: {mine:.2f} s against {theirs:.2f} s ({theirs / mine:.1f}×), peer tol {tol}")
