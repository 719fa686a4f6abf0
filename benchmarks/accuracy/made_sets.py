"""Generated sets for ablation.py. Each stands for a case that the real sets lack."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from shiftmatch.datasets import Task, make_shifted


def _divided(X, y, n_source, offset=0):
    return Task("made", X[:n_source], y[:n_source], X[n_source:] + offset, y[n_source:])


def _many_clusters(seed):
    X, y = make_classification(
        50_000, 48, n_informative=12, n_clusters_per_class=4, flip_y=0.05, random_state=seed
    )
    return _divided(scale(X), y, 40_000, 0.1)


def _many_steps(seed):
    """These suit trees, and not kernels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50_000, 24))
    steps = np.sign(np.sin(3 * X[:, :5])).sum(axis=1)
    return _divided(X, np.int64(steps > rng.normal(size=len(X))), 40_000)


def _many_words(seed):
    rng, y = np.random.default_rng(seed), np.arange(40_000) % 2
    words = rng.integers(4000, size=(len(y), 20))
    words += (rng.random(words.shape) < 0.3) * (y[:, None] - words % 2)
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), 20 * np.arange(len(y) + 1)))
    return Task("made", X[:30_000], y[:30_000], X[30_000:], y[30_000:])


def _other_unit(seed):
    """One column of the target has another zero, far from the source's."""
    task = make_shifted(500, 500, 10, shift=0, random_state=seed)
    return replace(task, X_target=task.X_target + 100 * np.eye(10)[0])


def _stuck_sensor(seed):
    """In the target, one column has another zero, and a useful one holds only faint noise."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1000, 5)), rng.integers(2, size=1000)
    X[:, 1:3] += np.outer(y - 0.5, [2, 2])
    X[500:, 1] = 1e-3 * rng.normal(size=500)
    return _divided(X, y, 500, 100 * np.eye(5)[0])


def _slight_drift(seed):
    """A column moves a little under mixed classes, which resembles a change of their shares."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 5))
    X[350:, 0] += 0.6
    return _divided(X, np.int64(X[:, :3] @ [1.5, 0.8, 0.8] > rng.logistic(size=len(X))), 350)


def _other_shares(n_target, offset, seed):
    """Adapting does no harm here, so it should give no warning."""
    task = make_shifted(500, 500, 12, n_classes=3, shift=0, random_state=seed)
    chances = 1 + (task.y_target == 1)
    rows = np.random.default_rng(seed).choice(500, n_target, p=chances / chances.sum())
    return replace(task, X_target=task.X_target[rows] + offset, y_target=task.y_target[rows])


def _rare(share, offset, n_rows, seed):
    rng, y = np.random.default_rng(seed), np.int64(np.arange(2 * n_rows) % round(1 / share) == 0)
    X = rng.normal(size=(len(y), 6)) + np.outer(y, [1.2, 0.6, 0, 0, 0, 0])
    return _divided(X, y, n_rows, offset * np.eye(6)[-1])


def _sites(offsets, n_rows, seed):
    """Return a task and its domains. Each site has an offset, and the last is the target."""
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(offsets)), n_rows)
    site = np.r_[site, np.full(300, site[-1])]
    X, y = rng.normal(size=(len(site), 5)), rng.integers(2, size=len(site))
    X[:, 0] += 3.5 * y + np.take(offsets, site)
    return _divided(X, y, np.argmax(site)), site[: np.argmax(site)]


# Each is a function of a seed.
LARGE = {
    "many clusters": _many_clusters,
    "many steps": _many_steps,
    "many words": _many_words,
    "many shifted rows": lambda seed: make_shifted(32_000, 10_000, 32, random_state=seed),
    "very many rows": lambda seed: make_shifted(160_000, 10_000, 16, shift=0.5, random_state=seed),
}
SMALL = {
    "another unit": _other_unit,
    "a stuck sensor": _stuck_sensor,
    "a slight drift": _slight_drift,
    "other shares": partial(_other_shares, 500, 2),
    "other shares, few rows": partial(_other_shares, 30, 2),
    "a very rare class, shifted": partial(_rare, 0.002, 5, 6000),
    "a rare class": partial(_rare, 0.05, 0, 1500),
    "sites around the target": partial(_sites, [-5, -2, 2, 5, 0], 150),
    "tiny sites": partial(_sites, [0, 0.5, -0.5, 1], 12),
    "like sites, and a moved target": partial(_sites, [0, 0, 0, 0, 4], 150),
}
