"""The Distribution Matching Machine as a scikit-learn estimator."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from shiftmatch.base import defaults
from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.calibration import decision_values
from shiftmatch.base.centres import Grouping
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.domains import DomainClassifier, Domains, ids_of_new_rows, split_domains
from shiftmatch.base.frames import is_lazy
from shiftmatch.base.outcomes import check_learnt_classes, for_all_classes, learnt_codes
from shiftmatch.base.progress import showing_progress
from shiftmatch.base.stored import Unchecked, require
from shiftmatch.base.strays import without_strays
from shiftmatch.base.transforms import Projection
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import (
    check_magnitude,
    check_new_rows,
    encode_classes,
    seeded_generator,
)
from shiftmatch.base.warn import warn
from shiftmatch.diagnostics.class_shares import evening_offsets
from shiftmatch.diagnostics.novelty import ROWS, Novelty, novelty_of
from shiftmatch.diagnostics.repeats import with_repeats_grouped
from shiftmatch.diagnostics.targets import with_nearest_targets
from shiftmatch.diagnostics.warnings import AdaptationWarning, find_warnings
from shiftmatch.dmm.committee import CommitteeFit, backtest_committee, fit_committee
from shiftmatch.dmm.machine import Machine
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.settings import Settings
from shiftmatch.ensemble.backtest import Backtest
from shiftmatch.ensemble.backtest_answers import BacktestAnswers
from shiftmatch.ensemble.domain_folds import check_backtest, domain_folds
from shiftmatch.ensemble.ensemble import Ensemble
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.learners.svm import SVMPredictor
from shiftmatch.mixing.domain_weights import is_bound, is_pooled, weigh_domains
from shiftmatch.partitions.arguments import sampled_arguments
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.partitions.population import Population


class DMM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DomainClassifier):
    """A committee of Distribution Matching Machines (Cao, Long and Wang, 2018), and of anchors.

    A machine learns an SVM, a projection and source weights together. The registration moves the
    source's clusters onto the target's. An anchor does not adapt. They see the rows as given or, as
    far as the evidence is for that, with each domain's own offset and spread removed. Their
    probabilities are averaged.

    Parameters
    ----------
    match : {"joint", "marginal", "paper"}, default "joint"
        "paper" is the paper's model with no departure: one machine, solved exactly, which ignores
        ``temper_loss`` and ``batch_size``. "marginal" is that machine with the departures that make
        it quick and steady. "joint" also matches class by class, by its own labels for the target.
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
        from two to four for each class, and from 8 to 48.
    C : float or "auto"
        The weight of the SVM's loss; by default √classes / 2, and for the anchor 1, or 3 with
        more than two classes.
    mmd_weight : float or "auto"
        The paper's λ / Cn: 15 for joint matching, and 100 for marginal.
    n_rounds : int or "auto"
        By default 6 or 12, each machine at its own pace.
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
        The machines' and the registration's part in the vote, from 0 to 1. "auto" follows the
        data in a committee, and is 1 for one machine.
    alpha : float or "bound"
        The share of labelled target rows in the loss, as in `AlphaWeightedClassifier`.
    domain_weights : "pooled", "uniform", "bound", array-like or mapping
        Each labelled domain's share, as in `MultiSourceClassifier`.
    labeled_target_domain : int, optional
        The ``sample_domain`` of labelled target rows.
    backtest : bool or "forward", default True
        With three or more sources, hold some out in turn to learn the vote. "forward" takes their
        ids for an order in time, and never learns from a later one.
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
    backtest_ : list of dict or None
        For each held-out source: its ``domain``, the ``rows`` scored, the ``metric``, and its value
        when ``adapted`` and for the ``unadapted`` Gaussian anchor. None without a backtest.
    weights_ : ndarray of shape (n_labelled,) or None
        The final weight of each labelled row of X, then of ``X_target_labeled``. None if X is a
        Dask collection that is too large to hold.
    components_ : ndarray of shape (n_components, n_features)
        The projection's orthonormal rows, applied after subtracting ``mean_``.
    history_ : list of dict
        For each round's SVM and the final one: ``round``, ``objective`` and its parts ``svm``,
        ``mmd2`` and ``ridge``, ``effective_sample_size``, and the target's ``label_change``.
        With a ``batch_size``, ``mmd2`` is estimated from 1,000 rows of each domain.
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

    __metadata_request__fit: ClassVar = {"X_target_labeled": True, "y_target": True, "groups": True}
    classes_: Annotated[Array, "labels[k]"]
    learnt_classes_: Annotated[Array, "ints[w]"]  # the places of those that have weight
    ensemble_: Annotated[Ensemble, "Ensemble|Blend"]
    anchor_: Annotated[Any, "model[d,w]?"]  # None within an adapted model, as is the next
    svm_: Annotated[Any, "model[r,w]?"]
    projection_: Annotated[Projection, "Projection"]
    mean_: Annotated[Array, "floats[d]"]
    components_: Annotated[Array, "floats[r,d]"]
    weights_: Annotated[Any, "floats[n]?"]
    trust_: Annotated[float, "floats[]"]
    novelty_: Annotated[Novelty | None, "Novelty?"]
    backtest_answers_: Annotated[BacktestAnswers | None, "BacktestAnswers?"] = None
    members_: Unchecked
    backtest_: Unchecked
    history_: Unchecked
    warnings_: Unchecked
    overlap_: Unchecked
    coverage_: Unchecked
    target_shares_: Unchecked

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
        backtest: bool | str = True,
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
        self.backtest = backtest
        self.memory_mb = memory_mb
        self.verbose = verbose

    @atomic_fit
    @single_threaded_blas()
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
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit on labelled rows, adapting to the target. Without one, this is a calibrated SVM.

        Target rows come as ``X_target``, or within X under a negative ``sample_domain``. Those that
        have labels come as ``X_target_labeled`` with ``y_target``. Other ids tell sources and
        targets apart. ``groups`` names the rows that belong together, such as a patient's visits.
        """
        settings = Settings.of(self)  # bad parameters fail before any rows are read
        check_backtest(self.backtest)
        given = {"X": X, "y": y, "sample_weight": sample_weight, "sample_domain": sample_domain}
        given |= {"X_target": X_target, "X_target_labeled": X_target_labeled}
        given, population = given | {"y_target": y_target, "groups": groups}, None
        if settings.batch_size is not None:  # an exact fit needs all rows at once
            with showing_progress("Sampling", self.verbose and is_lazy(X)):
                given, population = sampled_arguments(self, **given)
        with single_threaded_blas():
            self._fit_domains(split_domains(self, **given), population)
        for sentence in self.warnings_.values():
            warn(sentence, AdaptationWarning)
        return self

    def _fit_domains(self, domains: Domains, population: Population | None) -> None:
        self.classes_, codes = encode_classes(domains.y, domains.sample_weight)
        data, unlabelled = without_strays(*domains.datasets(codes))
        data = with_repeats_grouped(with_nearest_targets(data, unlabelled))
        # With the default of pooling the sources, the bound is left to set α alone.
        alpha = self.alpha if is_pooled(self.domain_weights) or not is_bound(self.alpha) else None
        domains = replace(domains, sample_weight=data.weight)
        weights = weigh_domains(domains, alpha, self.domain_weights, self.random_state).row_weights
        encode_classes(domains.y, weights)  # the weights may leave too few classes
        found = _backtest(self, replace(data, weight=data.weight * (weights > 0)), unlabelled)
        data = replace(data, weight=weights)
        sample = fit_dmm(self, data, unlabelled, found, population=population).split.train
        self.backtest_answers_ = found.answers.to_keep() if found else None
        if population is not None:
            self.weights_ = None
        assert self.novelty_ is not None
        rows = sample.labelled.spaced(ROWS).followed_by(sample.target.without_labels().spaced(ROWS))
        self.novelty_ = self.novelty_.on_centres(Grouping.of(rows, self.novelty_.projection))

    @by_partition
    def transform(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Project the rows as the first matched machine does. All domains share its projection."""
        rows = check_new_rows(self, X)
        softening = 0.0 if self.projection_.softening == 0 else None
        return replace(self.projection_, softening=softening).map_rows(rows)

    @by_partition
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each class's logit, or for two classes the second one's lead over the first."""
        return decision_values(self._logits(X, sample_domain))

    @by_partition
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the members' mean probabilities, each calibrated on held-out labelled rows."""
        data = self._to_predict(X, sample_domain)
        return np.exp(for_all_classes(self, self.ensemble_.scores(data)))

    @by_partition
    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's class. Without ``sample_domain``, the rows are target rows."""
        codes = self._logits(X, sample_domain).argmax(axis=1)
        return self.classes_[codes]

    @by_partition
    def novelty(self, X: RowsLike, *, sample_domain: ArrayLike | None = None) -> Array:
        """Return how unlike the labelled rows each row is, from 0 to 1.

        A labelled row's like has about 0.1. Rows of a class that the source lacks rank highest.
        """
        data = self._to_predict(X, sample_domain)
        return novelty_of(self.novelty_, data.X, data.domain)

    def _to_predict(self, X: RowsLike, sample_domain: ArrayLike | None) -> Dataset:
        rows = check_new_rows(self, X)
        check_magnitude(rows, "X")
        ids = ids_of_new_rows(sample_domain, rows.shape[0], self.labeled_target_domain)
        return Dataset.of(rows, domain=ids)

    def _logits(self, X: RowsLike, sample_domain: ArrayLike | None) -> Array:
        data = self._to_predict(X, sample_domain)
        return for_all_classes(self, self.ensemble_.logits(data))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __check_stored__(self) -> None:
        width = self.n_features_in_
        check_learnt_classes(self, self.ensemble_.n_outputs(width))
        is_shown = self.projection_.output_width(width) == len(self.components_)
        require(is_shown, "DMM.components_ must be those of its projection.")
        if self.novelty_ is not None:
            self.novelty_.check_width(width)
        if self.backtest_answers_ is not None:
            self.backtest_answers_.check_sizes(len(self.learnt_classes_))


