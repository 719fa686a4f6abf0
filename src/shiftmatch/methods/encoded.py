"""Numbers in which to compare the domains, for methods whose estimator gets X as given."""

import numpy as np
from sklearn import config_context

from shiftmatch.base.domains import Domains
from shiftmatch.base.given import is_table, take_given
from shiftmatch.base.rows import take_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_magnitude
from shiftmatch.tables.encoder import TableEncoder, encode_domains


def encoded_domains(domains: Domains, used: Array) -> list[Rows]:
    """Return the used source rows, and the target's. A table is encoded, as is one with gaps."""
    given = domains.X_given, domains.X_unlabeled_given
    if any(is_table(X) or _has_gaps(X) for X in given):
        with config_context(transform_output="default"):
            return encode_domains(TableEncoder(), take_given(given[0], used), None, given[1])
    sides = [take_rows(domains.X, used), domains.X_unlabeled]
    for rows, name in zip(sides, ("X", "X_target"), strict=True):
        check_magnitude(rows, name)
    return sides


def _has_gaps(X: Rows) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind == "f" and bool(np.isnan(X.min()))
