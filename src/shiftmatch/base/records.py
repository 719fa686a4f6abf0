"""Requests: a dict for each row, as a service gets them."""

from collections.abc import Collection, Mapping
from typing import Any

from scipy import sparse


def are_records(X: Any) -> bool:
    """One kind of sparse matrix is a dict too."""
    is_list = isinstance(X, list | tuple) and len(X) > 0
    rows = X if is_list else [X]
    return not sparse.issparse(X) and all(isinstance(row, Mapping) for row in rows)


def records_frame(X: Any, names: list[str], optional: Collection[str] = ()) -> Any:
    """Return a pandas frame of these columns. An absent ``optional`` one is a gap."""
    import pandas as pd  # for everyone else it would only slow the import

    if not names:
        raise ValueError("The model was fitted without column names, so it cannot take a dict.")
    rows = [X] if isinstance(X, Mapping) else X
    rows = [{str(key): value for key, value in row.items()} for row in rows]
    for place, row in enumerate(rows):
        if absent := [name for name in names if name not in row and name not in optional]:
            raise ValueError(f"Row {place} lacks {absent[:10]}. Give None for a missing value.")
    gap = float("nan")
    cells = [[gap if (cell := row.get(name)) is None else cell for name in names] for row in rows]
    return pd.DataFrame(cells, columns=names)