def _backtest(dmm: DMM, data: Dataset, unlabelled: Dataset) -> Backtest | None:
    codes = learnt_codes(data.y, data.weight)[1]
    if not (folds := domain_folds(replace(data, y=codes), unlabelled, dmm.backtest)):
        return None
    return backtest_committee(folds, Settings.of(dmm), seeded_generator(dmm.random_state))[0]


def fit_dmm(
    dmm: DMM,
    data: Dataset,
    unlabelled: Dataset,
    found: Backtest | None = None,
    brief: bool = False,
    population: Population | None = None,
) -> Problem:
    """Fit the estimator on places in its ``classes_``, and return what it has measured."""
    settings = replace(Settings.of(dmm), is_brief=brief, learnt=found.vote if found else None)
    dmm.backtest_ = found.answers.scores() if found else None
    dmm.backtest_answers_ = None  # a committee that has this DMM as a member keeps its own
    settings.check_width(data.X.shape[1])
    dmm.learnt_classes_, codes = learnt_codes(data.y, data.weight)
    dmm.weights_ = data.weight.copy()
    labelled, unlabelled = replace(data, y=codes).split_by_weight(unlabelled)
    if not labelled.in_source.any():
        unlabelled = unlabelled.take(np.arange(0))  # there is nothing to match them to
    labelled = labelled.with_every_class_in_source()
    with single_threaded_blas(), showing_progress("DMM", dmm.verbose):
        rng = seeded_generator(dmm.random_state)
        fit = fit_committee(labelled, unlabelled, settings, rng, population)
        _record(dmm, fit)
    return fit.problem


