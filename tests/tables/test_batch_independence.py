"""A row's features and answer are the same alone as among any other rows."""

import numpy as np
import pandas as pd
import pytest
from commands import frame, run
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import shiftmatch as sm

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
N = 60


def prices(rng, decimal, group):
    """Most have two meanings alone, as 7.804 has."""
    whole = [f"{value:,}".replace(",", group) for value in rng.integers(1000, 9000, N)]
    cents = [f"{value:.2f}".replace(".", decimal) for value in rng.uniform(10, 900, N)]
    return np.where(np.arange(N) % 3 == 0, cents, whole)


def days(rng, layout):
    return (pd.Timestamp("2024") + pd.to_timedelta(rng.integers(366, size=N), "D")).strftime(layout)


COLUMNS = {
    "comma": lambda rng: prices(rng, ",", "."),
    "point": lambda rng: prices(rng, ".", ","),
    "thousandths": lambda rng: [f"{x:.3f}".replace(".", ",") for x in rng.uniform(0, 4, N)],
    "mixed objects": lambda rng: [
        text if place % 4 else 1.125 for place, text in enumerate(prices(rng, ",", ".").tolist())
    ],
    "weight": lambda rng: [f"{x:.1f} kg" for x in rng.normal(70, 9, N)],
    "day first": lambda rng: days(rng, "%d/%m/%Y"),
    "month first": lambda rng: days(rng, "%m/%d/%y"),
    "postcode": lambda rng: rng.choice(["01067", "00501", "10115"], N),
    "ticked": lambda rng: rng.choice(["yes", None], N),
    "flag": lambda rng: rng.choice([True, False, None], N),
    "count": lambda rng: rng.poisson(3, N),
    "single": lambda rng: rng.normal(size=N).astype("f4"),
    "long tail": lambda rng: rng.lognormal(0, 4, N),
    "code": lambda rng: np.where(rng.random(N) < 0.1, -9999, rng.normal(size=N)),
    "wait": lambda rng: pd.to_timedelta(rng.integers(60, size=N), "h"),
    "ward": lambda rng: pd.Categorical(rng.integers(4, size=N)),
    "plan": lambda rng: rng.choice(["basic", "Basic", "plus", "1", "2.5"], N),
    "remark": lambda rng: [
        " ".join(rng.choice(["ill", "well", "calm", "sad"], 5)) for _ in range(N)
    ],
    "embedding": lambda rng: list(rng.normal(size=(N, 3))),
}


def make_table(names, gaps, rng):
    table = pd.DataFrame({name: pd.Series(COLUMNS[name](rng)) for name in names})
    return table.mask(rng.random(table.shape) < gaps).assign(x=rng.normal(size=N))


def as_request(table, row):
    """Return one row as a caller builds it, with only the types that its own values show."""
    return pd.DataFrame([table.astype(object).iloc[row].to_dict()])


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


def tables(test):
    names = st.lists(st.sampled_from(list(COLUMNS)), min_size=3, max_size=8, unique=True)
    return given(names=names, gaps=st.sampled_from([0, 0.15]), seed=st.integers(0, 1000))(test)


def encoder_for(names):
    return sm.TableEncoder(numeric=[name for name in names if name.endswith("first")])


@tables
def test_features(names, gaps, seed):
    rng = np.random.default_rng(seed)
    old, target, new = (make_table(names, gaps, rng) for _ in range(3))
    encoder = encoder_for(names).fit(old, X_target=target[: rng.choice([2, N])])
    together = dense(encoder.transform(new))
    for row in range(6):
        for alone in (new[row : row + 1], as_request(new, row)):
            assert_allclose(dense(encoder.transform(alone))[0], together[row], atol=1e-5)
    some = rng.permutation(N)[:7]
    assert_allclose(dense(encoder.transform(new.iloc[some])), together[some], atol=1e-5)


@settings(max_examples=6)
@tables
def test_answers(names, gaps, seed):
    rng = np.random.default_rng(seed)
    old, new = (make_table(names, gaps, rng) for _ in range(2))
    model = sm.AdaptedClassifier(encoder=encoder_for(names), random_state=0)
    model.fit(old, old["x"] > 0, X_target=new)
    new.loc[N - 1, "x"] = 1e12
    for ask in (model.predict_proba, model.novelty):
        assert_allclose(
            np.concatenate([ask(new[i : i + 1]) for i in range(4)]), ask(new)[:4], atol=1e-4
        )


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("method", ["auto", "linear-svm"])
def test_a_file_of_one_row(method, delimiter, tmp_path, monkeypatch):
    """One column has decimal points and another commas, so the file as a whole misleads."""
    monkeypatch.chdir(tmp_path)
    table = make_table(["comma", "point", "thousandths", "postcode"], 0, np.random.default_rng(0))
    table.assign(y=np.arange(N) % 3 > 0).to_csv("old.csv", index=False, sep=delimiter)
    table.to_csv("all.csv", index=False, sep=delimiter)
    run(f"fit old.csv --target all.csv --label y --method {method} --model m")
    together = frame("predict m all.csv").iloc[:, 1:]
    for row in range(3):
        table[row : row + 1].to_csv("one.csv", index=False, sep=delimiter)
        assert_allclose(
            frame("predict m one.csv").iloc[0, 1:].tolist(), together.iloc[row], atol=1e-5
        )


def numbers(fitted, new):
    encoder = sm.TableEncoder(numeric="v", scale="none").fit(pd.DataFrame({"v": fitted}))
    return encoder.transform(pd.DataFrame({"v": new}))[:, 0].tolist()


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (["12,5", "1.250"], ["7.804"], [7804]),
        (["12.5", "1,250"], ["7,804", "7.804"], [7804, 7.804]),
        (["12,5", "3"], ["7,804"], [7.804]),
        (["12,5", "3"], ["7.804", "1.5"], [7.804, 1.5]),
        ([12.5, 3], ["7,804", "1,5"], [7.804, 1.5]),
        (["13/01/1970", "01/01/1970"], ["01/02/1970"], [31]),
        (["01/13/1970", "01/01/1970"], ["01/02/1970"], [1]),
        (["1970-01-01", "1970-01-05"], ["01.02.1970", "3 Jan 1970 12:00"], [31, 2.5]),
    ],
)
def test_a_cell_of_two_meanings_is_read_as_in_the_fit(fitted, new, expected):
    assert numbers(fitted, new) == expected


@pytest.mark.parametrize(
    ("fitted", "new", "message"),
    [
        (["12,5", "1.250"], ["7.804", "1.5"], "another decimal mark than in the fit"),
        ([12.5, 3], ["7.804", "1,5"], "another decimal mark than in the fit"),
        (["12,5", "3"], ["7.804"], "may be 7.804 or 7804"),
        ([12.5, 3], ["7,804"], "may be 7.804 or 7804"),
        (["1970-01-01", "1970-01-05"], ["01/02/1970"], "the day or the month first"),
        (["13/01/1970", "01/01/1970"], ["01/02/1970", "01/13/1970"], "the day or the month first"),
    ],
)
def test_or_is_refused_if_the_fit_does_not_settle_it(fitted, new, message):
    with pytest.raises(ValueError, match=message):
        numbers(fitted, new)
