"""Where OSQP beats the matrix-free weight solver. This sets ``match_weights(solver="auto")``.

Each cell is the matrix-free solver's time over OSQP's, so OSQP wins above 1. Both run on one
thread, and the times are the process's CPU time. A mark names a solver that did not converge.
"""

import argparse
import warnings
from time import process_time

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from shiftmatch import match_weights
from shiftmatch.datasets import make_shifted

from .tables import print_header, print_row

_MARKS = {"matrix-free": "†", "osqp": "‡"}


def time_solver(task, ridge, solver):
    """Return the CPU seconds, and whether the solver converged."""
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(1):
        warnings.simplefilter("always", ConvergenceWarning)
        start = process_time()
        match_weights(task.X_source, task.X_target, ridge=ridge, solver=solver)
        elapsed = process_time() - start
    return elapsed, not any(warning.category is ConvergenceWarning for warning in caught)


def cell(task, ridge):
    runs = {solver: time_solver(task, ridge, solver) for solver in _MARKS}
    marks = "".join(_MARKS[solver] for solver, (_, converged) in runs.items() if not converged)
    return f"{runs['matrix-free'][0] / runs['osqp'][0]:.3g}{marks}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[30, 100, 300, 1000, 2000])
    parser.add_argument("--features", nargs="+", type=int, default=[4, 32])
    parser.add_argument("--ridges", nargs="+", type=float, default=[1e-2, 1e-3, 1e-4, 1e-5, 0])
    options = parser.parse_args(arguments)
    cell(make_shifted(10, 10, random_state=0), 1.0)  # loads OSQP
    print_header("features", "rows", *(f"ridge {ridge:g}" for ridge in options.ridges))
    for n_features in options.features:
        for n_rows in options.rows:
            task = make_shifted(n_rows, n_rows, n_features, random_state=0)
            print_row(n_features, f"{n_rows:,}", *(cell(task, ridge) for ridge in options.ridges))
    print("\n" + "; ".join(f"{mark} {solver} did not converge" for solver, mark in _MARKS.items()))


if __name__ == "__main__":
    main()
