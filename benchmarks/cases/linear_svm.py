"""WeightedLinearSVC against scikit-learn's LinearSVC(loss="hinge"), to the same duality gap.

LinearSVC has no duality gap to stop on, and does not return its multipliers. Before any timing,
`peer_tolerances` finds the loosest ``tol`` at which its objective is within GAP of the optimum.
That favours the peer: it is told when to stop, and proves nothing.
"""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from shiftmatch import WeightedLinearSVC
from shiftmatch.mixing.domain_weights import row_weights

from .case import Case, Peer

GAP = 1e-4
ALPHAS = np.linspace(0, 1, 21)
TARGET_SHARE = 0.1


def draw_counts(rng, groups, frequencies):
    """Return the term counts of texts; text i draws about 120 from ``frequencies[groups[i]]``."""
    lengths = 1 + rng.poisson(120 * rng.lognormal(-0.125, 0.5, len(groups)))
    rows = np.repeat(np.arange(len(groups)), lengths)
    terms = np.empty_like(rows)
    for group, odds in enumerate(frequencies):
        drawn = groups[rows] == group
        terms[drawn] = rng.choice(len(odds), drawn.sum(), p=odds / odds.sum())
    shape = len(groups), frequencies.shape[1]
    return sparse.csr_matrix((np.ones(len(rows)), (rows, terms)), shape=shape)


def make_text(n_rows=100_000, n_terms=50_000, seed=0):
    """Return TF-IDF rows of about 110 Zipf-distributed terms, and labels ±1.

    The labels follow a noisy linear rule. The last tenth of the rows are the target, where the
    rule is somewhat different.
    """
    rng = np.random.default_rng(seed)
    frequency = rng.permutation(1 / (np.arange(n_terms) + 10.0))
    counts = draw_counts(rng, np.zeros(n_rows, int), frequency[None])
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


def objective(plane, X, y, weights):
    coef, intercept = plane
    losses = np.maximum(1 - y * (X @ coef + intercept), 0)
    return (coef @ coef + intercept**2) / 2 + weights @ losses


def fit_plane(model, X, y, weights):
    model.fit(X, y, weights)
    return model.coef_[0].copy(), model.intercept_[0]


def peer_model(tol):
    return LinearSVC(loss="hinge", tol=tol, max_iter=100_000, random_state=0)


def peer_tolerances(X, y, all_weights):
    """Yield for each set of weights the loosest power of 2 that brings LinearSVC within GAP.

    Each search starts one step looser than the last one ended, and so takes about two fits.
    """
    reference, tol = WeightedLinearSVC(tol=GAP / 20, warm_start=True), 1.0
    for weights in all_weights:
        below_optimum = reference.fit(X, y, weights).objective_[0] * (1 - reference.tol)
        goal = below_optimum * (1 + GAP)
        while objective(fit_plane(peer_model(tol), X, y, weights), X, y, weights) > goal:
            tol /= 2
            if tol < 1e-9:
                raise RuntimeError("LinearSVC did not reach the optimum.")
        yield tol
        tol *= 2


class TextFits(Case):
    """One fit, or a path of 21 α that we start warm and the peer cannot."""

    measure, tolerance = "relative error of the objective", GAP

    def __init__(self, path):
        self.path, self.name = path, "linear-svc/path" if path else "linear-svc/fit"

    def setup(self, small):
        self.X, self.y = make_text(600, 2000) if small else make_text()
        self.weights = path_weights(len(self.y)) if self.path else [np.ones(len(self.y))]

    def run(self):
        return self._planes([WeightedLinearSVC(tol=GAP, warm_start=True)] * len(self.weights))

    def peers(self):
        def prepare(_):
            tolerances = peer_tolerances(self.X, self.y, self.weights)
            return partial(self._planes, [peer_model(tol) for tol in tolerances])

        return [Peer("LinearSVC", prepare, 3 if self.path else 1.5)]

    def difference(self, ours, theirs):
        return max(
            abs(objective(a, self.X, self.y, w) / objective(b, self.X, self.y, w) - 1)
            for a, b, w in zip(ours, theirs, self.weights, strict=True)
        )

    def _planes(self, models):
        pairs = zip(models, self.weights, strict=True)
        return [fit_plane(model, self.X, self.y, weights) for model, weights in pairs]


CASES = [TextFits(path=False), TextFits(path=True)]
