"""A fitted model as the core takes it for predictions. csrc/predict/ evaluates these."""

from typing import NamedTuple, TypeAlias

from shiftmatch.base.calibration import Calibration
from shiftmatch.base.types import Array, Rows


class LinearTerm(NamedTuple):
    coef: Array


class KernelTerm(NamedTuple):
    """K(x, points) @ coef, for the Gaussian kernel."""

    points: Rows
    coef: Array
    gamma: float


class TreeTerm(NamedTuple):
    """The arrays of csrc/trees/forest.hpp. It reads the rows with their gaps."""

    columns: Array
    places: Array
    factors: Array
    nodes: Array
    values: Array
    sets: Array
    starts: Array


class GivenTerm(NamedTuple):
    """Scores that come with each call, as the core cannot compute them."""


class VoteTerm(NamedTuple):
    members: list["CoreMember"]
    calibration: Calibration


Term: TypeAlias = LinearTerm | KernelTerm | TreeTerm | GivenTerm | VoteTerm


class RowMap(NamedTuple):
    """A `Projection`, or without directions a `DomainAffine`."""

    columns: Array
    origins: Array
    scales: Array
    ids: Array
    directions: Array | None
    softening: float | None


class CoreMember(NamedTuple):
    """With two classes, a single score f stands for (−f, f)."""

    map: RowMap | None
    terms: list[Term]
    intercept: Array
    calibration: Calibration
    weight: float
