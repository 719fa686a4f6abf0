"""What the learners that weigh whole domains share."""

from typing import Annotated, Any, ClassVar, Self

from numpy.typing import ArrayLike

from shiftmatch.base.stored import Unchecked
from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.wrapper import Wrapper, WrapperClassifier
from shiftmatch.svm.linear import WeightedLinearSVC


class DomainWeighted(Wrapper):
    __metadata_request__fit: ClassVar = {"X_target_labeled": True, "y_target": True}
    n_features_in_: Annotated[int, "size[d]?"]  # documents have no columns
    estimator_: Annotated[Any, "model[d]"]
    weights_: Annotated[Array, "floats[n]"]

    def fit(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: RowsLike | None = None,
        X_target_labeled: RowsLike | None = None,
        y_target: ArrayLike | None = None,
    ) -> Self:
        """Fit to the sources (X, y) and the target (``X_target_labeled``, ``y_target``).

        Unlabelled rows ``X_target`` sharpen any distance that is measured. Alternatively all rows
        come in X, and ``sample_domain`` tells them apart, as it does several sources. A
        ``sample_weight`` of k counts a row k times.
        """
        target = {"X_target": X_target, "X_target_labeled": X_target_labeled, "y_target": y_target}
        return self._fit(X, y, sample_weight, sample_domain=sample_domain, **target)


class DomainWeightedClassifier(DomainWeighted, WrapperClassifier):
    _keeps_unweighted_classes = True
    classes_: Annotated[Array, "labels[k]"]
    weighted_classes_: Annotated[Array, "labels[w]"]
    estimator_: Annotated[Any, "model[d,w]?"]
    distance_: Unchecked

    def _default_estimator(self) -> WeightedLinearSVC:
        return WeightedLinearSVC()
