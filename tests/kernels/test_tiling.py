import numpy as np
import pytest

from shiftmatch.kernels.cluster import tiling


def pair_counts(layers, shape):
    counts = np.zeros(shape, int)
    for layer in layers:
        assert sorted(i for block in layer for i in block.pieces) == list(range(shape[0]))
        for block in layer:
            counts[np.ix_(block.pieces, block.others or block.pieces)] += 1
            if block.repeats:
                counts[block.pieces, block.pieces] -= block.repeats
    return counts


@pytest.mark.parametrize("q", tiling._ORDERS)
def test_every_pair_of_pieces_counts_once(q):
    assert (pair_counts(tiling.symmetric_layers(q), (q**2, q**2)) == 1).all()
    assert (pair_counts(tiling.cross_layers(q, 5), (q**2, 25)) == 1).all()


@pytest.mark.parametrize("n_rows", [32, 128, 129, 2433, 100_003])
def test_pieces_cover_the_rows_and_none_is_empty(n_rows):
    pieces = [np.arange(n_rows)[rows] for rows in tiling.cut(n_rows, tiling.order(n_rows, 128))]
    np.testing.assert_array_equal(np.concatenate(pieces), np.arange(n_rows))
    assert min(map(len, pieces)) > 0
