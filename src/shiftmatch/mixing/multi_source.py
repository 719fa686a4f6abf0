"""A learner that weighs several source domains."""

from typing import Annotated, Any

from shiftmatch.base.domains import Domains
from shiftmatch.base.types import Array, Seed
from shiftmatch.base.wrapped import Weighting
from shiftmatch.mixing.domain_weights import weigh_domains
from shiftmatch.mixing.weighted import DomainWeightedClassifier


class MultiSourceClassifier(DomainWeightedClassifier):
    """Minimise a weighted sum of several domains' risks (Blitzer et al., 2007, section 5).

    Parameters
    ----------
    estimator : classifier, optional
        If its ``fit`` takes no ``sample_weight``, rows are repeated. By default
        ``WeightedLinearSVC()``. It gets X as given, so a data frame may have text and gaps unless
        ``domain_weights="bound"``, which measures the rows as numbers.
    domain_weights : {"bound", "uniform", "pooled"}, array-like or mapping, default="bound"
        ``"bound"`` minimises `bounds.mixture_bound`, which trades the mixture's distance from the
        target against its effective size; without two target rows it pools. ``"uniform"`` weighs
        the domains equally, and ``"pooled"`` the rows. Numbers, in order of rising domain id or
        keyed by id, are scaled to sum to 1.
    distance : {"zeta", "mmd"}, default="zeta"
        How ``"bound"`` measures the mixture. MMD also sees changes of spread. It uses the median
        bandwidth and at most 4,000 random rows of each domain.
    complexity : float, default=1600
        The bound's constant C. A smaller one moves further from pooling.
    labeled_target_domain : int, optional
        The id in ``sample_domain`` of labelled target rows. They are one more domain, at distance
        0. Without it, ``X_target_labeled`` takes the id after the last.
    random_state : int, RandomState or None
        Seeds the folds of ζ and the samples of MMD.

    Attributes
    ----------
    domains_, domain_weights_ : ndarray of shape (n_domains,)
        The ids of the labelled domains, rising, and their weights, which sum to 1.
    distance_ : float or None
        From the weighted mixture to the target, if it was measured.
    weights_, estimator_, classes_, weighted_classes_
        As in `AlphaWeightedClassifier`.
    """

    domains_: Annotated[Array, "ints[j]"]
    domain_weights_: Annotated[Array, "floats[j]"]

    def __init__(
        self,
        estimator: Any = None,
        domain_weights: Any = "bound",
        *,
        distance: str = "zeta",
        complexity: float = 1600,
        labeled_target_domain: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.domain_weights = domain_weights
        self.distance = distance
        self.complexity = complexity
        self.labeled_target_domain = labeled_target_domain
        self.random_state = random_state

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Choose ``domain_weights_`` and ``weights_``, without fitting ``estimator_``."""
        bound: dict[str, Any] = {"distance": self.distance, "complexity": self.complexity}
        found = weigh_domains(domains, None, self.domain_weights, self.random_state, **bound)
        self.weights_, self.domains_, self.domain_weights_, _, self.distance_ = found
        return Weighting.positive(self.weights_)
