"""A kernel SVM with a bound for each row."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shiftmatch.base import defaults
from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.progress import showing_progress
from shiftmatch.base.rows import column_moments, product_in_blocks, take_rows
from shiftmatch.base.stored import Unchecked, require
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import (
    check_choice,
    check_count,
    check_fit_rows,
    check_flag,
    check_labels,
    check_new_rows,
    check_number,
    check_weights,
    encode_classes,
    seeded_generator,
)
from shiftmatch.kernels.engine import kernel_sum
from shiftmatch.kernels.landmarks import check_landmarks
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.partitions.arguments import sampled_arguments
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.partitions.population import AllRows
from shiftmatch.svm.cells import Cells
from shiftmatch.svm.kernel_cells import CellMachines, solve_in_cells
from shiftmatch.svm.kernel_dual import Machines, class_signs, solve_machines
from shiftmatch.svm.kernel_landmarks import solve_on_landmarks
from shiftmatch.svm.kernel_partitions import solve_on_partitions


class WeightedSVC(ClassifierMixin, BaseEstimator):
    """Support vector classifier in which row i's hinge loss counts ``C * sample_weight[i]``.

    More than two classes are fitted one against the rest. float32 rows are fitted in float32.

    Parameters
    ----------
    C : float, default 1
        The weight of the loss against the margin.
    kernel : {"rbf", "linear"}, default "rbf"
        For many rows, `WeightedLinearSVC` is faster than the linear kernel.
    gamma : "scale", "auto" or float, default "scale"
        The Gaussian kernel's γ: 1 / (features × X's weighted variance), 1 / features, or given.
    tol : float, default 1e-3
        The largest violation of optimality that is left, as in LIBSVM.
    cache_size : float, default 256
        Megabytes for kernel rows, shared by all classes.
    max_iter : int, optional
        The most SMO steps for each class; by default 1,000 a row, and at least ten million.
    warm_start : bool, default False
        Start from the last fit's solution, if that had as many rows and classes.
    n_landmarks : int, optional
        With more rows than this, use so many cluster centres as the only support vectors (for
        sparse X, random rows); ``support_`` holds the rows that seeded them. Time is then linear in
        the rows. The hinge's corner is rounded, and ``max_iter`` counts L-BFGS steps.
    random_state : int or RandomState, optional
        Chooses the landmarks or the cells.
    approximate : bool, default False
        Past 12,000 rows, fit one SVM in each of many overlapping cells, in time near-linear in the
        rows. The nearest cells answer for a new row. Only for the Gaussian kernel, and not with
        ``n_landmarks``. ``tol`` is then at least 0.1, and ``cache_size`` is for each thread. A
        Dask array is not gathered, and may be larger than memory.
    verbose : bool, default False
        Show the progress through the cells.

    Attributes
    ----------
    support_ : ndarray of shape (n_support,)
        The support vectors' indices in the X given to `fit`, rising. After a fit on a large Dask
        array they are in the cells' order, and a vector may be the mean of that row and a few more.
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
    dual_coef_ : ndarray of shape (n_machines, n_support)
        Signed dual variables. Two classes have one machine, and more have one each.
    intercept_, objective_, duality_gap_, kkt_violation_, n_iter_ : ndarray of shape (n_machines,)
        The intercept, the dual objective, two certificates of convergence, and the steps taken.
        With landmarks the objective is the primal one, and ``kkt_violation_`` is None.
    gamma_ : float or None
        The γ in use; None for the linear kernel.
    n_cells_ : int
        1 unless the fit is in cells. Then ``dual_coef_`` is the mean of each row's duals, which
        serves ``warm_start`` but does not give the scores, and the certificates are the cells' own.
    """

    classes_: Annotated[Array, "labels[k]"]
    support_: Annotated[Array, "ints[s]"]
    support_vectors_: Annotated[Rows, "rows[s,d]"]
    dual_coef_: Annotated[Array, "floats[m,s]"]
    intercept_: Annotated[Array, "floats[m]"]
    gamma_: Annotated[float | None, "positive?"]
    cells_: Annotated[Cells | None, "Cells?"] = None
    objective_: Unchecked
    duality_gap_: Unchecked
    kkt_violation_: Unchecked
    n_iter_: Unchecked
    shape_fit_: Unchecked

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        tol: float = 1e-3,
        *,
        cache_size: float = 256,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_landmarks: int | None = None,
        random_state: Seed = None,
        approximate: bool = False,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.approximate = approximate
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the machines. A row of zero weight has no effect, but keeps its index."""
        C = check_number(self.C, "C", above=True)
        tol = check_number(self.tol, "tol", above=True)
        cache = check_number(self.cache_size, "cache_size")
        n_landmarks = check_landmarks(self.n_landmarks)
        max_steps = None if self.max_iter is None else check_count(self.max_iter, "max_iter")
        check_choice(self.kernel, "kernel", ("rbf", "linear"))
        if check_flag(self.approximate, "approximate") and (n_landmarks or self.kernel != "rbf"):
            raise ValueError(
                "approximate=True needs kernel='rbf' and no n_landmarks. For a linear machine on "
                "many rows, use WeightedLinearSVC."
            )
        given, population = {"X": X, "y": y, "sample_weight": sample_weight}, None
        with showing_progress("WeightedSVC", self.verbose):
            if self.approximate:
                given, population = sampled_arguments(self, **given)
            rows = check_fit_rows(self, given["X"])
            labels = check_labels(given["y"], rows.shape[0])
            weights = check_weights(given["sample_weight"], rows.shape[0])
            classes, codes = encode_classes(labels, weights)

            signs, caps = class_signs(codes, len(classes)), C * weights
            options = {"tol": tol, "max_steps": max_steps, "cache_mb": cache}
            if population is not None:
                sample = Dataset.of(rows, codes, weights)
                svc_on_all_rows(self, classes, sample, population.like(sample))
                return self
            if self.approximate and np.count_nonzero(caps) > defaults.current.exact_rows:
                self._fit_cells(rows, signs, caps, **options)
            else:
                self._fit_whole(rows, signs, weights, n_landmarks, **options)
        self.classes_, self.shape_fit_ = classes, rows.shape
        return self

    def _fit_cells(self, X: Rows, signs: Array, caps: Array, **options: Any) -> None:
        with single_threaded_blas():
            gamma, rng = self._choose_gamma(X, caps), seeded_generator(self.random_state)
            assert gamma is not None
            fit = solve_in_cells(X, signs, caps, gamma, rng=rng, **options)
        _adopt_cells(self, fit, X[fit.support], gamma)

    def _fit_whole(
        self, X: Rows, signs: Array, weights: Array, n_landmarks: int | None, **options: Any
    ) -> None:
        used = weights > 0
        rows, signs = take_rows(X, used), signs.compress(used, axis=1)
        gamma, caps = self._choose_gamma(rows, weights[used]), float(self.C) * weights[used]
        if n_landmarks is not None and n_landmarks < rows.shape[0]:
            limits = {"tol": options["tol"], "max_iterations": options["max_steps"]}
            rng = seeded_generator(self.random_state)
            fit = solve_on_landmarks(rows, signs, caps, gamma, n_landmarks, rng=rng, **limits)
            supporting, self.support_vectors_ = fit.seeds, fit.landmarks
            self.dual_coef_, self.intercept_ = fit.beta, fit.intercept
            self.objective_, self.duality_gap_ = fit.objective, fit.duality_gap
            self.kkt_violation_, self.n_iter_ = None, np.full(len(signs), fit.iterations)
        else:
            start = self._last_solution(len(signs), used)
            supporting = self._fit_exactly(rows, signs, caps, gamma, start=start, **options)
            self.support_vectors_ = rows[supporting]
        self.gamma_, self.support_ = gamma, np.flatnonzero(used)[supporting]
        self.cells_ = None

    def _fit_exactly(
        self, X: Rows, signs: Array, caps: Array, gamma: float | None, **options: Any
    ) -> Array:
        """Solve the duals, and return the support vectors' indices."""
        # As Σβ = 0, centring changes only the intercept, and it keeps the dot products' digits.
        origin = X.mean(axis=0) if gamma is None and not sparse.issparse(X) else None
        with single_threaded_blas():
            machines = solve_machines(
                X if origin is None else X - origin, signs, caps, gamma, **options
            )
            supporting = _adopt(self, machines)
        if origin is not None:
            self.intercept_ = machines.intercept - machines.beta @ X @ origin
        return supporting

    @property
    def n_cells_(self) -> int:
        """How many SVMs share the space."""
        check_is_fitted(self)
        return 1 if self.cells_ is None else len(self.cells_.intercepts)

    @property
    def coef_(self) -> Array:
        """The linear kernel's weights, of shape (n_machines, n_features)."""
        check_is_fitted(self)
        if self.gamma_ is not None:
            raise AttributeError("coef_ exists only with kernel='linear'.")
        return np.asarray(self.dual_coef_ @ self.support_vectors_)

    @by_partition
    def decision_function(self, X: RowsLike) -> Array:
        """Return each class's score, or for two classes the second one's alone."""
        X = check_new_rows(self, X)
        if self.gamma_ is None:
            scores = product_in_blocks(X, self.coef_.T)
        elif self.cells_ is not None:
            with single_threaded_blas():
                scores = self.cells_.scores(X, self.support_vectors_, self.gamma_)
        else:
            scores = kernel_sum(X, self.support_vectors_, self.dual_coef_.T, self.gamma_)
        scores = scores + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @by_partition
    def predict(self, X: RowsLike) -> Array:
        """Return the class with the highest score for each row."""
        scores = self.decision_function(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def _choose_gamma(self, X: Rows, weights: Array) -> float | None:
        if isinstance(self.gamma, str):
            check_choice(self.gamma, "gamma", ("scale", "auto"))
        else:
            check_number(self.gamma, "gamma", above=True)
        if self.kernel == "linear":
            if max(X.max(), -X.min()) > np.sqrt(np.finfo(X.dtype).max / X.shape[1]) / 4:
                raise ValueError(f"X is so large that its dot products overflow {X.dtype}.")
            return None
        if self.gamma != "scale":
            return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)
        with np.errstate(over="ignore", invalid="ignore"):
            means, variances = column_moments(X, weights)
            spread = X.shape[1] * (variances.mean() + means.var())
        if not np.isfinite(spread):
            raise ValueError("X is so large that its variance overflows float64.")
        return float(1 / spread) if spread > 1e-300 else 1.0

    def _last_solution(self, n_machines: int, used: Array) -> Array | None:
        if not (self.warm_start and hasattr(self, "dual_coef_")):
            return None
        if (len(self.dual_coef_), self.shape_fit_[0]) != (n_machines, len(used)):
            return None
        beta = np.zeros((n_machines, len(used)))
        beta[:, self.support_] = self.dual_coef_
        return beta[:, used]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __check_stored__(self) -> None:
        if self.cells_ is not None:
            require(self.gamma_ is not None, "An SVM in cells must be Gaussian.")
            self.cells_.check_sizes(len(self.intercept_), len(self.support_), self.n_features_in_)


