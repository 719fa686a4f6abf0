"""The table layer from Python."""

import decimal
import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import shiftmatch as sm
from shiftmatch import TableEncoder, compare_tables

pytestmark = pytest.mark.filterwarnings("ignore:Left out")
rng = np.random.default_rng(0)
N = 120
TABLE = pd.DataFrame(
    {
        "dose": rng.choice([0.1, 0.2, 1.125, np.nan], N),
        "visits": rng.integers(0, 9, N),
        "ward": pd.Categorical(rng.choice(["North", "South", None], N)),
        "member": rng.random(N) < 0.5,
        "wait": pd.to_timedelta(rng.integers(1, 60, N), "h"),
        "seen": pd.date_range("2024", periods=N),
        "remark": [" ".join(rng.choice(["ill", "well", "calm", "tired"], 6)) for _ in range(N)],
        "embedding": list(rng.normal(size=(N, 3)).round(3)),
    }
)


def features(table, fitted_on=None, **options):
    encoder = TableEncoder(**options).fit(table if fitted_on is None else fitted_on)
    rows = encoder.transform(table)
    return rows.toarray() if hasattr(rows, "toarray") else rows


def saved(writer, name, **options):
    def save(folder):
        writer(folder / name, **options)
        return folder / name

    return save


def with_decimals(frame):
    return frame.assign(dose=[None if v != v else decimal.Decimal(str(v)) for v in frame.dose])


STORAGES = {
    "polars": lambda _: pl.from_pandas(TABLE),
    "lazy polars": lambda _: pl.from_pandas(TABLE).lazy(),
    "arrow": lambda _: pa.Table.from_pandas(TABLE),
    "arrow with an index": lambda _: pa.Table.from_pandas(TABLE.set_axis(np.arange(N) % 7)),
    "reversed columns": lambda _: TABLE.iloc[:, ::-1],
    "nullable types": lambda _: TABLE.convert_dtypes(),
    "objects": lambda _: TABLE.astype(object),
    "float32": lambda _: TABLE.astype({"dose": "float32"}),
    "decimals": lambda _: with_decimals(TABLE),
    "seconds": lambda _: TABLE.astype({"wait": "m8[s]"}),
    "parquet": saved(TABLE.to_parquet, "a"),
    "a repeating index": saved(TABLE.set_axis(np.arange(N) % 7).to_parquet, "a"),
    "a named index": saved(
        TABLE.set_axis(pd.Index(np.arange(N) % 7, name="batch")).to_parquet, "a"
    ),
    "csv with an index": saved(TABLE.set_axis(np.arange(N) % 7).to_csv, "a"),
}


@pytest.mark.filterwarnings("ignore:.*ignored the index")
@pytest.mark.parametrize("stored", STORAGES.values(), ids=STORAGES)
def test_the_same_values_give_the_same_features_in_any_storage(stored, tmp_path):
    table = stored(tmp_path)
    assert_allclose(features(table), features(TABLE), atol=1e-6)
    assert_allclose(features(table, fitted_on=TABLE), features(TABLE), atol=1e-6)


@pytest.mark.parametrize("storage", ["float32", "decimals", "seconds", "csv with an index"])
def test_storage_is_no_shift(storage, tmp_path):
    found = compare_tables(TABLE, STORAGES[storage](tmp_path))
    assert (found.shift, found.columns["size"].max()) == (False, 0)


def test_bins_periods_and_half_precision_equal_their_csv(tmp_path):
    months = pd.period_range("2024", periods=4, freq="M").repeat(N // 4)
    table = pd.DataFrame({"bin": pd.cut(TABLE.visits, 3), "month": months})
    table["half"] = TABLE.dose.astype("float16")
    table.to_csv(tmp_path / "a", index=False)
    assert compare_tables(table, tmp_path / "a").columns["size"].tolist() == [0, 0, 0]


def test_kinds_and_names():
    encoder = TableEncoder().fit(TABLE)
    assert list(encoder.kinds_.values()) == (
        ["numeric", "numeric", "categorical", "numeric", "numeric", "date", "text", "vector"]
    )
    names = encoder.get_feature_names_out().tolist()
    assert names[:6] == ["dose", "member", "visits", "wait", "embedding_0", "embedding_1"]
    assert names[-4:] == ["ward_missing", "ward_North", "ward_South", "dose_missing"]
    frame = (
        TableEncoder(ignore="remark", scale="none")
        .set_output(transform="pandas")
        .fit_transform(TABLE)
    )
    assert_array_equal(frame["wait"], TABLE.wait.dt.total_seconds())
    assert_array_equal(frame["embedding_2"], np.stack(TABLE.embedding)[:, 2])


def test_names_that_are_numbers_are_matched_as_names():
    table = pd.DataFrame(rng.normal(size=(30, 3)) * [1, 2, 3], columns=[2021, 2022, 2023])
    assert_array_equal(features(table.iloc[:, ::-1], fitted_on=table), features(table))


def test_a_column_that_is_not_used_stops_nothing(tmp_path):
    odd = {
        "token": pa.array([uuid.UUID(int=2**127 + i).bytes for i in range(N)], pa.binary(16)),
        "photo": pa.array([b"\xff\xd8"] * N),
        "tags": pa.array([["a"] * (i % 3) for i in range(N)]),
        "scores": pa.array([[0.5] * (i % 4) for i in range(N)]),
        "place": pa.array([{"x": 1}] * N),
    }
    table = pa.Table.from_pandas(TABLE)
    for name, column in odd.items():
        table = table.append_column(name, column)
    parquet.write_table(table, tmp_path / "a")
    with pytest.warns(UserWarning, match="Left out 'photo', 'place', 'scores', 'tags'"):
        assert_array_equal(features(tmp_path / "a"), features(TABLE))
    twice = pd.concat([TABLE, TABLE.seen], axis=1)
    assert_array_equal(features(twice, fitted_on=TABLE), features(TABLE))
    assert_array_equal(features(twice, ignore="seen"), features(TABLE))
    with pytest.raises(ValueError, match="column 'photo' holds binary"):
        features(table, categorical="photo")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"visits": ["many", *range(N - 1)]}, r"row 0, column 'visits'.*missing=\['many'\]"),
        ({"dose": np.inf}, "column 'dose': 'inf' is infinite"),
        ({"embedding": [[1.0, 2]] * N}, "column 'embedding' has 2 numbers, not 3"),
        ({"embedding": "none at all"}, "column 'embedding'"),
        ({"visits": [[1, 2]] * N}, "column 'visits' holds lists"),
    ],
)
def test_an_error_names_the_column(change, message):
    with pytest.raises(ValueError, match=message):
        features(TABLE.assign(**change), fitted_on=TABLE)


