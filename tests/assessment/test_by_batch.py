import numpy as np
import pandas as pd
import polars as pl
import pytest
from monthly_rows import COLUMNS, SENSOR, months, rows
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import shiftmatch as sm
from shiftmatch.assessment import judge

pytestmark = pytest.mark.usefixtures("few_trees")

SOURCE, (LOG, MONTH) = rows(800, 0), months()
X, y, NEW = SOURCE[COLUMNS], SOURCE["state"], LOG.drop(columns="state")
NUMBERS = make_column_transformer(("passthrough", [0, 1]))
MODEL = make_pipeline(NUMBERS, LogisticRegression()).fit(X[:400], y[:400])
TRUE = pd.Series(MODEL.predict(LOG[COLUMNS]) == LOG["state"]).groupby(MONTH).mean()


def test_each_month_has_its_estimate_and_its_score_and_the_judge_is_fitted_once(monkeypatch):
    fits, fitted = [], judge._fitted
    monkeypatch.setattr(judge, "_fitted", lambda *given: fits.append(1) or fitted(*given))
    known = {"X_target_labeled": NEW[MONTH < 6], "y_target": LOG["state"][MONTH < 6]}
    found = sm.assess(
        MODEL,
        X[400:],
        y[400:],
        X_target=NEW[MONTH >= 6],
        **known,
        by="day",
        every="month",
        random_state=0,
    )
    table = found.to_frame()
    assert list(found) == [f"2026-0{month}" for month in range(1, 9)] and len(fits) == 1
    assert table["labels"].tolist() == [200] * 6 + [0] * 2
    assert table["score"][:6].tolist() == pytest.approx(TRUE[:6].tolist())
    assert table["estimate"][5:].max() < 0.72 < 0.85 < table["estimate"][:2].min()
    assert TRUE.between(table["low"].to_numpy(), table["high"].to_numpy()).all()
    assert [column.name for column in found.drift] == [SENSOR, "hum"]
    matter = [[column.matters_in(month) for month in range(8)] for column in found.drift]
    assert matter == [[False] * 5 + [True] * 3, [False] * 8]


def test_batches_keep_the_callers_names_and_order_in_any_kind_of_rows():
    by = np.where(MONTH == 3, np.nan, 10 - MONTH // 4)
    own = LogisticRegression().fit(X.iloc[:400, :2].to_numpy(), y[:400])
    for model, kind in ((MODEL, pl.from_pandas), (own, lambda table: table.iloc[:, :2].to_numpy())):
        found = sm.assess(model, kind(X[400:]), y[400:], X_target=kind(LOG[COLUMNS]), by=by)
        assert list(found) == [9, 10] and found[9].estimate < found[10].estimate - 0.1
        assert (found[10].n_rows, len(found.drift)) == (600, 2) and "200 rows" in found.notes[0]


@pytest.mark.filterwarnings("ignore:.*fitted range")
def test_a_column_that_restates_the_month_is_no_drift():
    calendar = SOURCE.assign(month=np.arange(800) % 12 + 1)[[*COLUMNS, "month"]]
    model = make_pipeline(sm.TableEncoder(), LogisticRegression()).fit(calendar[:400], y[:400])
    found = sm.assess(
        model,
        calendar[400:],
        y[400:],
        X_target=NEW.assign(month=MONTH + 1)[[*calendar, "day"]],
        by="day",
    )
    assert [column.name for column in found.drift] == [SENSOR, "hum"]


def test_a_quantity_has_scores_where_it_has_labels():
    model = Ridge().fit(X[["hum"]][:400], X[SENSOR][:400])
    known = {"X_target_labeled": NEW[["hum"]][:1400], "y_target": NEW[SENSOR][:1400]}
    given = {"X_target": NEW[["hum"]][1400:], "by": np.roll(MONTH, 200)}
    found = sm.assess(model, X[["hum"]][400:], X[SENSOR][400:], **given, **known)
    assert found[0].estimate < 2 < 3 < found[6].estimate and np.isnan(found[7].estimate)
    assert "<path" in found.to_html() and "nan" not in found.to_html()


@pytest.mark.parametrize(
    ("by", "names"),
    [
        (pd.PeriodIndex(["2026-02", "2025-12"], freq="M"), ["2025-12", "2026-02"]),
        (np.array(["2026-02", "2025-12"]), ["2025-12", "2026-02"]),
        (pd.Categorical(["Feb", "Dec"], ["Dec", "Feb"]), ["Dec", "Feb"]),
        (np.array(["na", "NA"]), ["na", "NA"]),
    ],
    ids=["periods", "months", "categories", "words"],
)
def test_batches_come_in_their_own_order(by, names):
    model = Ridge().fit(X[["hum"]], X[SENSOR])
    found = sm.assess(model, X[["hum"]], X[SENSOR], X_target=NEW[["hum"]], by=by.repeat(800))
    assert list(map(str, found)) == names
