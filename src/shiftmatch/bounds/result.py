"""What a bound returns."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

# A NumPy float for scalar arguments, and an array for arrays.
Values: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Bound:
    """A bound as a sum of named terms. Print it for a summary.

    Attributes
    ----------
    terms : dict of str to float or ndarray
        All of one shape.
    omits : tuple of str
        What the bound also depends on, and ``value`` leaves out.
    """

    terms: dict[str, Values]
    omits: tuple[str, ...]

    @property
    def value(self) -> Values:
        """The sum of the terms."""
        return sum(self.terms.values())

    @property
    def vacuous(self) -> Values:
        """Whether the value is 1 or more, which no error rate exceeds anyway."""
        return self.value >= 1

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        rows = {"bound": self.value} | {f"  {name}": term for name, term in self.terms.items()}
        lines = [f"{name}: {np.round(values, 4)}" for name, values in rows.items()]
        if self.omits:
            lines.append(f"Leaves out {'; '.join(self.omits)}.")
        if np.any(self.vacuous):
            where = "The bound" if np.all(self.vacuous) else "In some entries the bound"
            lines.append(f"{where} is 1 or more, so it says nothing about the error.")
        return "\n".join(lines)


def bound_from(terms: dict[str, Values], *omits: str | None) -> Bound:
    """Give the terms one shape. An omission of None is no omission."""
    shaped = zip(terms, np.broadcast_arrays(*terms.values()), strict=True)
    return Bound({name: term.copy()[()] for name, term in shaped}, tuple(filter(None, omits)))