def svc_from_machines(
    svm: WeightedSVC, X: Array, classes: Array, machines: Machines
) -> WeightedSVC:
    """Make a Gaussian SVM with a numeric γ fitted, from duals that were solved elsewhere."""
    svm.support_ = _adopt(svm, machines)
    svm.support_vectors_, svm.gamma_ = X[svm.support_], float(svm.gamma)
    svm.classes_, svm.shape_fit_, svm.n_features_in_ = classes, X.shape, X.shape[1]
    return svm


def svc_on_all_rows(
    svm: WeightedSVC, classes: Array, sample: Dataset, rows: AllRows
) -> WeightedSVC:
    """Fit an SVM in cells on partitions. The sample's y has places among the classes."""
    sample, rng = sample.labelled, seeded_generator(svm.random_state)
    options: dict[str, Any] = {
        "tol": svm.tol,
        "max_steps": svm.max_iter,
        "cache_mb": svm.cache_size,
    }
    with single_threaded_blas():
        gamma = svm._choose_gamma(sample.X, sample.weight)
        assert gamma is not None
        fit, points = solve_on_partitions(
            sample, rows, len(classes), svm.C, gamma, rng=rng, **options
        )
    _adopt_cells(svm, fit, points, gamma)
    width = sample.X.shape[1]
    svm.classes_, svm.shape_fit_, svm.n_features_in_ = classes, (rows.count, width), width
    return svm


def _adopt_cells(svm: WeightedSVC, fit: CellMachines, points: Rows, gamma: float) -> None:
    svm.cells_, svm.support_, svm.support_vectors_ = fit.cells, fit.support, points
    svm.gamma_, svm.dual_coef_ = gamma, fit.beta
    svm.intercept_, svm.objective_, svm.duality_gap_, svm.kkt_violation_, svm.n_iter_ = fit.record


def _adopt(svm: WeightedSVC, machines: Machines) -> Array:
    """Record the duals and their certificates, and return the support vectors' indices."""
    supporting = np.flatnonzero(machines.beta.any(axis=0))
    svm.dual_coef_, svm.intercept_ = machines.beta[:, supporting], machines.intercept
    svm.objective_, svm.duality_gap_ = machines.objective, machines.duality_gap
    svm.kkt_violation_, svm.n_iter_ = machines.violation, machines.steps
    return supporting
