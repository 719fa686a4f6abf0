"""What the candidates of one fit share: the rows, a sample, its views, and the measured shift."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import Split
from shiftmatch.base.transforms import View
from shiftmatch.base.types import Array, Rows
from shiftmatch.diagnostics.class_shares import estimate_shares, evening_offsets, with_target_labels
from shiftmatch.diagnostics.shift import ShiftStatistics, measure_shift, neighbour_graph
from shiftmatch.dmm.settings import Settings
from shiftmatch.ensemble.fit import ANY_VOTE, NEVER
from shiftmatch.ensemble.losses import BrierLoss
from shiftmatch.learners.linear import LogisticLearner


@dataclass(frozen=True, eq=False)
class Problem:
    """The sample has the source first, then the labelled target rows, then the unlabelled ones."""

    data: Dataset  # all labelled rows
    n_unlabelled: int
    views: list[View]  # of the sample: as given, and in a committee also aligned
    split: Split  # of the sample
    settings: Settings
    shift: ShiftStatistics
    shares: Array  # of the classes in the target
    graph: Rows | None  # over the sample's target rows, if it has any
    loss: BrierLoss
    presence: Array  # the logarithm of what is left of each class's share, if it seems to lack

    @classmethod
    def measure(
        cls, data: Dataset, n_unlabelled: int, views: list[View], split: Split, settings: Settings
    ) -> Self:
        sample = views[0].sample
        source, target = sample.source, sample.target
        shift = measure_shift(*(view.sample for view in views))
        shift = replace(shift, has_backtest=settings.learnt is not None)
        shares, belief = source.class_shares(), 0.0
        if settings.estimate_shares and len(target):
            shares, belief = estimate_shares(source, target.X, shift.purity)
            if target.weight.any():
                foreseen = special.softmax(LogisticLearner().fit(source).scores(target), axis=1)
                shares = with_target_labels(shares, target, foreseen, shift.likeness)
        # Beyond the source, its class shares are a guess: go a part of the way to even ones.
        doubt = shift.unexplained * (1 - belief)
        is_committee = settings.committee and len(target) > 0
        loss = BrierLoss(
            class_ratios=shares / source.class_shares(),
            offsets=defaults.current.share_doubt * doubt * is_committee * evening_offsets(shares),
            by_class=is_committee and split.tests_every_class,
            target=split.train.target if len(target) else None,
        )
        graph = neighbour_graph(target.X) if len(target) else None
        return cls(
            data, n_unlabelled, views, split, settings, shift, shares, graph, loss, 0 * shares
        )

    def with_presence(self, parts: Array) -> Self:
        """Return the problem with these parts of the class shares."""
        shares = self.shares * parts
        return replace(self, shares=shares / shares.sum(), presence=np.log(parts))

    @property
    def is_whole(self) -> bool:
        """Whether the sample has every row. It then begins with ``data``."""
        return len(self.split.train) == len(self.data) + self.n_unlabelled

    @property
    def refit_from(self) -> float:
        """The vote from which an SVM that was tried on the sample learns from all rows."""
        return NEVER if self.is_whole or self.settings.is_brief else ANY_VOTE

    @property
    def machine_prior(self) -> float:
        """A machine needs clusters, and enough target rows to take its directions from."""
        tuned, shift = defaults.current, self.shift
        prior = tuned.machine_prior * shift.purity**2 * shift.target_size
        return (
            prior * (1 - tuned.machine_discount * shift.relevance)
            if self.settings.trust is None
            else 1
        )
