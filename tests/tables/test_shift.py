import numpy as np
import pandas as pd
import pytest
from scipy import stats

from shiftmatch.tables.inputs import load_inputs
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions
from shiftmatch.tables.shift import column_shifts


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
