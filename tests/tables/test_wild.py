import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shiftmatch import AdaptedClassifier, AdaptedRegressor, TableEncoder
from shiftmatch.tables.columns.wild import find_ranges

rng = np.random.default_rng(0)
BULK = rng.normal(100, 15, 500)


@pytest.mark.parametrize(
    ("tame", "wild"),
    [
        (BULK, [-9999]),
        (BULK, [-999, 9999, 1e12]),
        (BULK, [-9999] * 200),
        (np.r_[BULK, 1000 * BULK[:25]], []),
        (np.r_[BULK, 1000 * BULK[:25]], [1e12]),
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
        "far-group",
        "past-a-group",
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
    assert_rounded(find_ranges([np.r_[tame, wild].astype(float)]).tame, tame.min(), tame.max())


def assert_rounded(ends, low, high):
    """The ends are rounded outwards, by under a hundredth of the range."""
    step = (float(high) - float(low)) / 100
    assert low - step <= ends[0] <= low and high <= ends[1] <= high + step


def test_a_small_file_in_other_units_is_not_wild_but_a_code_beside_it_is():
    ends = find_ranges([np.r_[BULK, -1e6], 100 * BULK[:20]]).tame
    assert_rounded(ends, BULK.min(), 100 * BULK[:20].max())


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


def orders(seed, share):
    """Retail and wholesale amounts. The fee follows all of them, and the class the retail ones."""
    random = np.random.default_rng(seed)
    retail, wholesale = random.uniform(10, 200, 500), random.uniform(5000, 50_000, 500)
    amount = np.where(np.arange(500) < 500 * share, wholesale, retail)
    table = pd.DataFrame({"amount": amount, "other": random.normal(size=500)})
    return table, 0.03 * amount + random.normal(size=500), amount > 100


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
@pytest.mark.parametrize("share", [0.01, 0.08])
def test_a_far_group_stays_large_and_the_other_values_stay_apart(share, form, few_trees):
    (old, fee, is_big), (new, *truths) = orders(0, share), orders(1, share)
    fees = AdaptedRegressor(random_state=0).fit(form(old), fee, X_target=form(new))
    assert fees.score(form(new), truths[0]) > 0.97
    sizes = AdaptedClassifier(random_state=0).fit(form(old), is_big, X_target=form(new))
    features = sizes.features_.of(form(new), np.zeros(500, bool))
    assert sizes.dmm_.score(features, truths[1]) > 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
@pytest.mark.parametrize("mistyped", [None, "X", "X_target"])
def test_answers_never_fold_back_and_a_mistyped_cell_does_no_harm(mistyped, form, few_trees):
    X, new = np.random.default_rng(0).uniform(0, 10, (2, 400, 2))
    given = {"X": X.copy(), "X_target": new.copy()}
    if mistyped:
        given[mistyped][5, 0] *= 1e4
    given = {name: form(rows) for name, rows in given.items()}
    model = AdaptedRegressor(random_state=0).fit(y=3 * X[:, 0] - 5, **given)
    misses = np.abs(model.predict(given["X_target"]) - (3 * new[:, 0] - 5))
    assert np.delete(misses, 5).mean() < 0.3 and misses[5] < 60
    steps = np.array([10, 12, 20, 59, 61, 100, 1e3, 1e6, 1e12])
    rising, falling = (form(np.c_[x, np.full(len(x), 5)]) for x in (steps, 10 - steps))
    assert np.all(np.diff(model.predict(rising)) > 0) and np.all(
        np.diff(model.predict(falling)) < 0
    )
    assert model.predict(falling)[3] == pytest.approx(3 * -49 - 5, rel=0.1)
    classes = AdaptedClassifier(random_state=0).fit(y=X[:, 0] > 5, **given)
    assert classes.predict(rising).all() and not classes.predict(falling).any()
    for each in (model, classes):
        assert np.all(np.diff(each.novelty(rising)) >= 0) and each.novelty(falling)[-1] > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_far_vectors_keep_their_order_and_a_far_group_its_size():
    vectors = np.random.default_rng(0).normal(size=(200, 4))
    far = pd.DataFrame({"e": [np.full(4, size) for size in (3.0, 20, 30, 100, 1e4)]})
    lengths = TableEncoder().fit(pd.DataFrame({"e": list(vectors)})).transform(far)[:, 0]
    assert np.all(np.diff(lengths) > 0) and lengths[-1] < 100
    vectors[:10] *= 1000
    np.testing.assert_allclose(
        TableEncoder().fit_transform(pd.DataFrame({"e": list(vectors)})), vectors
    )
