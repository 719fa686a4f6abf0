"""WeightedSVC against scikit-learn's SVC and oneDAL's, with the same C, γ, tolerance and cache.

With two classes all solve one problem, and their dual objectives are compared. With ten, the peers
fit each pair of classes and we fit each class against the rest, so held-out accuracy is compared.
scikit-learn's SVC has no float32, and so is a peer only in float64. It has no threads either.
"""

from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import shiftmatch

from .case import Case, Peer
from .peer_sums import blocked_numpy

SETTINGS = {"C": 1.0, "tol": 1e-3, "cache_size": 1000}
_NEW_ROWS = 20_000
_SCORED_ROWS = 2000


def _onedal_svc(threads, **settings):
    from sklearnex.svm import SVC

    return SVC(n_jobs=threads, **settings)


class _Problem(Case):
    def __init__(self, dtype, rows, classes):
        self.dtype, self.rows, self.classes = dtype, rows, classes
        self.name = f"svc-{self.work}/{dtype}/{rows}/{classes}-classes"
        self.measure, self.tolerance = "accuracy lost", 0.01

    def setup(self, small):
        n, n_new = (self.rows // 50, 400) if small else (self.rows, _NEW_ROWS)
        X, y = make_classification(
            n + n_new,
            32,
            n_informative=16,
            n_classes=self.classes,
            n_clusters_per_class=4 if self.classes == 2 else 1,
            flip_y=0.05,
            random_state=0,
        )
        X = X.astype(self.dtype)
        self.training = X[:n], y[:n], np.random.default_rng(0).uniform(0.2, 2, n)
        self.X_new, self.y_new = X[n:], y[n:]
        self.settings = SETTINGS | {"gamma": float(1 / (32 * X[:n].var()))}

    def _fit(self, make):
        return make(**self.settings).fit(*self.training)

    def _peers(self, prepare, onedal_target, libsvm_target):
        def onedal(threads):
            make = partial(_onedal_svc, threads)
            make().fit(*(array[:200] for array in self.training))  # loads the library
            return prepare(make)

        peers = [Peer("oneDAL", onedal, onedal_target, needs="sklearnex")]
        # Ten classes of 50,000 rows would take scikit-learn a minute, for no target.
        if self.dtype == "float64" and (self.classes == 2 or self.rows <= 20_000):
            peers.append(Peer("scikit-learn", lambda _: prepare(SVC), libsvm_target))
        return peers

    def _accuracy_lost(self, ours, theirs):
        truth = self.y_new[: len(ours)]
        return float(np.mean(theirs == truth) - np.mean(ours == truth))


class Fit(_Problem):
    work = "fit"

    def __init__(self, dtype, rows, classes):
        super().__init__(dtype, rows, classes)
        if classes == 2:
            self.measure, self.tolerance = "relative error of the dual objective", 1e-4

    def run(self):
        return self._fit(shiftmatch.WeightedSVC)

    def peers(self):
        libsvm_target = 10 if self.classes == 2 else None
        return self._peers(lambda make: partial(self._fit, make), 3, libsvm_target)

    def difference(self, ours, theirs):
        if self.classes == 2:
            return abs(self._dual_objective(ours) / self._dual_objective(theirs) - 1)
        rows = self.X_new[:_SCORED_ROWS]
        return self._accuracy_lost(ours.predict(rows), theirs.predict(rows))

    def _dual_objective(self, model):
        """Recomputed in float64, by none of the solvers."""
        points, beta = (np.float64(array) for array in (model.support_vectors_, model.dual_coef_))
        products = blocked_numpy(threads=1)(points, points, beta.T, self.settings["gamma"])
        return float(np.abs(beta).sum() - (beta @ products).item() / 2)


class Predict(_Problem):
    """Each library predicts 20,000 new rows with the model that it fitted."""

    work = "predict"

    def setup(self, small):
        super().setup(small)
        self.model = self._fit(shiftmatch.WeightedSVC)

    def run(self):
        return self.model.predict(self.X_new)

    def peers(self):
        return self._peers(lambda make: partial(self._fit(make).predict, self.X_new), 2, 2)

    def difference(self, ours, theirs):
        return self._accuracy_lost(ours, theirs)


_KINDS = [(dtype, classes) for classes in (2, 10) for dtype in ("float32", "float64")]
CASES = [
    *(Fit(dtype, rows, classes) for rows in (20_000, 50_000) for dtype, classes in _KINDS),
    *(Predict(dtype, 20_000, classes) for dtype, classes in _KINDS),
]
