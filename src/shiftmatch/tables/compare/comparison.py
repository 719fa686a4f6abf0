"""Whether two tables differ, how much, and in which columns."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import pandas as pd

from shiftmatch.base.frames import is_lazy, is_pandas
from shiftmatch.base.rows import as_dense
from shiftmatch.base.types import Seed
from shiftmatch.base.validation import check_count, check_number, seeded_generator
from shiftmatch.discrepancy.distance import domain_distance_details
from shiftmatch.discrepancy.mmd import mmd2
from shiftmatch.pages.render import render
from shiftmatch.partitions.arguments import sampled_rows
from shiftmatch.tables.compare.column_shifts import ColumnShift, column_shifts
from shiftmatch.tables.compare.samples import SIZED_ROWS, rows_pvalue, two_samples
from shiftmatch.tables.compare.spreads import column_chart
from shiftmatch.tables.encoder import TableEncoder, options_of
from shiftmatch.tables.inputs import Inputs, encode_tables
from shiftmatch.tables.matching import read_tables
from shiftmatch.tables.options import Notes, in_python_terms, option

_SURE = 0.05
_LISTED, _DRAWN = 30, 4


@dataclass(frozen=True)
class Shift:
    pvalue: float  # of the rows and the columns together
    mmd_pvalue: float
    mmd2: float
    distance: float  # ζ
    distance_error: float
    size: float  # ζ, or the difference in a column if that is larger and not by chance


def measure_shift(
    inputs: Inputs, limit: int | None, seed: int, notes: Notes, landmarks: int | None = None
) -> tuple[Shift, list[ColumnShift]]:
    """Test all rows, and measure the shift's size on a sample. A ``limit`` holds for both.

    The features hide gaps and dilute one column among many, which the columns' tests see. Those
    miss a change in how columns go together. So each of the two gets half of the level.
    """
    for table in inputs.tables:
        if limit and len(table) > limit:
            notes.add(f"{table.origin}: MMD and zeta use {limit:,} rows ({option('max_rows')}).")
        elif not limit and len(table) > SIZED_ROWS:
            sizes = f"the sizes (squared MMD and zeta) a sample of {SIZED_ROWS:,}"
            notes.add(f"{table.origin}: the tests use all rows, and {sizes}.", routine=True)
    X, Y = two_samples(inputs, limit or SIZED_ROWS, seed)
    columns = column_shifts(inputs, limit, seed, landmarks)
    least = min((column.pvalue for column in columns), default=1.0)
    largest = max((column.size for column in columns if column.pvalue <= _SURE), default=0.0)
    if not X.shape[1]:
        if not columns:
            raise ValueError(f"{inputs.tables[0].origin} has no column left to compare.")
        return Shift(least, 1.0, 0.0, 0.0, 0.0, largest), columns
    of_rows, zeta = rows_pvalue(inputs, limit, seed, landmarks), domain_distance_details(X, Y, seed)
    pvalue = min(1.0, 2 * of_rows, 2 * least)
    size = max(zeta.distance, largest)
    return Shift(pvalue, of_rows, mmd2(X, Y), zeta.distance, zeta.standard_error, size), columns


@dataclass(frozen=True, eq=False)
class TableComparison:
    """The result of `compare_tables`, under the names of ``shiftmatch compare --json``.

    Attributes
    ----------
    shift : bool
        Whether ``pvalue`` is at most ``level``.
    pvalue : float
        Of the test of the rows as a whole and the tests of the columns, taken together.
    mmd_pvalue, mmd2 : float
        The first of those alone, and the squared MMD.
    distance, distance_error : float
        ζ, from 0 to 1, and its standard error.
    size : float
        The larger of ζ and the size of the most changed column whose p-value is at most 0.05.
    columns : DataFrame
        A row for each column, the most changed first: its ``name``, ``kind``, the ``size`` of its
        change from 0 to 1, a ``pvalue`` corrected for their number, and the ``change`` in words.
    rows : list of int
    notes : list of str
        What was left out, merged or filled in.
    """

    shift: bool
    level: float
    pvalue: float
    mmd_pvalue: float
    mmd2: float
    distance: float
    distance_error: float
    size: float
    rows: list[int]
    columns: pd.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)
    _spreads: dict[str, Any] = field(repr=False)  # the charts of the most changed columns

    def to_html(self) -> str:
        """Return a report as one HTML page, which has no scripts and no outside resources."""
        return self._page(whole=True)

    def _repr_html_(self) -> str:
        return self._page(whole=False)

    def _page(self, whole: bool) -> str:
        return render(
            "comparison.html",
            whole=whole,
            found=self,
            n_differing=int((self.columns["pvalue"] <= self.level).sum()),
            columns=[ColumnShift(*row) for row in self.columns[:_LISTED].itertuples(index=False)],
            spreads=self._spreads,
            sides=("first", "second"),
        )


def compare_tables(
    a: Any,
    b: Any,
    *,
    label: Any = None,
    level: float = 0.05,
    max_rows: int | None = None,
    random_state: Seed = 0,
    **encoding: Any,
) -> TableComparison:
    """Test whether two tables differ, how much, and in which columns, as ``shiftmatch compare``.

    Parameters
    ----------
    a, b : pandas, polars, Arrow or Dask frames, or the paths of files
        Columns are matched by name. Those that only one has are left out, with a note. A large
        Dask frame is sampled.
    label : str, optional
        The label column, which is left out.
    level : float, default=0.05
        The accepted rate of false alarms.
    max_rows : int, optional
        Give the MMD tests a sample of so many rows of each table.
    random_state : int, RandomState or None, default=0
    **encoding
        Parameters of `TableEncoder`, such as ``ignore``.

    Examples
    --------
    >>> import pandas as pd
    >>> before = pd.DataFrame({"age": [30, 40, 50] * 20, "plan": ["basic", "plus"] * 30})
    >>> found = compare_tables(before, before.assign(age=before.age.mask(before.age > 30)))
    >>> found.shift, found.columns["name"][0]
    (True, 'age')
    """
    level = check_number(level, "level", 0.001, 0.5)
    max_rows = None if max_rows is None else check_count(max_rows, "max_rows", low=2)
    rng = seeded_generator(random_state)
    seed = random_state if isinstance(random_state, int) else int(rng.integers(2**31 - 1))
    read, features = options_of(TableEncoder(**encoding))
    read = replace(read, label=None if label is None else str(label))
    features, notes = replace(features, comparing=True), Notes()
    given, counts = {"table a": a, "table b": b}, {}
    for place, (title, data) in enumerate(given.items()):
        if is_lazy(data):
            sample, counts[title] = sampled_rows(data, seed + place, title)
            given[title] = sample.X if is_pandas(sample.X) else pd.DataFrame(as_dense(sample.X))
            if (size := sample.X.shape[0]) < counts[title]:
                notes.add(f"{title}: the tests use a random sample of {size:,} rows.")
    with in_python_terms():
        tables = read_tables([*given.values()], [*given], read, features, notes)
        inputs = encode_tables(tables, read, features, notes)
        shift, columns = measure_shift(inputs, max_rows, seed, notes)
    differing = [column.name for column in columns if column.pvalue <= level]
    return TableComparison(
        shift=shift.pvalue <= level,
        level=level,
        rows=[counts.get(title, len(table)) for title, table in zip(given, tables, strict=True)],
        columns=pd.DataFrame(map(asdict, columns), columns=[f.name for f in fields(ColumnShift)]),
        notes=notes.sentences(),
        _spreads={name: column_chart(inputs, name) for name in differing[:_DRAWN]},
        **asdict(shift),
    )
