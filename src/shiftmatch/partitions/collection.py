"""Runs of rows that Dask makes when they are needed, and the steps that each goes through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple, Self
from uuid import uuid4

import numpy as np
from scipy import sparse

from shiftmatch.base.frames import computed, is_lazy, is_pandas
from shiftmatch.base.task_context import call_as_task
from shiftmatch.base.types import Array, Given
from shiftmatch.partitions.graph import results_of, shared

_PIECE_VALUES = 1 << 22  # a task makes a few copies of so many, which must fit any worker
_SPARSE_WIDTH = 256  # the values of a sparse row or a document, before any has been seen


class Piece(NamedTuple):
    """A run of X's rows, with those of the other arguments that have a value for each row."""

    start: int
    X: Given
    others: dict[str, Array]

    @property
    def positions(self) -> Array:
        return self.start + np.arange(self.X.shape[0])


@dataclass(frozen=True)
class Partitions:
    """Partition i is ``make(*arguments[i])``, and then goes through the steps in the same task."""

    make: Callable[..., Any]
    arguments: list[tuple[Any, ...]]  # which may hold Dask's tasks
    lengths: list[Any]  # their rows, or NaN where they have not been counted
    steps: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.arguments)

    def map(self, step: Callable[[Any], Any]) -> Self:
        return replace(self, steps=(*self.steps, shared(step)))

    def tasks(self, last: Sequence[Callable[[Any], Any]] | None = None) -> list[Any]:
        """``last`` has a further step for each partition."""
        from dask import delayed

        run = delayed(_partition)
        ends = [()] * len(self) if last is None else [(step,) for step in last]
        pairs = zip(self.arguments, ends, strict=True)
        return [run(self.make, arguments, [*self.steps, *end]) for arguments, end in pairs]

    def gather(self, title: str, last: Sequence[Callable[[Any], Any]] | None = None) -> list[Any]:
        """Return every partition's result, which must be small."""
        return results_of(self.tasks(last), title)


def _partition(make: Callable[..., Any], arguments: tuple[Any, ...], steps: list[Any]) -> Any:
    # A worker may be importing it on another thread, and narwhals would find it half done.
    import_module("dask.dataframe")
    value = make(*arguments)
    for step in steps:
        value = call_as_task(step, (value,))
    return value


def blocks_of(collection: Any) -> tuple[list[Any], list[float]]:
    """Return a task for each partition of rows, and its length, which may be NaN.

    The graph is left as it is. Optimising would merge partitions, and differently for X and for y.
    """
    if not hasattr(collection, "chunks"):
        return collection.to_delayed(optimize_graph=False), [np.nan] * collection.npartitions
    if collection.npartitions > collection.numblocks[0]:
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(collection.to_delayed(optimize_graph=False).ravel()), list(collection.chunks[0])


def array_of(tasks: list[Any], lengths: Sequence[float], like: Any) -> Any:
    """Return the Dask array of these partitions. Dask's own joining would drop empty ones."""
    from dask.array import Array as DaskArray
    from dask.highlevelgraph import HighLevelGraph

    name, widths = f"shiftmatch-{uuid4().hex}", [(width,) for width in like.shape[1:]]
    layer: dict[Any, Any] = {
        (name, place, *[0] * len(widths)): task.key for place, task in enumerate(tasks)
    }
    graph = HighLevelGraph.from_collections(name, layer, tasks)
    return DaskArray(graph, name, (tuple(lengths), *widths), meta=like[:0])


def pieces_of(X: Any, others: dict[str, Any], *, as_they_are: bool = False) -> Partitions:
    """Return the `Piece`s of a Dask collection. The others may be cut anywhere, or be in memory.

    Unless ``as_they_are``, empty partitions are left out and long ones are cut.
    """
    given = {name: each for name, each in {"X": X, **others}.items() if each is not None}
    blocks = {name: blocks_of(each) for name, each in given.items() if is_lazy(each)}
    starts = dict(zip(blocks, _starts(list(blocks.values())), strict=True))
    local = {name: np.asarray(computed(each)) for name, each in given.items() if name not in blocks}
    n_rows = int(starts["X"][-1])
    local = {n: each if each.ndim else np.full(n_rows, each) for n, each in local.items()}
    for name in given:
        if (length := len(local[name]) if name in local else starts[name][-1]) != n_rows:
            raise ValueError(f"{name} has {length} values, but X has {n_rows} rows.")

    def covering(name: str, start: int, stop: int) -> list[tuple[Any, int, int]]:
        if name in local:
            return [(local[name][start:stop], 0, stop - start)]
        own = starts[name]
        places = range(np.searchsorted(own, start, "right") - 1, np.searchsorted(own, stop))
        return [(blocks[name][0][i], max(start - own[i], 0), stop - own[i]) for i in places]

    arguments, lengths = [], []
    for block, (first, end) in zip(blocks["X"][0], pairwise(starts["X"].tolist()), strict=True):
        count = 1 if as_they_are else -(-(end - first) * _width(X) // _PIECE_VALUES)
        for start, stop in pairwise(np.linspace(first, end, count + 1).astype(int).tolist()):
            rest = {name: covering(name, start, stop) for name in given if name != "X"}
            arguments.append((start, (block, start - first, stop - first), rest))
            lengths.append(stop - start)
    return Partitions(_piece, arguments, lengths)


def _width(X: Any) -> int:
    if X.ndim == 1 or sparse.issparse(X._meta):
        return _SPARSE_WIDTH
    return max(X._meta.shape[1] if is_pandas(X._meta) else X.shape[1], 1)


def _starts(collections: list[tuple[list[Any], list[float]]]) -> list[Array]:
    """Return where each one's partitions start and end. One pass finds the unknown lengths."""
    from dask import delayed

    unknown = [tasks for tasks, lengths in collections if np.isnan(lengths).any()]
    counting = [delayed(_length)(task) for tasks in unknown for task in tasks]
    found = iter(results_of(counting, "counting rows") if counting else ())
    return [
        np.cumsum([0, *([next(found) for _ in tasks] if np.isnan(lengths).any() else lengths)])
        for tasks, lengths in collections
    ]


def _length(block: Any) -> int:
    return int(block.shape[0])


def _piece(start: int, rows: tuple[Any, int, int], others: dict[str, list[Any]]) -> Piece:
    joined = {
        name: np.concatenate([np.asarray(_between(*run)) for run in runs] or [np.empty(0, int)])
        for name, runs in others.items()
    }
    return Piece(start, _between(*rows), joined)


def _between(block: Any, start: int, stop: int) -> Any:
    block = block.tocsr() if sparse.issparse(block) else block
    return block.iloc[start:stop] if is_pandas(block) else block[start:stop]
