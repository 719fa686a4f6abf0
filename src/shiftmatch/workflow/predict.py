"""The predictions for a file of any length, a chunk at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from shiftmatch.base import progress
from shiftmatch.base.task_context import call_as_task
from shiftmatch.base.types import Array, Rows
from shiftmatch.partitions.graph import results_of, sent, shared
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.workflow.model import TableModel

_CHUNKS_PER_THREAD = 4


def predicted_chunks(
    model: TableModel,
    file: str,
    read: ReadOptions,
    notes: Notes,
    *,
    novelty: bool = False,
    more_columns: Callable[[Rows, Array | None], dict[str, Array]] | None = None,
    n_rows: int = 0,
    client: Any = None,
) -> Iterator[dict[str, Array]]:
    """Yield the columns in order. This process reads the file, and a client's workers predict.

    ``n_rows`` is the file's length, for a bar of progress.
    """
    answer, count = partial(model.answers, novelty), 1
    if client is not None:
        on_workers = sent(shared(answer))
        count = _CHUNKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    chunks, report, done = model.chunks(file, read, notes), progress.stage("rows"), 0
    while batch := list(islice(chunks, count)):
        inputs = [(model.as_input(t, rows), model.target_ids(t, notes)) for t, rows in batch]
        if client is None:
            answers = [answer(*each) for each in inputs]
        else:
            from dask import delayed

            tasks = [delayed(call_as_task)(on_workers, shared(each)) for each in inputs]
            answers = results_of(tasks, None)
        for (table, _), asked, columns in zip(batch, inputs, answers, strict=True):
            columns = model.with_ids(columns, table, read.id_column)
            yield columns | more_columns(*asked) if more_columns else columns
            report(done := done + len(table), max(n_rows, done))
