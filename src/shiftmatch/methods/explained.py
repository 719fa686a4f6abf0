"""How much of the difference between the domains a change of class shares explains.

D(q) is the unbiased squared MMD between the target and the source's classes, mixed in the shares q.
If only the shares have changed, from p to q, then D(q) is 0 but for sampling error. The part that
is explained is 1 − D(q) / D(p), where D(q) is first lowered by two of its standard errors. As an
estimate of q errs too, D is taken at its least on the line from p through that estimate.
"""

import numpy as np

from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.methods.evidence import gaussian_gram, merge_repeats

_MOST_ROWS = 1000  # of each domain
_STANDARD_ERRORS = 2


def explained_part(
    source: Rows, codes: Array, weights: Array, target: Rows, estimate: Array
) -> float:
    """Return it, from 0 to 1."""
    k = len(estimate)
    shares = np.bincount(codes, weights, k) / weights.sum()
    # Each class gets as many rows, since one that is rare in the source may fill the target.
    chosen = np.concatenate(
        [spaced_rows(np.flatnonzero(codes == code), -(-_MOST_ROWS // k)) for code in range(k)]
    )
    target = spaced_rows(target, _MOST_ROWS)
    rows = stack_rows(source[chosen], target).astype(np.float64, copy=False)
    K = gaussian_gram(rows, np.float32)  # its rounding is far under the sampling error
    groups = np.r_[codes[chosen], np.full(target.shape[0], k)]
    masses = np.abs(merge_repeats(rows, np.r_[weights[chosen], -np.ones(target.shape[0])], groups))
    masses /= np.bincount(groups, masses)[groups]
    own = np.eye(k + 1)[groups]
    members = own * masses[:, None]

    to_groups = K @ members.astype(K.dtype)
    gram = members.T @ to_groups
    # Centred in each group, K is that of the sampling error, whose diagonal biases an MMD.
    left, right = np.c_[to_groups, own], np.c_[own, to_groups - gram[groups]]
    K -= left.astype(K.dtype) @ right.T.astype(K.dtype)
    kept = np.maximum(1 - np.bincount(groups, masses**2), 1e-9)
    gram -= np.diag(np.bincount(groups, masses**2 * K.diagonal()) / kept)

    before, step = np.r_[shares, -1], np.r_[estimate - shares, 0]
    slope, curvature = before @ gram @ step, step @ gram @ step
    longest = np.min(shares / np.maximum(-step[:k], 1e-12), initial=1e12, where=step[:k] < 0)
    after = before + step * (np.clip(-slope / curvature, 0, longest) if curvature > 0 else 1)
    np.fill_diagonal(K, 0)
    squares = np.square(members @ after).astype(K.dtype)
    error = np.sqrt(2 * squares @ np.square(K, out=K) @ squares)
    rest = after @ gram @ after - _STANDARD_ERRORS * error
    return float(1 - rest / max(before @ gram @ before, rest)) if rest > 0 else 1.0
