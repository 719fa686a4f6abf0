"""The Distribution Matching Machine as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.calibration import decision_values
from shiftmatch.base.domains import DomainClassifier, Domains, source_mask, split_domains
from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.progress import showing_progress
from shiftmatch.base.strays import find_strays
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import (
    check_magnitude,
    check_new_rows,
    encode_classes,
    seeded_generator,
)
from shiftmatch.base.warn import warn
from shiftmatch.dmm.blend import blended_logits
from shiftmatch.dmm.doubts import AdaptationWarning, find_doubts
from shiftmatch.dmm.sample import UNKNOWN, Labelled, weigh_domains
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.training import Fit, fit_adapted, fit_unadapted
from shiftmatch.dmm.vote import MATCHED
from shiftmatch.kernels.threads import single_threaded_blas


class DMM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DomainClassifier):
    """A committee of Distribution Matching Machines (Cao, Long and Wang, 2018), and of anchors.

    A machine learns an SVM, a projection and source weights together. An anchor does not adapt.
    They see the rows as given, or with each domain's own offset and spread removed, and their
    probabilities are averaged.

    Parameters
    ----------
    match : {"joint", "marginal"}, default "joint"
        "marginal" is the paper's model: one machine. "joint" also matches class by class, using
        its own labels for the target.
    reweight : bool, default True
        False keeps all weights at 1: the paper's DMM_A.
    two_step : bool, default False
        True learns the projection and the weights from MMD alone: the paper's DMM₂.
    n_landmarks : int, optional
        Approximate the kernel through so many rows. The model is small and quick to ask, but less
        accurate on many rows than the default, which is also near-linear in time.
    random_state : int or RandomState, optional
    committee : bool, default True
        False fits one machine on the rows as given.
    n_components : int, optional
        The size r of every projection, reduced to the number of features that vary. By default
        from two to six for each class, and from 8 to 48.
    C : float or "auto"
        The weight of the SVM's loss; by default √classes / 2, and for the anchor 1, or 3 with
        more than two classes.
    mmd_weight : float or "auto"
        The paper's λ / Cn: 15 for joint matching, and 100 for marginal.
    n_rounds : int or "auto"
        By default from 4 to 12, each machine at its own pace.
    max_weight : float, default 10
        The most by which matching may multiply a row's weight.
    ridge : float or "auto"
        Pulls the weights towards 1: 0.01 for marginal matching, and 0.02 / overlap for joint.
    gamma : float or "auto"
        The kernel's γ on the projected rows; by default renewed from their variance each round.
    unit_rows : bool or "auto"
        Scale projected rows to length 1. "auto" has the kernel even their lengths out in part.
    temper_loss : bool, default True
        In the weight step, centre the loss within classes, and scale it by how well they cluster.
    batch_size : int or None, default 400
        Rows of each domain in a step of the projection. None uses exact gradients, a line search
        and all rows in every round.
    estimate_shares : bool, default True
        With joint matching, change the class shares to the target's where the evidence is strong.
    trust : float or "auto"
        The machines' part in the vote, from 0 to 1; the anchors have the rest. "auto" follows the
        data in a committee, and is 1 for one machine.
    alpha : float or "bound"
        The share of labelled target rows in the loss, as in `AlphaWeightedClassifier`.
    domain_weights : "pooled", "uniform", "bound", array-like or mapping
        Each labelled domain's share, as in `MultiSourceClassifier`. Not together with ``alpha``.
    labeled_target_domain : int, optional
        The ``sample_domain`` of labelled target rows.
    memory_mb : float or "auto"
        The most that a fit may allocate; by default the machine's memory. A fit that needs more
        raises MemoryError before it starts.
    verbose : bool, default False
        Show progress bars.

    Attributes
    ----------
    members_ : list of dict
        For each member: its ``kind``, ``view``, ``n_components``, ``held_out_brier`` score and
        ``weight``. The first is the machine that the next three attributes and `transform` show.
    weights_ : ndarray of shape (n_labelled,)
        The final weight of each labelled row of X, then of ``X_target_labeled``.
    components_ : ndarray of shape (n_components, n_features)
        The projection's orthonormal rows, applied after subtracting ``mean_``.
    history_ : list of dict
        For each round's SVM and the final one: ``round``, ``objective`` and its parts ``svm``,
        ``mmd2`` and ``ridge``, ``effective_sample_size``, and the target's ``label_change``.
    warnings_ : dict
        A sentence for each of "collapsed_weights", "vanished_class", "little_overlap",
        "unsettled_labels" and "new_class" that applies. Each is also an `AdaptationWarning`.
    trust_ : float
        The machines' part in the vote; 0 without a target.
    overlap_ : float or None
        How well the domains mix, from 0 to 1.
    coverage_ : float or None
        How far target rows are as near to the source as its own rows are, from 0 to 1.
    target_shares_ : ndarray of shape (n_classes,) or None
        The class shares assumed for the target.
    """

    __metadata_request__fit: ClassVar = {"X_target_labeled": True, "y_target": True}
    classes_: Array
    learnt_classes_: Array
    weights_: Array
    warnings_: dict[str, str]

    def __init__(
        self,
        match: str = "joint",
        reweight: bool = True,
        two_step: bool = False,
        n_landmarks: int | None = None,
        random_state: Seed = None,
        *,
        committee: bool = True,
        n_components: int | None = None,
        C: float | str = "auto",
        mmd_weight: float | str = "auto",
        n_rounds: int | str = "auto",
        max_weight: float = 10,
        ridge: float | str = "auto",
        gamma: float | str = "auto",
        unit_rows: bool | str = "auto",
        temper_loss: bool = True,
        batch_size: int | None = 400,
        estimate_shares: bool = True,
        trust: float | str = "auto",
        alpha: float | str = "bound",
        domain_weights: Any = "pooled",
        labeled_target_domain: int | None = None,
        memory_mb: float | str = "auto",
        verbose: bool = False,
    ) -> None:
        self.match = match
        self.reweight = reweight
        self.two_step = two_step
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.committee = committee
        self.n_components = n_components
        self.C = C
        self.mmd_weight = mmd_weight
        self.n_rounds = n_rounds
        self.max_weight = max_weight
        self.ridge = ridge
        self.gamma = gamma
        self.unit_rows = unit_rows
        self.temper_loss = temper_loss
        self.batch_size = batch_size
        self.estimate_shares = estimate_shares
        self.trust = trust
        self.alpha = alpha
        self.domain_weights = domain_weights
        self.labeled_target_domain = labeled_target_domain
        self.memory_mb = memory_mb
        self.verbose = verbose

    @atomic_fit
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
        """Fit on labelled rows, adapting to the target. Without one, this is a calibrated SVM.

        Target rows come as ``X_target``, or within X under a negative ``sample_domain``. Those that
        have labels come as ``X_target_labeled`` with ``y_target``.
        """
        Settings.of(self)  # bad parameters fail before any rows are read
        domains = split_domains(
            self,
            X,
            y,
            sample_weight,
            sample_domain=sample_domain,
            X_target=X_target,
            X_target_labeled=X_target_labeled,
            y_target=y_target,
        )
        fit_dmm(self, domains)
        return self

    def transform(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Project the rows as the first matched machine does. All domains share its projection."""
        rows = check_new_rows(self, X)
        return replace(self.projection_, softening=0.0 if self.unit_rows_ else None).map_rows(rows)

    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each class's logit, or for two classes the second one's lead over the first."""
        return decision_values(self._logits(X, sample_domain))

    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the members' mean probabilities, each calibrated on held-out labelled rows."""
        proba = special.softmax(self._logits(X, sample_domain), axis=1) * (1 - self.noise_)
        proba[:, self.learnt_classes_] += self.noise_ / len(self.learnt_classes_)
        return proba

    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's class. Without ``sample_domain``, the rows are target rows."""
        codes = self._logits(X, sample_domain).argmax(axis=1)
        return self.classes_[codes]

    def novelty(self, X: RowsLike, *, sample_domain: ArrayLike | None = None) -> Array:
        """Return how unlike the labelled rows each row is, from 0 to 1.

        A labelled row's like has about 0.1. Rows of a class that the source lacks rank highest.
        """
        rows = check_new_rows(self, X)
        check_magnitude(rows, "X")
        if getattr(self, "novelty_", None) is None:
            raise ValueError("This model is from a file that holds no novelty. Fit it again.")
        in_source = source_mask(sample_domain, rows.shape[0], self.labeled_target_domain)
        return self.novelty_.of(rows, in_source)

    def _show(self, fit: Fit) -> None:
        self.committee_, self.members_, self.noise_ = fit.committee, fit.members, fit.noise
        self.anchor_, self.offset_, self.novelty_ = fit.anchor, fit.offsets, fit.novelty
        self.svm_, self.projection_, self.history_ = fit.lead_svm, fit.lead_view, fit.history
        self.mean_, self.components_ = fit.lead_view.as_projection(self.n_features_in_)
        self.unit_rows_ = fit.lead_view.softening == 0
        votes = [each["weight"] for each in fit.members if each["kind"] == MATCHED]
        self.trust_ = round(float(sum(votes)), 12)
        self.blend_ = np.array([1 - self.trust_, self.trust_])
        self.overlap_ = fit.survey and fit.survey.overlap
        self.coverage_ = fit.survey and fit.survey.coverage
        self.target_shares_ = fit.survey and np.bincount(
            self.learnt_classes_, fit.shares, len(self.classes_)
        )

    def _logits(self, X: RowsLike, sample_domain: ArrayLike | None) -> Array:
        rows = check_new_rows(self, X)
        check_magnitude(rows, "X")
        in_source = source_mask(sample_domain, rows.shape[0], self.labeled_target_domain)
        logits = np.full((rows.shape[0], len(self.classes_)), NEVER)
        with single_threaded_blas():
            if self.committee_ is None:
                logits[:, self.learnt_classes_] = blended_logits(self, rows)
            else:
                logits[:, self.learnt_classes_] = self.committee_.log_proba(rows, in_source)
        return logits

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def fit_dmm(dmm: DMM, domains: Domains, brief: bool = False) -> Fit:
    """Fit the estimator on sorted rows, and return what a larger committee needs to know."""
    settings = replace(Settings.of(dmm), brief=brief)
    settings.check_width(domains.X.shape[1])
    check_magnitude(domains.X, "X")
    if domains.X_unlabeled is not None:
        check_magnitude(domains.X_unlabeled, "X_target")
    encode_classes(domains.y, domains.sample_weight)  # bad labels fail before ζ is measured
    groups, weights = [domains.y, domains.domain], domains.sample_weight
    strays = find_strays(domains.X, weights > 0, groups, "labelled")
    weights = weigh_domains(dmm, replace(domains, sample_weight=weights * ~strays))
    classes, codes = encode_classes(domains.y, weights)
    # Only classes with weight are learnt, under numbers of their own.
    learnt = np.unique(codes[weights > 0])
    rows = Labelled(
        domains.X, np.where(weights > 0, np.searchsorted(learnt, codes), UNKNOWN), weights
    )
    in_source = _source_rows(rows, domains.in_target, len(learnt))
    source = rows.where(in_source)
    target = _target_of(domains, rows) if (~domains.in_target & in_source).any() else None
    if target is not None:
        strays = find_strays(target.X, np.ones(len(target), bool), [], "target")
        target = target.where(~strays | (target.codes != UNKNOWN))

    rng, labelled = seeded_generator(dmm.random_state), rows.where(weights > 0)
    with single_threaded_blas(), showing_progress("DMM", dmm.verbose):
        if target is None:
            fit = fit_unadapted(labelled, settings, rng)
        else:
            fit = fit_adapted(labelled, source, target, settings, rng)

    dmm.classes_, dmm.learnt_classes_ = classes, learnt
    dmm._show(fit)
    dmm.weights_ = weights.copy()
    dmm.weights_[weights > 0 if target is None else in_source] = fit.source_weights
    dmm.warnings_ = find_doubts(fit, source, classes[learnt])
    for sentence in dmm.warnings_.values():
        warn(sentence, AdaptationWarning)
    return fit


def _source_rows(rows: Labelled, in_target: Array, n_classes: int) -> Array:
    """Mark the rows to reweight. Labelled target rows stand in for a class the source lacks."""
    weighted = rows.weights > 0
    lacking = np.bincount(rows.codes[weighted & ~in_target], minlength=n_classes) == 0
    return weighted & (~in_target | lacking[rows.codes])


def _target_of(domains: Domains, rows: Labelled) -> Labelled | None:
    """Return all target rows: the unlabelled ones, then the labelled."""
    if (X := domains.target_rows()) is None:
        return None
    n_unlabeled = X.shape[0] - domains.in_target.sum()
    codes = np.r_[np.full(n_unlabeled, UNKNOWN), rows.codes[domains.in_target]]
    return Labelled(X, codes, np.r_[np.zeros(n_unlabeled), rows.weights[domains.in_target]])
