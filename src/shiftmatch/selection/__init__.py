"""Model selection without target labels: splitters and scorers for scikit-learn's searches."""

from shiftmatch.selection._scorers import CircularScorer, ImportanceWeightedScorer, SourceScorer
from shiftmatch.selection._splitters import SourceKFold, SourceShuffleSplit

__all__ = [
    "CircularScorer",
    "ImportanceWeightedScorer",
    "SourceKFold",
    "SourceScorer",
    "SourceShuffleSplit",
]
