"""Bringing the rows of each cell together, by Dask's own shuffle.

A row of the shuffled frame is a packet: all that one partition has for one cell. So dense and
sparse rows travel alike, and the frame stays short.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.task_context import call_as_task
from shiftmatch.base.types import Array
from shiftmatch.partitions.graph import current_client, results_of, shared
from shiftmatch.partitions.population import AllRows

_PACKETS = pd.ArrowDtype(pa.large_binary())


def map_cells(
    rows: AllRows,
    split: Callable[[Dataset], Iterable[tuple[int, Dataset]]],
    function: Callable[[int, Dataset], Any],
    divisions: list[int],
    title: str,
) -> dict[int, Any]:
    """Return ``function(cell, its rows in order)`` for each cell that ``split`` gives any rows.

    A task has the cells from one of ``divisions`` to the next. The last is the last cell.
    """
    import dask.dataframe
    from dask import delayed

    pack = partial(_packed, split)
    tasks = rows.parts.map(pack).tasks() + [shared(pack(local)) for local in rows.local]
    packets = dask.dataframe.from_delayed(tasks, meta=pack(None), verify_meta=False)
    method = "p2p" if current_client() else "disk"
    by_cell = packets.set_index("cell", divisions=divisions, shuffle_method=method)
    gathered = by_cell.to_delayed(optimize_graph=False)
    each = shared(function)
    found = results_of([delayed(_solve_cells)(each, frame) for frame in gathered], title)
    return dict(sorted(pair for pairs in found for pair in pairs))


def _packed(
    split: Callable[[Dataset], Iterable[tuple[int, Dataset]]], data: Dataset | None
) -> pd.DataFrame:
    cells, packets = [], []
    for cell, own in () if data is None else split(data):
        cells.append(cell)
        packets.append(pickle.dumps((own.X, own.y, own.weight, own.index)))
    return pd.DataFrame({"cell": np.array(cells, np.int64), "packet": pd.array(packets, _PACKETS)})


def _solve_cells(function: Callable[[int, Dataset], Any], frame: pd.DataFrame) -> list[Any]:
    return [(cell, call_as_task(function, (cell, data))) for cell, data in _unpacked(frame)]


def _unpacked(frame: pd.DataFrame) -> Iterator[tuple[int, Dataset]]:
    """Packets arrive in any order, so they are sorted for the same result each time."""
    for cell in np.unique(frame.index).tolist():
        packets = (frame["packet"].iloc[place] for place in np.flatnonzero(frame.index == cell))
        X, *others = zip(*sorted(map(pickle.loads, packets), key=_first_index), strict=True)
        y, weight, index = map(np.concatenate, others)
        yield cell, Dataset(stack_rows(*X), y, weight, np.zeros_like(y), index)


def _first_index(packet: tuple[Any, Array, Array, Array]) -> int:
    return int(packet[3][0])
