"""A Gaussian SVM as a member."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from sklearn.base import clone

from shiftmatch.base.calibration import class_scores
from shiftmatch.base.centres import Grouping
from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array
from shiftmatch.kernels.terms import KernelTerm, Term
from shiftmatch.learners.centre_kernel import CentreSVM
from shiftmatch.partitions.population import Population
from shiftmatch.svm.kernel import WeightedSVC, svc_from_machines, svc_on_all_rows
from shiftmatch.svm.kernel_dual import class_signs, solve_for_each


@dataclass(frozen=True, eq=False)
class SVMPredictor:
    svm: Annotated[WeightedSVC, "model"]

    def scores(self, data: Dataset) -> Array:
        return class_scores(self.svm.decision_function(data.X))

    def on_centres(self, grouping: Grouping, transform: Any) -> CentreSVM:
        return CentreSVM.of(self.svm, grouping, transform)

    def terms(self) -> tuple[list[Term], Array] | None:
        svm = self.svm
        if not isinstance(svm, WeightedSVC) or svm.cells_ is not None or svm.gamma_ is None:
            return None
        return [KernelTerm(svm.support_vectors_, svm.dual_coef_.T, svm.gamma_)], svm.intercept_

    def n_outputs(self, width: int) -> int:
        require(self.svm.n_features_in_ == width, "An SVM must be of its member's features.")
        return len(self.svm.classes_)


@dataclass(frozen=True, eq=False)
class SVMLearner:
    template: WeightedSVC

    def fit(self, data: Dataset) -> SVMPredictor:
        """Held-out rows stay in with no weight, which spares a large table a copy."""
        data = data.where(data.y != UNLABELLED)
        return SVMPredictor(clone(self.template).fit(data.X, data.y, data.weight))

    def fit_population(self, data: Dataset, population: Population) -> SVMPredictor:
        if not self.template.approximate:
            return self.fit(data)
        classes, rows = np.arange(data.n_classes), population.like(data)
        return SVMPredictor(svc_on_all_rows(clone(self.template), classes, data, rows))

    def fit_with_holdout(
        self, data: Dataset, kept: Array, is_rough: bool
    ) -> tuple[SVMPredictor, SVMPredictor, Array]:
        """Fit exactly on all rows and with the weights ``kept``, and give the second fit's scores.

        Solving both at once computes the kernel once. Every row has a label.
        """
        svm, classes = self.template, np.arange(data.n_classes)
        signs, caps = class_signs(data.y, len(classes)), svm.C * np.array([data.weight, kept])
        options: dict[str, Any] = {"tol": svm.tol, "cache_mb": svm.cache_size, "is_rough": is_rough}
        fits = solve_for_each(data.X, signs, caps, float(svm.gamma), **options)
        first, second = (svc_from_machines(clone(svm), data.X, classes, each) for each in fits)
        scores = class_scores((signs * (1 - fits[1].slack)).T)
        return SVMPredictor(first), SVMPredictor(second), scores
