"""Data frames. Past `computed`, each is of pandas or polars, which estimators know best."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies


def is_lazy(data: Any) -> bool:
    """Whether it is a Dask array, data frame or series."""
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "to_delayed")


def computed(data: Any) -> Any:
    """Gather lazy data, and make a frame of any other library, such as Arrow, a pandas frame."""
    if hasattr(type(data), "__dask_graph__"):
        return data.compute()
    if is_pandas(data) or not isinstance(frame := _wrapped(data), nw.DataFrame | nw.LazyFrame):
        return data
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame.to_native() if frame.implementation.is_polars() else frame.to_pandas()


def column_names(X: Any) -> list[Any] | None:
    """Return the names of any kind of data frame's columns, or None for other rows."""
    if dependencies.is_pandas_dataframe(X):  # narwhals refuses repeated names
        return list(X.columns)
    frame = _wrapped(X)
    is_frame = isinstance(frame, nw.DataFrame | nw.LazyFrame)
    return frame.collect_schema().names() if is_frame else None


def is_pandas(X: Any) -> bool:
    """Whether it is a pandas frame, or a series, as of documents."""
    return dependencies.is_pandas_dataframe(X) or dependencies.is_pandas_series(X)


def is_polars(X: Any) -> bool:
    return dependencies.is_polars_dataframe(X)


def is_frame(X: Any) -> bool:
    return is_pandas(X) or is_polars(X)


def as_pandas(frame: Any) -> Any:
    return frame if is_pandas(frame) else nw.from_native(frame).to_pandas()


def _wrapped(data: Any) -> Any:
    if type(data) is np.ndarray:  # it has no frame library to search for
        return data
    if (arrow := dependencies.get_pyarrow()) and isinstance(data, arrow.RecordBatch):
        data = arrow.table(data)
    return nw.from_native(data, pass_through=True)
