import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from shiftmatch.tables.columns.layout import names_of
from shiftmatch.tables.inputs import load_inputs
from shiftmatch.tables.labels import read_classes
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions

SOURCE = "x,colour,y\n1,red,a\n2,blue,b\n?,red,a\n"
TARGET = "x,colour\n3,Red\n6,green\n"


@pytest.fixture
def load(tmp_path):
    def load(*contents, label="y", **encoding):
        files, notes = [tmp_path / f"{i}.csv" for i in range(len(contents))], Notes()
        for file, content in zip(files, contents, strict=True):
            text = content if isinstance(content, str) else content.to_csv(index=False)
            file.write_text(text, encoding="utf-8")
        inputs = load_inputs(
            list(map(str, files)), ReadOptions(label=label), FeatureOptions(**encoding), notes
        )
        return inputs, " ".join(notes.sentences())

    return load


def test_gaps_and_scales_come_from_the_pooled_rows(load):
    inputs, notes = load(SOURCE, TARGET)
    x = np.array([1, 2, 2.5, 3, 6])
    blue_green_red = np.eye(3)[[2, 0, 2, 2, 1]]
    expected = np.column_stack([(x - x.mean()) / x.std(), blue_green_red])
    np.testing.assert_allclose(np.vstack(inputs.rows), expected)
    assert "filled missing numbers in row 4" in notes


def test_other_scalings(load):
    assert load(SOURCE, TARGET, scale="per-domain")[0].rows[1][:, 0].tolist() == [-1, 1]
    assert load(SOURCE, TARGET, scale="none")[0].rows[1][:, 0].tolist() == [3, 6]
    rows = load(SOURCE, TARGET, unit_rows=True)[0].rows[0]
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1)


@pytest.mark.parametrize(
    ("source", "target", "label"),
    [
        (SOURCE, " COLOUR ,extra,X\nRed,1,3\ngreen,2,6\n", "Y"),
        (SOURCE, "3,Red\n6,green\n", "y"),
        (SOURCE, "3,Red,\n6,green,\n", "3"),
        (SOURCE.partition("\n")[2], TARGET, "last"),
        ("a,1,red,\nb,2,blue,\na,?,red,\n", "3,Red\n6,green\n", "1"),
    ],
)
def test_columns_are_matched_by_name_or_else_by_position(load, source, target, label):
    expected = np.vstack(load(SOURCE, TARGET)[0].rows)
    np.testing.assert_array_equal(np.vstack(load(source, target, label=label)[0].rows), expected)


def test_kinds(load):
    rng = np.random.default_rng(0)
    n = 200
    columns = {
        "PassengerId": ("id", rng.integers(0, 50, n)),
        "serial": ("id", rng.permutation(n) + 1000),
        "email": ("id", [f"user{i}@example.org" for i in range(n)]),
        "paid": ("numeric", np.sort(rng.choice(10**6, n, replace=False))),
        "Account Number": ("id", rng.choice(10**8, n, replace=False)),
        "customerid": ("id", rng.choice(10**8, n, replace=False)),
        "full_name": ("id", [f"Ann B. Lee{i}" for i in range(n)]),
        "room number": ("numeric", rng.integers(0, 30, n)),
        "index": ("numeric", rng.normal(size=n)),
        "id_verified": ("numeric", rng.choice(["yes", "no"], n)),
        "backup": ("categorical", rng.choice(["Yes", "No", "No internet service"], n)),
        "year": ("marker", np.repeat([2023, 2024], n // 2)),
        "member": ("numeric", rng.choice(["yes", "No"], n)),
        "joined": ("date", [f"{i % 28 + 1}/1/2024" for i in range(n)]),
        "same": ("constant", np.ones(n)),
        "nothing": ("empty", np.full(n, np.nan)),
        "answer": ("categorical", rng.choice(["not at all", "very much so"], n)),
        "review": ("text", [" ".join(rng.choice(list("abcdefgh"), 5) + "x") for _ in range(n)]),
    }
    frame = pd.DataFrame({name: values for name, (_, values) in columns.items()})
    inputs, notes = load(frame[:100], frame[100:], label=None)
    assert inputs.encoder.kinds_ == {name: kind for name, (kind, _) in columns.items()}
    assert all(f"'{name}'" in notes for name in ("serial", "joined", "same", "nothing", "year"))
    assert inputs.rows[0].shape == (100, inputs.encoder.n_features_out)


def test_a_column_that_varies_only_in_a_late_row_is_no_marker(load):
    source = pd.DataFrame({"x": np.arange(300) % 7, "year": [2022] * 299 + [2023]})
    inputs, _ = load(source, source.assign(year=2024), label=None)
    assert inputs.encoder.kinds_["year"] == "numeric"


def test_the_target_may_lack_columns_that_are_not_learnt_from(load):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 12), "closed": "2024-01-31", "y": list("ab") * 6})
    inputs, notes = load(frame.to_csv(), frame[["x"]])
    assert names_of(inputs.encoder.columns_, "numeric") == ["x"]
    assert "'column 1': ids" in notes
    assert "'closed': dates" in notes


