"""What a model answered on held-out domains, with and without adapting to them."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

import numpy as np

from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array

_MOST_VALUES = 100_000  # of each table, so that many classes do not swell a model file


@dataclass(frozen=True, eq=False)
class BacktestAnswers:
    """The tables have the classes' probabilities. They hold nothing of a row's features.

    For a quantity they have one column, of the errors, and ``codes`` is 0.
    """

    domain: Annotated[Array, "ints[n]"]
    codes: Annotated[Array, "ints[n]"]
    weight: Annotated[Array, "floats[n]"]
    adapted: Annotated[Array, "floats[n,o]"]
    unadapted: Annotated[Array, "floats[n,o]"]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(cls)))

    def at(self, rows: Array) -> Self:
        return type(self)(*(vars(self)[field.name][rows] for field in fields(self)))

    def to_keep(self) -> Self:
        most = _MOST_VALUES // self.adapted.shape[1]
        return self.at(spaced_rows(np.argsort(self.domain, kind="stable"), most))

    def by_domain(self) -> dict[int, Self]:
        return {each: self.at(self.domain == each) for each in np.unique(self.domain).tolist()}

    def scores(self) -> list[dict[str, Any]]:
        """Return an estimator's ``backtest_``."""
        return [
            {
                "domain": domain,
                "rows": len(part.codes),
                "metric": "accuracy" if self.adapted.shape[1] > 1 else "rmse",
                "adapted": part._score(part.adapted),
                "unadapted": part._score(part.unadapted),
            }
            for domain, part in self.by_domain().items()
        ]

    def _score(self, table: Array) -> float:
        if table.shape[1] > 1:
            return float(np.average(table.argmax(axis=1) == self.codes, weights=self.weight))
        return float(np.average(table[:, 0] ** 2, weights=self.weight) ** 0.5)

    def check_sizes(self, n_outputs: int) -> None:
        require(self.adapted.shape[1] == n_outputs, "A backtest must be of the model's outputs.")

    def __check_stored__(self) -> None:
        are_known = np.all((self.codes >= 0) & (self.codes < self.adapted.shape[1]))
        is_filled = len(self.codes) and self.weight.min() > 0
        require(are_known and is_filled, "A backtest must have rows of the model's classes.")
