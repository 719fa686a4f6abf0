"""What a fit will cost, known before the costly part starts."""

import time

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.memory import machine_memory
from shiftmatch.base.types import Rows
from shiftmatch.base.warn import warn
from shiftmatch.dmm.settings import Settings
from shiftmatch.kernels.engine import kernel_sum
from shiftmatch.kernels.tasks import TASKS_PER_THREAD
from shiftmatch.kernels.threads import thread_count
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.kernel_cells import largest_cell

_MB = 2**20
_CACHE_MB = 256
_LONG_SECONDS = 60
_SHORT_ROWS = 30_000  # no exact fit of fewer rows is worth timing


def cache_within_budget(labelled: Dataset, n_unlabelled: int, settings: Settings) -> float:
    """Return the megabytes left for each SVM's cache, or refuse a fit that cannot be held."""
    needed = working_memory_mb(labelled, n_unlabelled, settings)
    budget = settings.memory_mb or machine_memory() / _MB
    if needed <= budget:
        return min(_CACHE_MB, (budget - needed) / max(len(settings.machines), thread_count()))
    options = [f"memory_mb={np.ceil(needed):.0f} if the machine has it"] * bool(settings.memory_mb)
    if labelled.X.dtype != np.float32:
        options.append("float32 input")
    if settings.batch_size is None:
        options.append("a batch_size")
    if settings.n_landmarks is None:
        options.append("n_landmarks=512 (less accurate)")
    limit = "memory_mb allows" if settings.memory_mb else "this machine has"
    raise MemoryError(
        f"This fit needs about {needed:,.0f} MB beside its input, but {limit} {budget:,.0f} MB. "
        f"Use {', '.join(options) + ', or ' * bool(options)}fewer rows, columns or classes."
    )


def working_memory_mb(labelled: Dataset, n_unlabelled: int, settings: Settings) -> float:
    """Estimate the peak of what a fit allocates, without the cache."""
    X, n_classes = labelled.X, labelled.n_classes
    n, m, item = len(labelled), n_unlabelled + len(labelled) - labelled.n_source, X.dtype.itemsize
    sampled = sum(min(count, settings.sample_rows or count) for count in (n, m))
    machines = len(settings.machines) if m else 0
    r = min(X.shape[1], settings.n_components or 64)
    basis = min(X.shape[1], max(r, defaults.current.directions))
    used_columns = min(X.shape[1], 2 * sampled * _row_bytes(X) / item)
    landmarks = min(settings.n_landmarks or 0, n + m)
    support_vectors = landmarks or n
    total = (
        (4 * sampled + support_vectors) * _row_bytes(X)
        + (used_columns * (4 + machines) + sampled * 4) * basis * 8
        + X.shape[1] * (r * item + 64)
        + machines * (sampled * (3 * r * item + n_classes * 96) + n * (r * item + n_classes * 8))
        + (n + m) * (r * item * (4 if m else 0) + n_classes * 64 + 160)
        + landmarks**2 * 100
    )
    if settings.in_cells and n > defaults.current.exact_rows:
        waiting = (TASKS_PER_THREAD * thread_count() + 2) * largest_cell()
        total += min(waiting, 3 * n) * (_row_bytes(X) + basis * item + n_classes * 24)
        total += min(n, defaults.current.linear_rows) * basis * 24
        # Each member's duals, twice over; the focused anchor's rows and its support vectors.
        total += n * ((machines + 3) * (n_classes * 24 + 24) + 2 * basis * item * bool(machines))
        total += (min(X.shape[1], 2 * used_columns) * basis + X.shape[1] * n_classes) * 32
        total += n * _row_bytes(X) * (not labelled.in_source.all())
    return 32 + total / _MB


def warn_if_long(data: Dataset, n_unlabelled: int, svm: WeightedSVC, settings: Settings) -> None:
    """Time a small kernel pass, and scale it up to an exact fit of SVMs like this one."""
    total, X = len(data) + n_unlabelled, data.X[: defaults.current.sample_rows]
    if total < _SHORT_ROWS:
        return
    # An SVM costs about one pass of all rows against each machine's support vectors.
    passes = np.count_nonzero(svm.dual_coef_) / svm.shape_fit_[0]
    seconds = passes * len(data) ** 2 * _seconds_per_pair(X)
    if total > data.n_source:
        projected = np.zeros((X.shape[0], min(X.shape[1], 16)), X.dtype)
        # Every round has all rows, and a line search of several SVMs.
        pairs = 4 * (settings.n_rounds or 8) * total**2
        seconds += len(settings.machines) * passes * pairs * _seconds_per_pair(projected)
    if seconds > _LONG_SECONDS:
        warn(
            f"This exact fit of {total:,} rows will take roughly {seconds / 60:,.0f} min. "
            "A batch_size would make its time near-linear in the rows."
        )


def _seconds_per_pair(X: Rows) -> float:
    start = time.perf_counter()
    kernel_sum(X, X[:], np.ones(X.shape[0]), 1e-9)
    return (time.perf_counter() - start) / X.shape[0] ** 2


def _row_bytes(X: Rows) -> float:
    if sparse.issparse(X):
        return X.nnz / X.shape[0] * (X.dtype.itemsize + 4)
    return X.shape[1] * X.dtype.itemsize
