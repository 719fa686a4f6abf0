"""Problems that are too large for a fit's sample, once `SMALL` has lowered its size."""

import dask.array as da
import numpy as np

SMALL = {
    "exact_rows": 600,
    "sampled_rows": 1500,
    "cell_rows": 500,
    "sample_rows": 300,
    "trial_rows": 400,
    "pilot_rows": 500,
    "boosting_rounds": 20,
    "learning_rate": 0.4,
}


def chessboard(n_rows, seed, squares=8):
    """So many squares that the sample alone cannot place them well."""
    X = np.random.default_rng(seed).uniform(0, squares, (n_rows, 2)).astype("f4")
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def blobs(n_rows, seed, offset=0.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    return (rng.normal(size=(n_rows, 4)) + np.c_[3 * y, 0 * y, 0 * y, 0 * y] + offset), y


def lazy(*arrays, rows=2000):
    return [da.from_array(each, chunks=(rows, *each.shape[1:])) for each in arrays]
