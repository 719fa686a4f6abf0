"""Learners that minimise α·(target risk) + (1 − α)·(source risk)."""

from typing import Annotated, Any

from numpy.typing import ArrayLike
from sklearn.linear_model import Ridge

from shiftmatch.base.domains import Domains
from shiftmatch.base.stored import Unchecked
from shiftmatch.base.types import Seed
from shiftmatch.base.validation import check_choice
from shiftmatch.base.wrapped import Weighting
from shiftmatch.base.wrapper import WrapperRegressor
from shiftmatch.mixing.domain_weights import weigh_domains
from shiftmatch.mixing.path import cross_validate_alpha
from shiftmatch.mixing.weighted import DomainWeighted, DomainWeightedClassifier


class AlphaWeightedClassifier(DomainWeightedClassifier):
    """Learn from many source labels and a few target labels (Blitzer et al., 2007).

    The target's rows carry the share α of the loss. α = 0 is the estimator fitted to the source
    alone, α = 1 to the target alone, and the target's share of the rows is plain pooling.

    Parameters
    ----------
    estimator : classifier, optional
        If its ``fit`` takes no ``sample_weight``, rows are repeated. By default
        ``WeightedLinearSVC()``. It gets X as given, so a data frame may have text and gaps unless
        ``alpha="bound"``, which measures the rows as numbers.
    alpha : float in [0, 1], "bound" or "cv", default="bound"
        ``"bound"`` measures the distance ζ and takes `bounds.optimal_alpha`. ``"cv"`` tries
        ``alphas`` in five folds of the target labels; it costs more, but notices a source whose
        labels mislead. Both give 0 when there are no target labels.
    alphas : array-like, optional
        The candidates of ``"cv"``. By default 0, 0.1, …, 1 and pooling.
    complexity : float, default=1600
        The bound's constant C. A smaller one, for a simpler model, trusts the target sooner.
    labeled_target_domain : int, optional
        The id in ``sample_domain`` of labelled target rows. All other labelled rows are the source.
    random_state : int, RandomState or None
        Seeds the folds.

    Attributes
    ----------
    alpha_ : float
    distance_ : float or None
        ζ, if it was measured. That takes two rows from each domain; with fewer, they are pooled.
    cv_results_ : dict or None
        The arrays ``"alpha"`` and ``"error"``, if α was cross-validated.
    weights_ : ndarray
        The weight of each labelled row: those of X, then those of ``X_target_labeled``.
    estimator_ : classifier or None
        None if all the weight is on one class.
    classes_, weighted_classes_ : ndarray
        All the classes, and those that have weight.
    """

    alpha_: Annotated[float, "floats[]"]
    cv_results_: Unchecked

    def __init__(
        self,
        estimator: Any = None,
        alpha: float | str = "bound",
        *,
        alphas: ArrayLike | None = None,
        complexity: float = 1600,
        labeled_target_domain: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.alphas = alphas
        self.complexity = complexity
        self.labeled_target_domain = labeled_target_domain
        self.random_state = random_state

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Choose ``alpha_`` and ``weights_``, without fitting ``estimator_``."""
        alpha, self.cv_results_ = self.alpha, None
        if isinstance(alpha, str) or alpha is None:
            check_choice(alpha, "alpha, if not a number,", ["bound", "cv"])
        if isinstance(alpha, str) and alpha == "cv":
            alpha, self.cv_results_ = cross_validate_alpha(
                self._template(), domains, self.alphas, self.random_state, classify=True
            )
        found = weigh_domains(
            domains, alpha, "pooled", self.random_state, complexity=self.complexity
        )
        self.weights_, self.alpha_, self.distance_ = found.row_weights, found.alpha, found.distance
        return Weighting.positive(self.weights_)


class AlphaWeightedRegressor(DomainWeighted, WrapperRegressor):
    """`AlphaWeightedClassifier` for numbers, whose parameters and attributes it shares.

    Parameters
    ----------
    estimator : regressor, optional
        By default, ridge regression.
    alpha : float in [0, 1] or "cv", default="cv"
        ``"cv"`` minimises the squared error on held-out target labels. The bound covers only
        classification.
    alphas : array-like, optional
    labeled_target_domain : int, optional
    random_state : int, RandomState or None

    Attributes
    ----------
    alpha_, cv_results_, weights_, estimator_
    """

    alpha_: Annotated[float, "floats[]"]
    cv_results_: Unchecked

    def __init__(
        self,
        estimator: Any = None,
        alpha: float | str = "cv",
        *,
        alphas: ArrayLike | None = None,
        labeled_target_domain: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.alphas = alphas
        self.labeled_target_domain = labeled_target_domain
        self.random_state = random_state

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Choose ``alpha_`` and ``weights_``, without fitting ``estimator_``."""
        alpha, self.cv_results_ = self.alpha, None
        if isinstance(alpha, str) or alpha is None:
            check_choice(alpha, "alpha, if not a number,", ["cv"])
            alpha, self.cv_results_ = cross_validate_alpha(
                self._template(), domains, self.alphas, self.random_state, classify=False
            )
        found = weigh_domains(domains, alpha)
        self.weights_, self.alpha_ = found.row_weights, found.alpha
        return Weighting.positive(self.weights_)

    def _default_estimator(self) -> Ridge:
        # The tolerance makes the iterative solver for sparse rows agree with the exact one.
        return Ridge(tol=1e-10)
