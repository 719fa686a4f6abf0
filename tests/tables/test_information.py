"""What a column says reaches the features."""

import numpy as np
import pandas as pd
import pytest
from commands import facts, frame, run
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import shiftmatch as sm

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
N = 300
rng = np.random.default_rng(0)
NOISE, MARKED = rng.normal(size=N), rng.random(N) < 0.4
STORE = rng.integers(8, size=N)


def learnt(column, y, name="v"):
    """Return how well a linear model of the features finds y in rows that it has not seen."""
    table = pd.DataFrame({name: column, "noise": NOISE})
    model = make_pipeline(sm.TableEncoder(), LogisticRegression()).fit(table[:200], y[:200])
    return model.score(table[200:], y[200:])


@pytest.mark.parametrize(
    "values",
    [
        *(["yes"] * N, [1] * N, [True] * N, ["x"] * N),
        rng.choice(["yes", "no"], N),
        rng.normal(size=N),
        pd.date_range("2024", periods=N),
        [f"T{number}" for number in range(N)],
        list(rng.normal(size=(N, 3))),
    ],
    ids=["yes", "one", "true", "cross", "yes or no", "number", "date", "ticket", "vector"],
)
def test_a_gap_is_a_value(values):
    assert learnt(pd.Series(values, dtype=object).mask(MARKED), MARKED) == 1


def test_columns_with_the_same_gaps_share_one_feature():
    table = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc")).mask(
        np.tile(MARKED, (3, 1)).T
    )
    assert sm.TableEncoder().fit(table).get_feature_names_out().tolist() == [*"abc", "a_missing"]


def test_the_gaps_of_an_array_reach_every_member():
    X = np.c_[np.where(MARKED, np.nan, rng.normal(size=N)), NOISE]
    model = sm.AdaptedClassifier(random_state=0).fit(X[:200], MARKED[:200], X_target=X[200:])
    assert max(member["held_out_brier"] for member in model.members_) < 0.05


@pytest.mark.parametrize("name", ["store_id", "ID", "StoreId", "Unnamed: 0"])
@pytest.mark.parametrize(
    "form", [pd.Categorical, np.asarray, lambda codes: [f"s{c}" for c in codes]]
)
def test_a_few_values_are_no_id(name, form):
    assert learnt(form(STORE), STORE > 3, name) > 0.97


def test_many_values_under_an_ids_name_are_categories_if_the_target_has_them_too():
    def kind(target):
        source = pd.DataFrame({"shop_id": np.arange(N) % 50, "noise": NOISE})
        return (
            sm.TableEncoder().fit(source, X_target=source.assign(shop_id=target)).kinds_["shop_id"]
        )

    assert (kind(np.arange(N) % 40), kind(np.arange(N) % 40 + 50)) == ("categorical", "id")


@pytest.mark.parametrize(
    ("source", "target", "kind"), [(400, 400, "numeric"), (400, 400 + N, "id"), (1, 1, "id")]
)
def test_whole_steps_that_both_files_take_are_an_axis(source, target, kind):
    a, b = (pd.DataFrame({"nm": np.arange(N) + start, "x": NOISE}) for start in (source, target))
    assert sm.TableEncoder().fit(a, X_target=b).kinds_["nm"] == kind


def test_measures_are_numbers_under_an_ids_name_and_with_a_unit():
    bore = rng.uniform(10, 20, N).round(2)
    assert learnt(bore, bore > 15, "pipe ID") > 0.95
    assert learnt([f"{value} mm" for value in bore], bore > 15) > 0.95


def test_codes_with_leading_zeros_are_codes_even_where_the_zeros_are_lost():
    table = pd.DataFrame({"postcode": ["01067", "00501", "10115"] * 10})
    stripped = table.astype(int)
    for encoder in (sm.TableEncoder().fit(table), sm.TableEncoder().fit(table, X_target=stripped)):
        assert encoder.get_feature_names_out().tolist() == [
            f"postcode_{code}" for code in ("00501", "01067", "10115")
        ]
        assert_array_equal(encoder.transform(stripped), encoder.transform(table))
    ages = pd.DataFrame({"age": ["07", "5", *map(str, rng.integers(18, 90, 50))]})
    assert sm.TableEncoder().fit(ages).kinds_ == {"age": "numeric"}


def test_names_that_differ_only_in_case_are_different_columns():
    table = pd.DataFrame({"t": NOISE, "T": STORE})
    encoder = sm.TableEncoder(scale="none").fit(table)
    assert_allclose(encoder.transform(table[["T", "t"]]), table[["T", "t"]])
    with pytest.raises(ValueError, match="no column 't'"):
        encoder.transform(table[["T"]])


def test_a_feature_is_not_taken_for_a_label_of_nearly_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"Y": NOISE, "y": np.where(NOISE > 0, "up", "down")})
    table.to_csv("old.csv", index=False)
    table[["Y"]].to_csv("new.csv", index=False)
    assert facts("fit old.csv --target new.csv --label y --model m")["target"]["labels_used"] == 0
    assert np.mean(frame("predict m new.csv")["prediction"] == table["y"]) > 0.97


@pytest.mark.parametrize(
    "layout", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%m-%Y %H:%M", "%d %b %Y"]
)
def test_batches_by_month_in_any_spelling_of_dates(layout, tmp_path):
    days = pd.date_range("2024-01-01", periods=60).strftime(layout)
    pd.DataFrame({"day": days, "x": NOISE[:60]}).to_csv(path := tmp_path / "t.csv", index=False)
    found = facts(f"compare {path} --by day --every month")
    assert (found["reference_rows"], [b["batch"] for b in found["batches"]]) == (31, ["2024-02"])


def test_dates_that_do_not_show_their_order_are_refused(tmp_path):
    days = [f"{day}/{month}/2024" for day in range(1, 13) for month in (1, 2)]
    pd.DataFrame({"day": days, "x": NOISE[:24]}).to_csv(path := tmp_path / "t.csv", index=False)
    assert "the day or the month first" in run(f"compare {path} --by day --every month", 1).output


@pytest.mark.parametrize("task", ["classes", "quantity"])
def test_many_codes_are_classes_even_where_they_overlap(task, tmp_path):
    y = np.arange(600) % 30
    means = (
        rng.normal(size=(30, 30)) if task == "classes" else np.outer(np.arange(30), np.ones(30)) / 9
    )
    table = pd.DataFrame(0.4 * means[y] + rng.normal(size=(600, 30))).add_prefix("x").assign(y=y)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    found = facts(f"fit {path} --target {path} --label y --hold-out --method importance-weighted")
    assert found["task"] == task
