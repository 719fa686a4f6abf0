"""Made-up rows around a model's centres, on which the model can be studied without any real one."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from shiftmatch.adapted.features import Features
from shiftmatch.base.rows import as_dense
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.tables.columns import layout
from shiftmatch.tables.columns.categorical import CategoricalColumn
from shiftmatch.tables.columns.text import TextColumn
from shiftmatch.tables.encoder import TableEncoder

_NOISE = 0.5  # of the centres' spread, for what averaging has taken from a column
_SWAPPED = 0.15  # of the cells are another centre's, which parts columns that go together
_KEPT = 0.25  # of a sparse centre's entries, which its five or more rows have between them


def synthetic_features(
    centres: Rows, encoder: TableEncoder | None, count: int, rng: np.random.Generator
) -> Rows:
    """Return rows that could be the encoder's, with NaN in their gaps."""
    own = rng.integers(centres.shape[0], size=count)

    def drawn(block: Rows, by_cell: bool = False) -> Rows:
        shape = (count, block.shape[1] if by_cell else 1)
        others = rng.integers(block.shape[0], size=shape)
        places = np.where(rng.random(shape) < _SWAPPED, others, own[:, None])
        return np.take_along_axis(block, places, axis=0) if by_cell else block[places[:, 0]]

    def noisy(block: Array) -> Array:
        noise = _NOISE * block.std(axis=0) * rng.standard_normal((count, block.shape[1]))
        return drawn(block, by_cell=True) + noise

    if encoder is None or encoder.matrix_:
        return _thinned(drawn(centres), rng) if sparse.issparse(centres) else noisy(centres)
    columns = encoder.columns_
    n_numbers = len(layout.numeric(columns))
    others = layout.others(columns)
    marked = layout.marked(columns)
    blocks = [noisy(as_dense(centres[:, :n_numbers]))]
    for column, (_, span) in zip(others, layout.spans(columns)[n_numbers:], strict=False):
        if isinstance(column, TextColumn):
            blocks.append(column.weight * normalize(_thinned(drawn(centres[:, span]), rng)))
        elif isinstance(column, CategoricalColumn):
            blocks.append(_one_of(drawn(centres[:, span]), rng))
        else:
            blocks.append(noisy(as_dense(centres[:, span])))
    start, end = sum(block.shape[1] for block in blocks), centres.shape[1] - len(marked)
    blocks.append(noisy(as_dense(centres[:, start:end])))
    gaps = rng.random((count, len(marked))) < drawn(as_dense(centres[:, end:]), by_cell=True)
    for place, column in enumerate(layout.numeric(columns)):
        if column.marks_gaps:
            blocks[0][gaps[:, marked.index(column)], place] = np.nan
    if sparse.issparse(centres):
        return sparse.hstack(list(map(sparse.csr_matrix, [*blocks, 1.0 * gaps])), format="csr")
    return np.hstack([*map(as_dense, blocks), gaps])


def decoded(rows: Rows, features: Features, like: Given) -> Given:
    """Return the caller's form of these features. ``like`` lends the columns that have none."""
    if (encoder := features.encoder) is None:
        if (scaling := features.scaling) is not None:
            rows = rows[:, : len(scaling.origins)] * scaling.spreads + scaling.origins
        return rows
    columns, names = encoder.columns_, list(encoder.kinds_)
    lent = pd.DataFrame(like).iloc[np.arange(rows.shape[0]) % len(like)].reset_index(drop=True)
    cells: dict[str, Any] = {name: lent.iloc[:, place] for place, name in enumerate(names)}
    numbers = as_dense(rows[:, : len(layout.numeric(columns))])
    if (scaler := encoder.scaler_) is not None:
        numbers = numbers * scaler.scale_[0] + scaler.mean_[0]
    for number, values in zip(layout.numeric(columns), numbers.T, strict=True):
        if cells[number.name].dtype.kind in "iuf":
            cells[number.name] = values.clip(*number.tame)
    spans = layout.spans(columns)[numbers.shape[1] :]
    for column, (name, span) in zip(layout.others(columns), spans, strict=False):
        block = rows[:, span]
        if isinstance(column, CategoricalColumn):
            spellings = np.array([each or np.nan for each in column.spellings], object)
            cells[name] = spellings[np.ravel(block.argmax(axis=1))]
        elif isinstance(column, TextColumn):
            cells[name] = [" ".join(column.terms[i] for i in row) for row in block.tolil().rows]
        else:
            cells[name] = list(as_dense(block) / column.weight)
    return pd.DataFrame(cells)


def _thinned(block: Rows, rng: np.random.Generator) -> Rows:
    block.data *= (rng.random(block.nnz) < _KEPT) / _KEPT
    block.eliminate_zeros()
    return block


def _one_of(shares: Rows, rng: np.random.Generator) -> Rows:
    """Draw a category for each row by its shares. What they lack of 1 is the chance of none."""
    places = np.sum(as_dense(shares).cumsum(axis=1) < rng.random((shares.shape[0], 1)), axis=1)
    return sparse.eye(shares.shape[1] + 1, shares.shape[1], format="csr")[places]
