"""What `assess` returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from shiftmatch.assessment import page, wording
from shiftmatch.assessment.drift import ColumnDrift
from shiftmatch.assessment.intervals import Range


@dataclass(frozen=True)
class Score:
    """One metric. A figure that cannot be had is NaN.

    Attributes
    ----------
    source : float
        The model's, on held-out source rows.
    estimate, interval : float, and a pair (low, high)
        The model's, on the target.
    baseline : float
        The unadapted model's, on the target.
    gain, gain_interval : float, and a pair (low, high)
        How much better the model is than that one; for a loss, how much lower.
    constant : float
        That of always predicting the source's commonest class, or its mean.
    """

    source: float
    estimate: float
    interval: tuple[float, float]
    baseline: float
    gain: float
    gain_interval: tuple[float, float]
    constant: float


class Finding(NamedTuple):
    score: Score
    gain: Range


@dataclass(frozen=True)
class Assessment:
    """The result of `assess`. Print it for a summary, or see `to_html` for a report.

    Attributes
    ----------
    source, estimate, interval
        Those of ``scores[metric]``. With labels, the interval holds the truth 95% of the time, and
        is open where they are too few. Without, it is a range that should hold four times in five.
    verdict : {"helped", "no difference", "harmed", "cannot tell"}
        Of the model against ``baseline``, by ``metric``.
    labels_needed : int or None
        With "cannot tell", about how many random target labels, in all, would settle it. None for
        another verdict, and where there is no baseline.
    baseline : str or None
        What the unadapted model is.
    scores : dict of str to Score
        For each metric that the model allows.
    n_labels, n_rows : int
        The target labels that were scored, and all the target rows that were assessed.
    positive_class
        The class whose precision, recall, F1 and average precision are given, or None if they are
        means over more than two.
    backtest : list of dict
        For each held-out source: its ``domain``, and ``metric`` when ``adapted`` and ``unadapted``.
    without_labels : Assessment or None
        For a batch with labels, what would have been found without them.
    notes : list of str
        What was left out, and what the figures cannot see.
    """

    metric: str
    verdict: str
    labels_needed: int | None
    baseline: str | None
    n_labels: int
    scores: dict[str, Score] = field(repr=False)
    notes: list[str] = field(repr=False)
    positive_class: Any = field(repr=False)
    n_rows: int = field(repr=False)
    backtest: list[dict[str, Any]] = field(repr=False)
    without_labels: "Assessment | None" = field(default=None, repr=False)
    details: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # for a page

    @property
    def source(self) -> float:
        return self.scores[self.metric].source

    @property
    def estimate(self) -> float:
        return self.scores[self.metric].estimate

    @property
    def interval(self) -> tuple[float, float]:
        return self.scores[self.metric].interval

    def to_html(self) -> str:
        """Return the report as one HTML page, which has no scripts and no outside resources."""
        return page.assessment_page(self)

    def _repr_html_(self) -> str:
        return page.assessment_page(self, whole=False)

    def __str__(self) -> str:
        return wording.summary(self)


@dataclass(frozen=True, eq=False, repr=False)
class BatchAssessments(Mapping[Any, Assessment]):
    """The result of `assess` with ``by``: each batch's `Assessment`, in order, by its name.

    Attributes
    ----------
    metric : str
        The one that all batches lead with.
    drift : list of ColumnDrift
        The columns that have moved, those that matter most to the model first.
    """

    batches: dict[Any, Assessment]
    by: str
    metric: str
    drift: list[ColumnDrift]
    reference: str  # what the drift is measured from
    notes: list[str]

    def __getitem__(self, batch: Any) -> Assessment:
        return self.batches[batch]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)

    def to_frame(self) -> pd.DataFrame:
        """Return each batch's ``estimate`` without labels, and its ``score`` on those it has."""
        unknown, rows = [math.nan] * 3, []
        for found in self.values():
            blind = found.without_labels if found.n_labels else found
            estimate = [blind.estimate, *blind.interval] if blind else unknown
            score = [found.estimate, *found.interval] if found.n_labels else unknown
            rows.append([found.n_rows, *estimate, found.n_labels, *score, found.verdict])
        names = ["rows", "estimate", "low", "high", "labels", "score", "score_low", "score_high"]
        return pd.DataFrame(rows, pd.Index([*self], name=self.by), [*names, "verdict"])

    def to_html(self) -> str:
        """Return the report as one HTML page, which has no scripts and no outside resources."""
        return page.batches_page(self)

    def _repr_html_(self) -> str:
        return page.batches_page(self, whole=False)

    def __repr__(self) -> str:
        return wording.batches_summary(self)


def as_facts(found: Assessment | BatchAssessments) -> dict[str, Any]:
    """Return what ``--json`` prints."""
    if isinstance(found, BatchAssessments):
        batches = [{"batch": name} | as_facts(each) for name, each in found.items()]
        return vars(found) | {"batches": batches, "drift": [*map(asdict, found.drift)]}
    facts = {key: value for key, value in vars(found).items() if key != "details"}
    facts["scores"] = {name: asdict(score) for name, score in found.scores.items()}
    facts["without_labels"] = found.without_labels and as_facts(found.without_labels)
    leading = {"source": found.source, "estimate": found.estimate, "interval": found.interval}
    return _finite(facts | leading)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
