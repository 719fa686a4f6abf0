import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shiftmatch import TableEncoder
from shiftmatch.tables.features.wild import tame_range

rng = np.random.default_rng(0)
BULK = rng.normal(100, 15, 500)


@pytest.mark.parametrize(
    ("tame", "wild"),
    [
        (BULK, [-9999]),
        (BULK, [-999, 9999, 1e12]),
        (BULK, [-9999] * 200),
        (BULK, 1000 * BULK[:25]),
        (BULK[:8], [1e6]),
        (np.arange(500) % 10 == 0, [-99] * 30),
        (rng.lognormal(0, 1.5, 5000), []),
        (np.r_[np.zeros(950), rng.uniform(1000, 1050, 50)], []),
        (np.r_[BULK, 100 * BULK[:200]], []),
        (np.r_[np.zeros(990), 1, 1, 255], []),
        (np.repeat([10, 20, 100], 50), []),
    ],
    ids=[
        "one",
        "several",
        "common",
        "units",
        "few",
        "flag",
        "long-tail",
        "zeros",
        "two-groups",
        "pixel",
        "doses",
    ],
)
def test_only_values_across_a_wide_gap_are_wild(tame, wild):
    assert tame_range([np.r_[tame, wild].astype(float)]).tolist() == [tame.min(), tame.max()]


def test_a_small_file_in_other_units_is_not_wild_but_a_code_beside_it_is():
    ends = tame_range([np.r_[BULK, -1e6], 100 * BULK[:20]])
    assert ends.tolist() == [BULK.min(), 100 * BULK[:20].max()]


@pytest.mark.parametrize("scale", ["pooled", "per-domain"])
@pytest.mark.parametrize("where", ["X", "X_target"])
def test_a_wild_cell_scales_the_column_as_a_gap_would(where, scale):
    def encoded(cell):
        tables = {"X": pd.DataFrame({"v": BULK[:300]}), "X_target": pd.DataFrame({"v": BULK[300:]})}
        tables[where].loc[7, "v"] = cell
        return TableEncoder(scale=scale).fit(**tables).transform(pd.DataFrame({"v": [90, 110]}))

    with pytest.warns(UserWarning, match=f"{where}: in row 7, column 'v' .*: -9999.*missing="):
        np.testing.assert_allclose(encoded(-9999), encoded(np.nan))


def test_a_wild_cell_is_drawn_in_unless_nothing_is_scaled():
    table = pd.DataFrame({"v": [*BULK, -9999]})
    with pytest.warns(UserWarning, match="drawn in"):
        scaled = TableEncoder().fit_transform(table)
    assert -10 < scaled[-1] < scaled[:-1].min()
    with pytest.warns(UserWarning, match="as they are"):
        assert TableEncoder(scale="none").fit_transform(table)[-1] == -9999


def test_a_wild_cell_of_a_sparse_file(tmp_path):
    def encoded(cell):
        sparse.save_npz(tmp_path / "a.npz", sparse.csr_matrix(np.c_[BULK, [cell, *BULK[1:]]]))
        return TableEncoder().fit_transform(tmp_path / "a.npz").toarray()

    with pytest.warns(UserWarning, match="a.npz: wild values.*row 1, column 2"):
        np.testing.assert_allclose(encoded(-9999)[1:], encoded(0)[1:])


def test_a_wild_vector_does_not_set_the_blocks_weight():
    vectors = np.random.default_rng(0).normal(size=(500, 8))
    clean = TableEncoder().fit_transform(pd.DataFrame({"v": BULK, "e": list(vectors)}))
    vectors[3] = -9999
    with pytest.warns(UserWarning, match="in row 3, column 'e' is far"):
        spoilt = TableEncoder().fit_transform(pd.DataFrame({"v": BULK, "e": list(vectors)}))
    np.testing.assert_allclose(spoilt[4:], clean[4:], rtol=0.05)
