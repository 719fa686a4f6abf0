"""Students, and the way from one to ONNX."""

import pickle

import numpy as np
import onnxruntime
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier

import shiftmatch as sm

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("few_trees")]
NUMBERS = ["age", "pulse", "stays"]


@pytest.fixture(scope="module")
def tables(visits):
    return visits(600, 0), visits(1500, 1, older=25)[0], visits(500, 2, older=25)


@pytest.fixture(scope="module")
def teacher(tables):
    (old, outcome, _), new, _ = tables
    return sm.AdaptedClassifier(random_state=0).fit(old, outcome, X_target=new)


def agreement(student, model, rows):
    return np.mean(student.predict(rows) == model.predict(rows))


@pytest.mark.parametrize("student", [None, LGBMClassifier(verbose=-1, n_jobs=1)])
def test_a_student_answers_as_its_teacher_without_shiftmatch(student, teacher, tables):
    _, new, (unseen, _, _) = tables
    fitted = sm.distill(teacher, new, student)
    assert agreement(fitted, teacher, unseen) > 0.96
    assert np.abs(fitted.predict_proba(unseen) - teacher.predict_proba(unseen)).mean() < 0.03
    assert b"shiftmatch" not in pickle.dumps(fitted) and not hasattr(student, "booster_")


def test_xgboost_predicts_places(teacher, tables):
    _, new, (unseen, _, _) = tables
    student = sm.distill(teacher, new, XGBClassifier(n_estimators=30, enable_categorical=True))
    assert np.mean(teacher.classes_[student.predict(unseen)] == teacher.predict(unseen)) > 0.96


def test_a_threshold_is_kept(teacher, tables):
    _, new, (unseen, _, _) = tables
    wary = pickle.loads(pickle.dumps(teacher)).set_params(threshold=0.1)
    assert (
        agreement(sm.distill(wary, new), wary, unseen)
        > 0.96
        > 0.9
        > agreement(teacher, wary, unseen)
    )


@pytest.mark.parametrize(
    "own",
    [
        LogisticRegression(class_weight="balanced"),
        make_pipeline(RandomOverSampler(random_state=0), LogisticRegression()),
    ],
)
def test_the_callers_own_estimator_is_the_student_and_its_costs_count_once(own, tables):
    (old, _, risk), _, _ = tables
    rows, y = old[NUMBERS].to_numpy(), risk > 1
    model = sm.AdaptedClassifier(own, random_state=0).fit(rows, y)
    student = sm.distill(model, rows)
    assert type(student) is type(own) and model.predict(rows).mean() > 1.2 * y.mean()
    assert student.predict(rows).mean() == pytest.approx(model.predict(rows).mean(), abs=0.025)


def test_a_student_without_weights_and_sparse_rows(tables):
    (old, outcome, _), _, _ = tables
    rows = sparse.csr_matrix((old[NUMBERS] - 50).to_numpy() / 10)
    model = sm.AdaptedClassifier(random_state=0).fit(rows, outcome)
    for student in (None, KNeighborsClassifier()):
        assert agreement(sm.distill(model, rows, student), model, rows) > 0.9


def test_the_default_student_keeps_no_ignored_column_or_rare_category(tables):
    (old, outcome, _), _, _ = tables
    old = old.assign(
        email=[f"secret{i % 9}" for i in range(600)], ward=["quokka", *old["ward"][1:]]
    )
    model = sm.AdaptedClassifier(encoder=sm.TableEncoder(ignore="email")).fit(old, outcome)
    content = pickle.dumps(sm.distill(model, old))
    assert b"north" in content and b"secret" not in content and b"quokka" not in content


def test_bad_students_are_refused(teacher, tables):
    (old, outcome, _), new, _ = tables
    for student in (Ridge(), LogisticRegression, "trees", FrozenEstimator(teacher)):
        with pytest.raises(ValueError, match="student must be an unfitted classifier"):
            sm.distill(teacher, new, student)
    old = old.assign(note=[f"seen on day {i} and fine" for i in range(600)])
    with pytest.raises(ValueError, match="not 'note'"):
        sm.distill(sm.AdaptedClassifier().fit(old, outcome), old)


@pytest.mark.parametrize("is_quantity", [False, True])
def test_a_student_runs_in_onnx(is_quantity, tables):
    (old, outcome, risk), new, (unseen, _, _) = tables
    old, new, unseen = (rows[NUMBERS].to_numpy("float32") for rows in (old, new, unseen))
    model = (sm.AdaptedRegressor if is_quantity else sm.AdaptedClassifier)(random_state=0)
    model.fit(old, risk if is_quantity else outcome, X_target=new)
    student = sm.distill(
        model, new, (LGBMRegressor if is_quantity else LGBMClassifier)(verbose=-1, n_jobs=1)
    )
    graph = convert_lightgbm(
        student, initial_types=[("rows", FloatTensorType([None, 3]))], zipmap=False
    )
    found = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"rows": unseen})
    if is_quantity:
        assert_allclose(found[0][:, 0], student.predict(unseen), atol=1e-4)
        assert np.corrcoef(found[0][:, 0], model.predict(unseen))[0, 1] > 0.98
    else:
        assert_allclose(found[1], student.predict_proba(unseen), atol=1e-4)
        assert np.mean(found[0] == model.predict(unseen)) > 0.95
