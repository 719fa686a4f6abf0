"""Plain NumPy versions of what the core computes."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)


def gaussian(X, Y, gamma):
    return np.exp(-gamma * cdist(dense(X), dense(Y), "sqeuclidean"))


def finite_difference(function, A, step=1e-6):
    gradient = np.zeros_like(A)
    for index in np.ndindex(A.shape):
        nudge = np.zeros_like(A)
        nudge[index] = step
        gradient[index] = (function(A + nudge) - function(A - nudge)) / (2 * step)
    return gradient
