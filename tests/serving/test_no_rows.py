"""Recognisable rows are planted, and the model files and the report are searched for them."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from commands import run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import shiftmatch as sm
from shiftmatch.base import defaults
from shiftmatch.base.centres import Grouping
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.fingerprints import among, fingerprints, shortened
from shiftmatch.base.grouping import small_groups
from shiftmatch.base.transforms import DomainAffine, Projection

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("few_trees")]
RANDOM = np.random.default_rng(0)
X, T = RANDOM.normal(size=(300, 6)), RANDOM.normal(0.4, 1, (200, 6))
Y, Y_T = (np.sum(rows[:, :2] ** 2, axis=1) for rows in (X, T))
AS_GIVEN = Projection(np.arange(6), DomainAffine(np.zeros((2, 6)), np.ones((2, 6))), np.eye(6))


def stored_arrays(path):
    with zipfile.ZipFile(path) as archive:
        return [np.load(archive.open(name)) for name in archive.namelist() if ".npy" in name]


def stored_classes(path):
    with zipfile.ZipFile(path) as archive:
        return re.findall(r'"class": ?"(\w+)"', archive.read("model.json").decode())


def shows_rows(path, *parts):
    """Whether a stored point is one of the rows: as given, or in any projection that is stored."""
    arrays = [A for A in stored_arrays(path) if A.ndim == 2 and A.dtype.kind == "f" and A.size]
    rows = np.vstack(parts)
    forms = [rows]
    for projection in projections_of(sm.load(path)):
        forms += [projection.map_rows(rows, domain) for domain in (1, -1)]
    pairs = ((A, form) for A in arrays for form in forms if A.shape[1] == form.shape[1] > 3)
    return any(cdist(A, form).min() < 1e-4 for A, form in pairs)


def projections_of(value, seen=None):
    seen = {} if seen is None else seen
    if id(value) not in seen and not isinstance(value, np.ndarray | str | type):
        seen[id(value)] = value
        for part in value if isinstance(value, list) else getattr(value, "__dict__", {}).values():
            projections_of(part, seen)
    return [each for each in seen.values() if isinstance(each, Projection)]


KNOWN = {"X_target_labeled": T[:30]}
FITS = {
    "classes": (sm.AdaptedClassifier, Y > 1.4, {"X_target": T}),
    "no target": (sm.AdaptedClassifier, Y > 1.4, {}),
    "a target of one row": (sm.AdaptedClassifier, Y > 1.4, {"X_target": T[:1]}),
    "a class of two rows": (sm.AdaptedClassifier, np.r_[2, 2, Y[2:] > 1.4], {"X_target": T}),
    "sources": (
        sm.AdaptedClassifier,
        Y > 1.4,
        {"X_target": T, "sample_domain": np.arange(300) // 99},
    ),
    "labels": (
        sm.AdaptedClassifier,
        Y > 1.4,
        {"X_target": T[30:], "y_target": Y_T[:30] > 1.4} | KNOWN,
    ),
    "a quantity": (sm.AdaptedRegressor, Y, {"X_target": T}),
    "corrected": (sm.AdaptedRegressor, Y, {"X_target": T[30:], "y_target": Y_T[:30]} | KNOWN),
    "one label": (sm.AdaptedRegressor, Y, {"X_target_labeled": T[:1], "y_target": Y_T[:1]}),
}


@pytest.mark.parametrize("case", FITS)
def test_a_file_holds_no_row_and_few_points(case, tmp_path):
    kind, y, more = FITS[case]
    model = kind(encoder="passthrough", random_state=0).fit(X, y, **more)
    sm.save(model, path := tmp_path / "m")
    assert not shows_rows(path, X, T)
    classes = stored_classes(path)
    assert classes.count("Centres") == 1 and "WeightedSVC" not in classes
    assert len(model.source_.centres) <= 0.2 * (len(X) + len(T))
    later = RANDOM.normal(1, 1, (100, 6))
    sm.save(model.adapt(later), path)
    assert not shows_rows(path, X, T, later) and "WeightedSVC" not in stored_classes(path)


def test_the_search_finds_the_rows_of_an_svm_and_no_others(tmp_path):
    model = sm.DMM(random_state=0, trust=0).fit(X, Y > 1.4)
    sm.save(model, path := tmp_path / "m")
    assert shows_rows(path, model.anchor_.support_vectors_[:1])
    others = ~np.isin(X[:, 0], model.anchor_.support_vectors_[:, 0])
    assert others.sum() > 100 and not shows_rows(path, X[others])


def test_svms_in_cells_keep_their_accuracy_on_centres(tmp_path):
    rows = RANDOM.normal(size=(5000, 6))
    y = np.sum(rows[:, :2] ** 2, axis=1) > 1.4
    with defaults.changed(exact_rows=1000, cell_rows=600, sample_rows=500):
        model = sm.AdaptedClassifier(encoder="passthrough", random_state=0).fit(
            rows[:3000], y[:3000]
        )
        on_rows = sm.DMM(random_state=0).fit(rows[:3000], y[:3000]).score(rows[3000:], y[3000:])
    (svm,) = (member.predictor for member in model.dmm_.ensemble_.members)
    assert (
        len(svm.cells.intercepts) > 2 and model.dmm_.score(rows[3000:], y[3000:]) > on_rows - 0.02
    )
    sm.save(model, path := tmp_path / "m")
    assert not shows_rows(path, rows)


@pytest.mark.parametrize("kind", [sm.AdaptedClassifier, sm.AdaptedRegressor])
def test_sparse_rows_are_averaged_too(kind):
    rows = sparse.random(200, 40, density=0.2, format="csr", random_state=0)
    model = kind(random_state=0).fit(rows[:150], np.arange(150) % 2, X_target=rows[150:])
    assert cdist(model.source_.centres.X.toarray(), rows.toarray()).min() > 0.1


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 30), st.integers(0, 3), st.integers(-1, 2)),
        max_size=70,
        min_size=1,
    )
)
def test_every_centre_stands_for_five_rows(drawn):
    places, y, domain = np.array(drawn).T
    grouping = Grouping.of(Dataset.of(X[places], y, 1.0 * (domain >= 0), domain), AS_GIVEN)
    for centre in grouping.centres.X:
        equal = np.count_nonzero(np.isclose(X[places], centre).all(axis=1))
        assert equal == 0 or equal >= 5
    assert 5 * len(grouping.centres) <= len(places)


def test_groups_are_small_and_of_near_points():
    points = np.repeat(RANDOM.normal(size=(1, 3)) * np.arange(40)[:, None], 5, axis=0)
    order = RANDOM.permutation(200)
    groups = small_groups(points[order], np.zeros(200))
    assert (np.bincount(groups) == 5).all() and len({*zip(groups, order // 5, strict=True)}) == 40


def test_a_short_fingerprint_finds_its_row_and_seldom_another():
    prints = shortened(fingerprints(X))
    assert among(fingerprints(X), prints).all() and not np.any(prints << 25)
    assert 0 < among(fingerprints(RANDOM.normal(size=(1_000_000, 1))), prints).sum() < 30


def people(visits, n, seed):
    frame, outcome, _ = visits(n, seed)
    frame["doctor"] = np.where(np.arange(n) < 2, f"Zyzzyva{seed}", RANDOM.choice(["a", "b"], n))
    frame["email"] = pd.Categorical([f"secret{i % 10}@example.org" for i in range(n)])
    frame["note"] = [f"seen on day {i} {'and quokka' * (i < 2)} all fine" for i in range(n)]
    frame.loc[1, "doctor"] = frame.loc[1, "doctor"].upper()
    frame.loc[0, ["age", "pulse"]] = 98.765432 + seed, 987654.25 + seed
    return frame.astype({"doctor": "category"}), outcome


def assert_names_no_one(content):
    for word in ("zyzzyva", "quokka", "secret", "98.765", "99.765", "987654", "987655"):
        assert not any(word.encode(code) in content.lower() for code in ("utf-8", "utf-32-le")), (
            word
        )
    for value in (98.765432, 99.765432, 987654.25, 987655.25):
        assert np.float64(value).tobytes() not in content


@pytest.mark.parametrize("has_own", [False, True])
def test_no_rare_category_word_or_value_is_stored(has_own, visits, tmp_path):
    (old, outcome), (new, _) = people(visits, 200, 0), people(visits, 100, 1)
    own = make_pipeline(make_column_transformer(("passthrough", ["stays"])), LogisticRegression())
    model = sm.AdaptedClassifier(own if has_own else None, encoder=sm.TableEncoder(ignore="email"))
    sm.save(model.fit(old, outcome, X_target=new), path := tmp_path / "m")
    assert_names_no_one(content := path.read_bytes())
    assert b"north" in content and b"fine" in content


def codes(frame):
    return frame[["doctor"]].apply(lambda column: column.cat.codes)


def test_an_estimator_that_reads_codes_keeps_its_categories(visits):
    old, _ = people(visits, 200, 0)
    own = make_pipeline(FunctionTransformer(codes), LogisticRegression())
    model = sm.AdaptedClassifier(own, random_state=0).fit(old, old["doctor"] == "b")
    kept = dict(zip(old, model.column_types_.categories, strict=True))
    assert "Zyzzyva0" in kept["doctor"]


@pytest.mark.parametrize("method", ["auto", "linear-svm"])
def test_the_commands_file_and_report_name_no_one(method, visits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (old, outcome), (new, _) = people(visits, 300, 0), people(visits, 200, 1)
    old.assign(outcome=outcome).to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    outputs = f"--model m --report r.html --method {method} --json"
    fit = run(f"fit old.csv --target new.csv --label outcome --ignore email {outputs}")
    assert "987654" in fit.stderr
    for name in ("m", "r.html"):
        assert_names_no_one((tmp_path / name).read_bytes())
    assert not {"Reference", "WeightedSVC"} & {*stored_classes("m")}
    assert 0 < (tmp_path / "r.html").read_text().count('<circle class="c') <= 2 * 300 / 5
    found = json.loads(run("assess m new.csv --json").stdout)
    assert found["estimate"] == pytest.approx(json.loads(fit.stdout)["assessment"]["estimate"])
    more, truth = people(visits, 3000, 2)
    assert (
        found["interval"][0] < np.mean(sm.load("m").predict(more) == truth) < found["interval"][1]
    )
    assert 0.8 < found["source"] < 1
