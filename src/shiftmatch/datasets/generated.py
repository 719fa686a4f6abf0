"""Shifted problems that need no download."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from shiftmatch.base.rows import row_blocks
from shiftmatch.base.types import Array, Seed
from shiftmatch.base.validation import check_count, check_number, seeded_generator
from shiftmatch.datasets.task import Task

_CLUSTERS_PER_CLASS = 3
_MAX_INFORMATIVE = 8
_CLUSTER_SPREAD = 1.5  # of the clusters' centres, in units of the noise around them
_MAX_VALUES = 1 << 33

# Completes the sentence "The scanner ...", for whoever shows these digits to state.
SCANNER_CHANGE = (
    "blurs by 0.6 pixels, has 60% of the contrast, lights the page unevenly "
    "(0 to 6 of 16 grey levels, left to right) and adds noise of 0.5 levels"
)


def make_shifted(
    n_source: int = 1000,
    n_target: int = 1000,
    n_features: int = 20,
    *,
    n_classes: int = 2,
    shift: float = 1.0,
    dtype: DTypeLike = np.float64,
    random_state: Seed = None,
) -> Task:
    """Generate a classification task with two shifted domains, in time linear in its size.

    Each class is three overlapping Gaussian clusters in up to 8 informative directions. Two things
    differ between the domains, one for each half of a Distribution Matching Machine:

    - *Which rows occur.* Each class's clusters have other shares in the target.
    - *A spurious cue.* Half of the other directions, at most 8, carry an offset that follows the
      class in the source. In the target it fades, and all rows move along those directions.

    The rest is noise, and one rotation mixes all directions. Classes are equally likely in both
    domains, and rows are in random order.

    Parameters
    ----------
    n_source, n_target : int, default=1000
    n_features : int, default=20
    n_classes : int, default=2
    shift : float, default=1.0
        How far the domains differ. At 0 they have one distribution.
    dtype : {float64, float32}, default=float64
    random_state : int or RandomState, optional
        The distributions depend on the seed, but not on ``n_source``, ``n_target`` or ``dtype``.

    Returns
    -------
    Task
    """
    sizes = check_count(n_source, "n_source"), check_count(n_target, "n_target")
    n_features = check_count(n_features, "n_features")
    n_classes = check_count(n_classes, "n_classes", 2)
    shift = check_number(shift, "shift", high=100)
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64; got {dtype}.")
    if (sum(sizes) + _CLUSTERS_PER_CLASS * n_classes) * n_features > _MAX_VALUES:
        raise ValueError(f"make_shifted makes at most {_MAX_VALUES:,} values; ask for fewer rows.")
    rng = seeded_generator(random_state)

    n_informative = min(_MAX_INFORMATIVE, (n_features + 1) // 2)
    n_spurious = min(_MAX_INFORMATIVE, (n_features - n_informative + 1) // 2)
    directions = np.linalg.qr(rng.standard_normal((n_features, n_informative + n_spurious)))[0].T
    informative, spurious = directions[:n_informative], directions[n_informative:]
    centres = rng.normal(0, _CLUSTER_SPREAD, (n_classes, _CLUSTERS_PER_CLASS, n_informative))
    centres = centres @ informative
    cues = rng.standard_normal((n_classes, 1, n_spurious))
    cues = (cues - cues.mean(axis=0)) @ spurious
    # Moving along one class's cue is what misleads a classifier that has learnt the cues.
    drift = shift * cues[0]
    tilt = np.exp(0.5 * shift * np.linspace(-1, 1, _CLUSTERS_PER_CLASS))
    source = _draw(rng, sizes[0], centres + cues, tilt, dtype)
    target = _draw(rng, sizes[1], centres + cues / (1 + shift) + drift, tilt[::-1], dtype)
    return Task("source->target", *source, *target)


def _draw(
    rng: np.random.Generator, n_rows: int, centres: Array, odds: Array, dtype: np.dtype
) -> tuple[Array, Array]:
    """Draw rows with unit noise around ``centres[class, cluster]``."""
    n_classes, n_clusters, n_features = centres.shape
    y = rng.permutation(n_rows) % n_classes
    cluster = rng.choice(n_clusters, n_rows, p=odds / odds.sum())
    X = np.empty((n_rows, n_features), dtype)
    for block in row_blocks(n_rows, n_features):
        means = centres[y[block], cluster[block]]
        X[block] = means + rng.standard_normal(means.shape, dtype=np.float32)
    return X, y


def load_scanned_digits(random_state: Seed = 0) -> Task:
    """Split scikit-learn's 8 × 8 digits in half, and pass one half through another scanner.

    The scanner is simulated. It blurs by 0.6 pixels, has 60% of the contrast, lights the page
    unevenly (0 to 6 of 16 grey levels, left to right) and adds noise of 0.5 levels.

    Returns
    -------
    Task
        898 source and 899 target rows of 64 grey levels, with no preprocessing.
    """
    rng = check_random_state(random_state)
    X, y = load_digits(return_X_y=True)
    X_source, X_target, y_source, y_target = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=rng
    )
    images = ndimage.gaussian_filter(X_target.reshape(-1, 8, 8), sigma=(0, 0.6, 0.6))
    images = 0.6 * images + np.linspace(0, 6, 8) + rng.normal(0, 0.5, images.shape)
    return Task("original->rescanned", X_source, y_source, images.reshape(-1, 64), y_target)
