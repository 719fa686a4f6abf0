# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""The inner loops of the linear SVM; ``linear_solver.py`` states the problem.

Rows arrive as CSR arrays. Dense rows are the same with no ``indices``. Every row ends in an
implied constant ``bias``, whose coefficient is the last entry of ``coef``. Nothing is checked here.
"""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address) ((void)0)
    #endif
    """
    void prefetch(const void* address) noexcept nogil

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    LOOK_AHEAD = 3  # rows; enough to hide the latency of memory
    CACHE_LINE = 64
    PREFETCH_BYTES = 1024  # the processor follows a longer row by itself


cdef inline double dot(
    const floating* data, const index* indices, int64_t start, int64_t stop, const double* coef
) noexcept nogil:
    # Four sums, because one would wait for each addition in turn.
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef int64_t k = start
    if indices == NULL:
        while k + 4 <= stop:
            a += data[k] * coef[k - start]
            b += data[k + 1] * coef[k + 1 - start]
            c += data[k + 2] * coef[k + 2 - start]
            d += data[k + 3] * coef[k + 3 - start]
            k += 4
    else:
        while k + 4 <= stop:
            a += data[k] * coef[indices[k]]
            b += data[k + 1] * coef[indices[k + 1]]
            c += data[k + 2] * coef[indices[k + 2]]
            d += data[k + 3] * coef[indices[k + 3]]
            k += 4
    while k < stop:
        a += data[k] * coef[k - start if indices == NULL else indices[k]]
        k += 1
    return (a + b) + (c + d)


cdef inline void add_row(
    const floating* data, const index* indices, int64_t start, int64_t stop,
    double factor, double* coef,
) noexcept nogil:
    cdef int64_t k = start, p, q, r, s
    cdef double a, b, c, d
    if indices == NULL:
        for k in range(stop - start):
            coef[k] += factor * data[start + k]
        return
    # A row's columns are distinct, so four can be read before any is written.
    while k + 4 <= stop:
        p, q, r, s = indices[k], indices[k + 1], indices[k + 2], indices[k + 3]
        a = coef[p] + factor * data[k]
        b = coef[q] + factor * data[k + 1]
        c = coef[r] + factor * data[k + 2]
        d = coef[s] + factor * data[k + 3]
        coef[p], coef[q], coef[r], coef[s] = a, b, c, d
        k += 4
    for k in range(k, stop):
        coef[indices[k]] += factor * data[k]


cdef inline void prefetch_bytes(const void* first, int64_t size) noexcept nogil:
    cdef int64_t line
    for line in range(min(size, <int64_t>PREFETCH_BYTES) // CACHE_LINE + 1):
        prefetch(<const char*>first + line * CACHE_LINE)


cdef inline uint64_t shuffle(int64_t* items, int64_t count, uint64_t state) noexcept nogil:
    """Fisher-Yates, on the high bits of Knuth's linear congruential generator."""
    cdef int64_t i, j
    for i in range(count - 1, 0, -1):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        j = <int64_t>((state >> 11) / 9007199254740992.0 * (i + 1))
        items[i], items[j] = items[j], items[i]
    return state


def squared_norms(const floating[::1] data, const int64_t[::1] starts, double[::1] out):
    """Set ``out`` to each row's squared length, without the bias."""
    cdef int64_t i, k
    cdef double total
    with nogil:
        for i in range(out.shape[0]):
            total = 0
            for k in range(starts[i], starts[i + 1]):
                total += <double>data[k] * data[k]
            out[i] = total


def score_rows(
    const floating[::1] data, const index[::1] indices, const int64_t[::1] starts, double bias,
    const double[::1] coef, double[::1] out,
):
    """Set ``out`` to each row's product with ``coef``."""
    cdef const index* columns = &indices[0] if indices.shape[0] else NULL
    cdef double intercept = bias * coef[coef.shape[0] - 1]
    cdef int64_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = dot(&data[0], columns, starts[i], starts[i + 1], &coef[0]) + intercept


def add_rows(
    const floating[::1] data, const index[::1] indices, const int64_t[::1] starts, double bias,
    const double[::1] factors, double[::1] coef,
):
    """Add each row, times its factor, to ``coef``."""
    cdef const index* columns = &indices[0] if indices.shape[0] else NULL
    cdef int64_t i
    with nogil:
        for i in range(factors.shape[0]):
            if factors[i] != 0:
                add_row(&data[0], columns, starts[i], starts[i + 1], factors[i], &coef[0])
                coef[coef.shape[0] - 1] += factors[i] * bias


def sweep(
    const floating[::1] data, const index[::1] indices, const int64_t[::1] starts, double bias,
    const double[::1] norms, const double[::1] signs, const double[::1] bounds,
    double[::1] duals, double[::1] coef, int64_t[::1] active,
    double dual_offset, double share, double slack, double reach,
    double goal, double budget, uint64_t seed,
):
    """Sweep the ``active`` rows in random order, updating ``duals`` and ``coef``.

    The last entry of ``coef`` takes ``share`` of each step, and of its distance to the value that
    the duals imply, ``dual_offset``, before each sweep.

    A row that rests on a bound, more than ``slack`` from the margin, leaves the active rows.
    After each sweep ``slack`` becomes ``reach`` times the root mean square violation. Sweeps stop
    once the rows' share of the duality gap is at most ``goal``, or the work reaches ``budget``.

    Returns the work done: entries read plus rows visited.
    """
    cdef const index* columns = &indices[0] if indices.shape[0] else NULL
    cdef double* offset = &coef[coef.shape[0] - 1]
    cdef int64_t count = active.shape[0], kept, moved, position, i, start, stop
    cdef double work = 0, gap, violation, excess, old, new, step
    with nogil:
        while work < budget:
            work += 1
            seed = shuffle(&active[0], count, seed)
            offset[0] += share * (dual_offset - offset[0])
            kept = moved = 0
            gap = violation = 0
            for position in range(count):
                if position + 2 * LOOK_AHEAD < count:
                    i = active[position + 2 * LOOK_AHEAD]
                    prefetch(&starts[i])
                    prefetch(&norms[i])
                    prefetch(&signs[i])
                    prefetch(&bounds[i])
                    prefetch(&duals[i])
                    i = active[position + LOOK_AHEAD]
                    start, stop = starts[i], starts[i + 1]
                    prefetch_bytes(&data[start], (stop - start) * sizeof(floating))
                    if columns != NULL:
                        prefetch_bytes(&columns[start], (stop - start) * sizeof(index))

                i = active[position]
                start, stop, old = starts[i], starts[i + 1], duals[i]
                work += stop - start + 1
                excess = dot(&data[0], columns, start, stop, &coef[0]) + bias * offset[0]
                excess = signs[i] * excess - 1
                if (old == 0 and excess > slack) or (old == bounds[i] and excess < -slack):
                    continue
                active[kept] = i
                kept += 1

                new = min(max(old - excess / (norms[i] + share * bias * bias), 0.0), bounds[i])
                if new != old:
                    gap += excess * (old if excess > 0 else old - bounds[i])
                    violation += excess * excess
                    moved += 1
                    duals[i] = new
                    step = (new - old) * signs[i]
                    add_row(&data[0], columns, start, stop, step, &coef[0])
                    dual_offset += step * bias
                    offset[0] += share * step * bias
            count = kept
            if not gap + (dual_offset - offset[0]) ** 2 / 2 > goal:
                break
            if moved:
                slack = reach * sqrt(violation / moved)
    return work