@pytest.mark.parametrize(("code", "dtype"), [(np.inf, float), (-99.9, "float32"), (-999, str)])
def test_a_code_for_gaps_is_found_in_any_storage(code, dtype):
    coded = TABLE.assign(dose=TABLE.dose.fillna(code).astype(dtype))
    assert_allclose(features(coded, missing=code), features(TABLE), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dose": TABLE.dose / 1000}, "values of 'dose' in X have little in common"),
        ({"ward": ["N", "S"] * (N // 2)}, "values of 'ward' in X have little in common"),
        ({"visits": [20, *TABLE.visits[1:]]}, "row 0, column 'visits' .* range of 0 to 8: 20"),
        ({"visits": TABLE.visits[:60]}, "gaps has risen in 'visits', 0% to 50%"),
        ({"remark": TABLE.remark[:60]}, "gaps has risen in 'remark'"),
        ({"ward": TABLE.ward.str.upper()}, "count as one: 'NORTH', 'North'"),
    ],
)
def test_transform_says_what_fit_would(change, message):
    changed = TABLE.assign(**change)
    encoder = TableEncoder().fit(TABLE)
    with warnings.catch_warnings(action="error"):
        encoder.transform(TABLE[:50])
    with pytest.warns(UserWarning) as said:
        encoder.transform(changed)
    assert pd.Series([str(each.message) for each in said]).str.contains(message).any()


def test_spellings_are_merged_aloud_or_kept_apart():
    table = pd.DataFrame({"gene": ["AA", "Aa", "aa", "1", "1.0"] * 4})
    with pytest.warns(UserWarning, match="count as one: 'AA', 'Aa', 'aa'. .*keep_spellings=True"):
        assert features(table).shape[1] == 2
    assert features(table, keep_spellings=True).shape[1] == 4


@pytest.mark.parametrize("telling", ["review", "n0"])
def test_neither_text_nor_numbers_drown_the_other(telling):
    random, words = np.random.default_rng(1), [f"w{i}x" for i in range(1000)]
    y = np.arange(800) % 2
    cues = y if telling == "review" else random.integers(2, size=800)
    zipf = 1 / np.arange(1, 1001)
    common = random.choice(words, (800, 25), p=zipf / zipf.sum())
    table = pd.DataFrame(random.normal(size=(800, 10))).add_prefix("n")
    table["review"] = [
        " ".join([*row, *(f"cue{cue}x{j}" for j in random.integers(15, size=2))])
        for row, cue in zip(common, cues, strict=True)
    ]
    table["n0"] += 5 * y * (telling == "n0")
    model = make_pipeline(TableEncoder(), sm.DMM(random_state=0))
    ids = np.repeat([1, -1], 400)
    model.fit(table, y, tableencoder__sample_domain=ids, dmm__sample_domain=ids)
    assert model.score(table[400:], y[400:]) > 0.95


def test_domains_given_either_way_give_the_same_features():
    table, ids = TABLE[["visits", "wait", "ward"]], np.where(np.arange(N) % 3, 1, -1)
    together = TableEncoder(scale="per-domain").fit_transform(table, sample_domain=ids)
    apart = TableEncoder(scale="per-domain")
    assert_allclose(apart.fit_transform(table[ids > 0], X_target=table[ids < 0]), together[ids > 0])
    assert_allclose(apart.transform(table[ids < 0]), together[ids < 0])
    assert_allclose(together[ids < 0, :2].mean(axis=0), 0, atol=1e-12)


def test_a_pipeline_is_searched_saved_and_loaded(tmp_path):
    model, y = make_pipeline(TableEncoder(), sm.WeightedLinearSVC()), TABLE.visits > 4
    assert cross_val_score(model, TABLE, y, cv=3).min() > 0.8
    sm.save(model.fit(TABLE, y), tmp_path / "m")
    assert_array_equal(
        sm.load(tmp_path / "m").decision_function(TABLE), model.decision_function(TABLE)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([TableEncoder()])
def test_conventions(estimator, check):
    check(estimator)


def test_numbers_of_an_unordered_category_are_codes():
    codes = pd.Series(np.tile([10, 20, 70], 10))
    table = pd.DataFrame(
        {"ward": codes.astype("category"), "stage": pd.Categorical(codes, ordered=True)}
    )
    assert TableEncoder().fit(table).kinds_ == {"ward": "categorical", "stage": "numeric"}


@pytest.mark.parametrize("columns", [["dose", "ward"], ["dose", "remark"]])
def test_gaps_can_be_kept(columns):
    filled, kept = (features(TABLE[columns], keep_gaps=keep) for keep in (False, True))
    assert_array_equal(np.isnan(kept).any(axis=1), TABLE["dose"].isna())
    assert_array_equal(kept[~np.isnan(kept)], filled[~np.isnan(kept)])
