"""The types of the frame that the caller's estimator learnt from, which new rows are given too.

Otherwise a category's code would depend on which others its batch happens to have.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, Any, Self

import narwhals as nw

from shiftmatch.base.frames import as_pandas, is_frame, is_polars
from shiftmatch.base.stored import require
from shiftmatch.base.types import Given


@dataclass(frozen=True, eq=False)
class ColumnTypes:
    """Each list has an entry a column. A dtype is as pandas names it, or as "object[date]"."""

    dtypes: Annotated[list[str], "names[d]"]
    categories: Annotated[list[list[Any] | None], "data"]
    ordered: Annotated[list[bool], "list[flag]"]
    in_polars: Annotated[bool | None, "flag?"]  # None if the library is not known

    @classmethod
    def of(cls, X: Given) -> Self | None:
        """Return None unless X is a frame of columns."""
        if not is_frame(X) or len(X.shape) == 1:
            return None
        # An empty frame converts without turning whole numbers with gaps into floats.
        columns = [column for _, column in as_pandas(X.head(0) if is_polars(X) else X).items()]
        are_coded = [column.dtype.name == "category" for column in columns]
        values = [
            c.cat.categories if coded else c for c, coded in zip(columns, are_coded, strict=True)
        ]
        categories = [
            [_storable(each) for each in own.tolist()] if coded else None
            for own, coded in zip(values, are_coded, strict=True)
        ]
        ordered = [bool(getattr(column.dtype, "ordered", False)) for column in columns]
        return cls(list(map(_dtype_name, values)), categories, ordered, is_polars(X))

    def with_categories_of(self, X: Given) -> Self:
        """Return the types with the further categories that X's rows have."""
        more = None if self.in_polars else self.of(self.applied(X))
        return self if more is None else replace(self, categories=more.categories)

    def applied(self, X: Given) -> Given:
        """Return a frame in this library, with these categories and then any new ones."""
        if not is_frame(X) or len(X.shape) == 1 or (is_polars(X) and self.in_polars is not False):
            return X
        frame = given = self.cast(as_pandas(X), only_objects=True)
        for place, categories in enumerate(self.categories):
            if categories is None:
                continue
            column = frame.iloc[:, place]
            if (recoded := self._recoded(column, place, categories)) is not column:
                frame = frame.copy(deep=False) if frame is given else frame
                frame.isetitem(place, recoded)
        return self._in_polars(frame) if self.in_polars else frame

    def cast(self, frame: Any, only_objects: bool = False) -> Any:
        """Return a pandas frame with the fit's numbers, flags and dates, which JSON lacks."""
        given = frame
        for place, (dtype, wanted) in enumerate(zip(frame.dtypes, self.dtypes, strict=True)):
            is_free = dtype.name != "category" and (dtype.kind in "OU" or not only_objects)
            if is_free and str(dtype) != wanted and not wanted.startswith("object"):
                frame = frame.copy(deep=False) if frame is given else frame
                is_coded = self.categories[place] is not None
                frame.isetitem(place, _cast(frame.iloc[:, place], wanted, is_coded))
        return frame

    def without(self, place: int, dropped: set[Any]) -> Self:
        """Return the types with these of one column's categories left out."""
        categories = list(self.categories)
        categories[place] = [each for each in categories[place] or () if each not in dropped]
        return replace(self, categories=categories)

    def _recoded(self, column: Any, place: int, categories: list[Any]) -> Any:
        import pandas as pd  # the caller has; for everyone else it would only slow the import

        is_coded = column.dtype.name == "category"
        if is_coded and column.cat.categories.tolist() == categories:
            return column
        values, known = column.dropna().unique().tolist(), set(categories)
        own = column.cat.categories.tolist() if is_coded else values
        if not all(isinstance(each, Real | str) for each in own):  # such as intervals
            return column
        index = pd.Index([*categories, *(each for each in values if each not in known)])
        dtype = self.dtypes[place]
        if index.dtype.kind in "iuf" and dtype.startswith(("int", "uint", "float")):
            index = cast if (cast := index.astype(dtype)).equals(index) else index
        ordered = self.ordered[place] or (is_coded and column.cat.ordered)
        return pd.Categorical(column.astype(object), index, ordered)

    def _in_polars(self, frame: Any) -> Given:
        casts = [
            nw.col(name)
            .cast(nw.String)
            .cast(nw.Enum(map(str, column.cat.categories)) if ordered else nw.Categorical)
            for (name, column), categories, ordered in zip(
                frame.items(), self.categories, self.ordered, strict=True
            )
            if categories is not None
        ]
        return nw.from_native(nw.from_native(frame).to_polars()).with_columns(casts).to_native()

    def __check_stored__(self) -> None:
        are_lists = all(each is None or type(each) is list for each in self.categories)
        are_even = len(self.dtypes) == len(self.categories) == len(self.ordered)
        require(are_lists and are_even, "The columns' types must be one for each column.")


def _cast(column: Any, wanted: str, is_coded: bool) -> Any:
    """Whole numbers and flags stay floats where their type could not hold these."""
    import pandas as pd

    try:
        dtype = pd.api.types.pandas_dtype(wanted)
    except TypeError:  # such as intervals of a kind that their name does not give
        return column
    try:
        if dtype.kind == "M":
            zone = getattr(dtype, "tz", None)
            moments = pd.to_datetime(column, format="ISO8601", utc=zone is not None)
            return (moments if zone is None else moments.dt.tz_convert(zone)).astype(dtype)
        if dtype.kind not in "biuf":
            return column if is_coded else column.astype(dtype)
        numbers = pd.to_numeric(column)
    except (TypeError, ValueError) as error:
        if is_coded:
            return column
        raise ValueError(f"Column {column.name!r} was {wanted} in the fit: {error}") from None
    with suppress(TypeError, ValueError):
        if dtype.kind == "f" or numbers.astype(dtype).astype(float).equals(numbers.astype(float)):
            return numbers.astype(dtype)
    return numbers


def _storable(category: Any) -> Any:
    return category if isinstance(category, Real | str) else str(category)


def _dtype_name(values: Any) -> str:
    from pandas.api.types import infer_dtype

    return f"object[{infer_dtype(values)}]" if values.dtype == object else str(values.dtype)
