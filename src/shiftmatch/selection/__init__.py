"""Model selection without target labels: splitters and scorers for scikit-learn's searches."""

from shiftmatch.selection.neighbours import NeighbourScorer
from shiftmatch.selection.scorers import CircularScorer, ImportanceWeightedScorer, SourceScorer
from shiftmatch.selection.splitters import SourceKFold, SourceShuffleSplit

__all__ = [
    "CircularScorer",
    "ImportanceWeightedScorer",
    "NeighbourScorer",
    "SourceKFold",
    "SourceScorer",
    "SourceShuffleSplit",
]