def _record(dmm: DMM, fit: CommitteeFit) -> None:
    """Set the fitted attributes."""
    problem, (candidates, ensemble, _) = fit.problem, fit.result
    shift, members = problem.shift, ensemble.members
    evened = special.softmax(np.log(problem.shares) + evening_offsets(problem.shares))
    smoothing = defaults.current.label_smoothing * shift.unexplained * evened
    calibration = replace(ensemble.calibration, smoothing=smoothing)
    dmm.ensemble_ = replace(ensemble.pruned(fit.n_machines), calibration=calibration)
    dmm.members_, dmm.projection_ = fit.result.describe(), fit.projection
    dmm.mean_, dmm.components_ = fit.projection.mean_and_components(dmm.n_features_in_)
    dmm.novelty_ = fit.novelty()[0]
    svms = [each.predictor.svm for each in members if isinstance(each.predictor, SVMPredictor)]
    dmm.anchor_ = svms[fit.n_machines]
    dmm.trust_ = round(float(ensemble.weights[: fit.n_machines].sum()), 12)
    dmm.svm_ = dmm.overlap_ = dmm.coverage_ = dmm.target_shares_ = None
    dmm.history_, dmm.warnings_ = [], {}
    if isinstance(machine := candidates[0].learner, Machine):
        dmm.svm_, dmm.history_ = svms[0], machine.history()
        dmm.overlap_, dmm.coverage_ = shift.overlap, shift.coverage
        dmm.target_shares_ = np.bincount(dmm.learnt_classes_, problem.shares, len(dmm.classes_))
        dmm.weights_[problem.data.index] = machine.weights
        target = fit.target_predictions()
        weights = machine.weights[problem.data.in_source]
        classes = dmm.classes_[dmm.learnt_classes_]
        dmm.warnings_ = find_warnings(target, problem.data.source, weights, classes)
