import numpy as np
import pandas as pd
import pytest
from commands import facts, run


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Four months in no order. March has moved a little, and April far."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(120, size=1200), "D")
    level = rng.normal(np.array([0, 0, 0, 0.5, 3])[day.month])
    table = pd.DataFrame({"day": day, "month": day.month, "level": level, "x": rng.random(1200)})
    table.drop(columns="month").to_csv("log.csv", index=False)
    table[day.month == 1][["level", "x"]].to_csv("first.csv", index=False)
    return table


def verdicts(found, key="shift"):
    return {batch["batch"]: batch[key] for batch in found["batches"]}


def test_each_month_against_the_first():
    found = facts("compare log.csv --by day --every month")
    assert found["reference"] == "2026-01" and found["shift"]
    assert list(verdicts(found).items()) == [
        ("2026-02", False),
        ("2026-03", True),
        ("2026-04", True),
    ]
    assert [column["name"] for column in found["batches"][-1]["columns"]] == ["level", "x"]
    assert "2 of 3 batches differ" in run("compare log.csv --by day --every month").stdout


def test_batches_against_another_file(log):
    later = log[log.month > 1].drop(columns="day").assign(month=lambda t: 4 * t.month)
    pd.concat([later, later[:1].assign(month=99), later[:3].assign(month=None)]).to_parquet(
        "b.parquet"
    )
    found = facts("compare first.csv b.parquet --by month --min-shift 0.5")
    assert list(verdicts(found, "large").items()) == [("8", False), ("12", False), ("16", True)]
    assert all(
        any(words in note for note in found["notes"]) for words in ("one row: '99'", "3 rows")
    )


def test_only_a_large_shift_fails(log):
    log[log.month == 3][["level", "x"]].to_csv("march.csv", index=False)
    run("compare first.csv march.csv --fail-on-shift", 3)
    run("compare first.csv march.csv --fail-on-shift --min-shift 0.1", 3)
    assert (
        "under --min-shift"
        in run("compare first.csv march.csv --fail-on-shift --min-shift 0.5").stdout
    )
    run("compare log.csv --by day --every month --fail-on-shift --min-shift 0.5", 3)
    run("compare log.csv --by day --every month --fail-on-shift --min-shift 0.99")


def test_dates_are_grouped_unasked(log):
    log[log.day < "2026-02-15"].drop(columns="month").to_parquet("weeks.parquet")
    found = facts("compare weeks.parquet --by day")
    assert len(found["batches"]) == 6 and not found["shift"]


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("", 2, "--by"),
        ("first.csv --every day", 2, "--by"),
        ("--by level", 1, "limit is 200"),
        ("--by level --every day", 1, "needs dates"),
        ("--by day --every year", 1, "too few batches"),
        ("--by dya", 1, "no column"),
    ],
)
def test_refusals(options, code, words):
    assert words in run(f"compare log.csv {options}", code).stderr


def test_only_the_columns_that_restate_the_calendar_are_left_out():
    """An interest rate and a firmware also change with the month, and are real."""
    day = pd.Series(pd.date_range("2025-01-01", "2026-04-30", freq="24h").repeat(2))
    count = 12 * (day.dt.year - 2025) + day.dt.month
    restating = {
        "year": day.dt.year,
        "month": day.dt.month.map(dict(enumerate("_IJKLMNOPQRST"))),
        "quarter": "Q" + day.dt.quarter.astype(str),
        "season": (day.dt.month % 12 // 3).map(dict(enumerate(["cold", "mild", "hot", "wet"]))),
        "week": day.dt.isocalendar().week,
        "period": 100 * day.dt.year + day.dt.month,
        "age": count + 7,
    }
    real = {"rate": np.sin(count).round(2), "firmware": np.where(count > 8, "new", "old")}
    pd.DataFrame({"day": day} | restating | real).to_csv("log.csv", index=False)
    found = facts("compare log.csv --by day --every quarter")
    assert {column["name"] for column in found["batches"][-1]["columns"]} == set(real)
