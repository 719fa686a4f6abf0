import numpy as np
import pandas as pd
import pytest
from scipy import stats

from shiftmatch import compare_tables
from shiftmatch.tables.compare.column_shifts import column_shifts
from shiftmatch.tables.inputs import load_inputs
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions


def shifts(folder, first, second):
    files = [str(folder / name) for name in "ab"]
    for file, columns in zip(files, (first, second), strict=True):
        pd.DataFrame(columns).to_csv(file, index=False)
    inputs = load_inputs(files, ReadOptions(), FeatureOptions(), Notes())
    return {shift.name: shift for shift in column_shifts(inputs, 1000, 0)}


def test_sizes_and_holms_correction(tmp_path):
    x = np.arange(100) + 0.5
    first = {"far": x, "near": x, "kind": list("aaab") * 25}
    second = {"far": x + 40, "near": x + 10, "kind": list("aabb") * 25}
    found = shifts(tmp_path, first, second)
    assert list(found) == ["far", "kind", "near"]
    assert [shift.size for shift in found.values()] == pytest.approx([0.4, 0.25, 0.1])
    raw = [
        stats.ks_2samp(x, x + 40, method="asymp").pvalue,
        stats.chi2_contingency([[75, 25], [50, 50]]).pvalue,
        stats.ks_2samp(x, x + 10, method="asymp").pvalue,
    ]
    np.testing.assert_allclose([s.pvalue for s in found.values()], np.multiply(raw, [3, 2, 1]))


def test_a_column_that_has_gone_empty(tmp_path):
    x = np.linspace(0, 1, 30)
    lost = shifts(tmp_path, {"x": x, "lost": x}, {"x": x, "lost": np.nan})["lost"]
    assert (lost.size, lost.change) == (1, "missing 0% to 100%")


NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 30))).add_prefix("x")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (np.linspace(0, 1, 200), np.nan),
        (1.0, np.tile([1, np.nan], 100)),
        ("same", np.tile(["same", None], 100)),
        (np.tile([0, 1, 1, 1], 50), np.tile([0, 1, 1, np.nan], 50)),
        (pd.date_range("2024", periods=200), None),
        (np.tile(["a", "b"], 100), np.tile([*"ab" * 4, "c", "c"], 20)),
        ([f"a{i % 90}" for i in range(200)], [f"b{i % 90}" for i in range(200)]),
    ],
    ids=["blank", "constant", "word", "median", "date", "unseen", "all-rare"],
)
def test_gaps_and_unseen_categories_count_in_the_verdict(before, after):
    found = compare_tables(NOISE.assign(v=before), NOISE.assign(v=after))
    assert found.shift
    assert found.columns.query("pvalue < 0.05")["name"].tolist() == ["v"]


def test_a_table_of_one_column_that_goes_blank():
    assert compare_tables(NOISE[["x0"]], NOISE[["x0"]] * np.nan).shift


def test_a_wild_cell_does_not_set_the_mean_that_is_shown():
    table = pd.DataFrame({"x": np.tile([1.0, 2, 3], 200)})
    found = compare_tables(table, table.assign(x=[-9999, *table.x[1:]]))
    assert found.columns.change[0].startswith("mean 2 to 1.998")


def test_large_numbers_are_shown_without_an_exponent():
    table = pd.DataFrame({"x": np.tile([11_000.0, 13_980], 200)})
    (change,) = compare_tables(table, table * 10).columns.change
    assert change == "mean 12490 to 124900, spread 1490 to 14900"


def test_a_small_batch_of_one_new_category():
    old = pd.DataFrame({"shop": [f"Shop{i % 20}" for i in range(1000)]})
    (shop,) = compare_tables(old, pd.DataFrame({"shop": ["Web"] * 40})).columns.itertuples()
    assert shop.size == pytest.approx(1)
    assert shop.pvalue < 1e-6
    assert shop.change.startswith("'Web' 0% to 100%")


def test_rare_categories_raise_false_alarms_at_the_stated_rate(monkeypatch):
    monkeypatch.setattr("shiftmatch.tables.compare.column_shifts._DRAWS", 199)
    monkeypatch.setattr("shiftmatch.tables.compare.samples._PERMUTATIONS", 99)
    found = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        a, b = (pd.DataFrame({"c": rng.integers(60, size=n)}) for n in (90, 30))
        found.append(compare_tables(a, b, categorical="c", level=0.1))
    assert 2 <= sum(each.columns.pvalue[0] <= 0.1 for each in found) <= 18
    assert sum(each.shift for each in found) <= 18
    assert np.mean([each.columns["size"][0] for each in found]) < 0.08


def test_a_change_in_how_columns_go_together():
    together = NOISE[["x0"]].assign(y=NOISE.x0)
    found = compare_tables(together, together.assign(y=NOISE.x0.to_numpy()[::-1]))
    assert (found.shift, found.columns.pvalue.min()) == (True, 1)


def test_text_names_the_words_that_changed(tmp_path):
    random = np.random.default_rng(0)
    common = [f"word{index}" for index in range(20)]
    first, second = (
        {"review": [" ".join([*random.choice(common, 5), topic]) for _ in range(60)]}
        for topic in ("novel", "shoes")
    )
    review = shifts(tmp_path, first, second)["review"]
    assert review.size > 0.9
    assert review.pvalue < 0.01
    assert "less 'novel'" in review.change
    assert "more 'shoes'" in review.change