def test_dates_that_a_spreadsheet_turned_into_day_counts(load):
    inputs, _ = load("x,day,y\n1,45000,a\n2,45007,b\n", "x,day\n1,2024-01-31\n")
    assert names_of(inputs.encoder.columns_, "date") == ["day"]


def test_other_units_or_spellings_in_the_target_are_noted(load):
    metres = np.linspace(1.5, 2, 12)
    source = pd.DataFrame({"height": metres, "sex": ["f", "m"] * 6, "age": metres * 20})
    target = source.assign(height=metres * 100, sex=["female", "male"] * 6)
    assert "values of 'height', 'sex' in" in load(source, target, label=None)[1]
    assert load(source, source, label=None)[1] == ""


def test_kinds_can_be_overruled(load):
    source, target = "id,day,x,y\n1,1970-01-02,5,a\n2,1970-01-04,6,b\n", "id,day\n1,1970-01-01\n"
    kinds = {"ID": "categorical", "day": "numeric", "x": "ignored"}
    inputs, _ = load(source, target, kinds=kinds, scale="none")
    assert inputs.rows[0].tolist() == [[1, 1, 0], [3, 0, 1]]


def test_text_is_sublinear_tf_idf(load):
    texts = ["good good good app", "a bad slow app", "good app, bad price", "slow app but good"]
    frame = pd.DataFrame({"text": texts})
    inputs, _ = load(frame[:2], frame[2:], label=None)
    expected = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    np.testing.assert_allclose(np.vstack([r.toarray() for r in inputs.rows]), expected.toarray())


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (TARGET + "7 kg,red\n", r"1.csv, row 4, column 'x': '7 kg' is not a number.*--missing"),
        ("x,colour\nlow,red\nmid,red\nhigh,red\n", "'low' is not a number.*--categorical"),
        (TARGET + "inf,red\n", "row 4, column 'x': 'inf' is infinite"),
        ("x,color\n3,red\n", "no column 'colour'.*nearest is 'color'.*--ignore"),
        ("3\n6\n", "1 columns and no header.*--columns"),
    ],
)
def test_no_column_is_retyped_or_lost_in_silence(load, target, message):
    with pytest.raises(ValueError, match=message):
        load(SOURCE, target)


def test_labels_keep_their_commonest_spelling_and_sort_as_numbers(load):
    inputs, _ = load("x,y\n1,Cat\n2,cat \n3,Cat\n4,10\n5,9\n", "x,y\n1,CAT\n2,?\n3,9.0\n")
    classes, codes = read_classes(inputs.tables, "y", Notes(), allow_new=False)
    assert classes == ["9", "10", "Cat"]
    np.testing.assert_array_equal(np.concatenate(codes), [2, 2, 2, 1, 0, 2, np.nan, 0])


def test_a_label_that_only_the_target_has(load):
    inputs, _ = load(SOURCE, "x,colour,y\n3,red,a\n4,red,unknown\n")
    with pytest.raises(ValueError, match=r"row 3.*--missing 'unknown'.*--new-classes"):
        read_classes(inputs.tables, "y", Notes(), allow_new=False)
    assert read_classes(inputs.tables, "y", Notes(), allow_new=True)[0] == ["a", "b", "unknown"]
