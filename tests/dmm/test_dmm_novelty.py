import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import shiftmatch as sm
from shiftmatch.adapted.classifier import matching_part
from shiftmatch.datasets import load_scanned_digits

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")


def clusters(count, seed):
    y = np.arange(100 * count) % count
    return np.random.default_rng(seed).normal(size=(len(y), 8)) + 7 * np.eye(8)[y], y


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize("kind", [sm.DMM, sm.AdaptedClassifier, sm.AdaptedRegressor])
def test_a_new_cluster_is_novel(kind, form, tmp_path):
    (X, y), (new, truth) = clusters(3, 0), clusters(4, 1)
    model = kind(random_state=0).fit(form(X), y, X_target=form(new))
    novelty = model.novelty(form(new))
    assert roc_auc_score(truth == 3, novelty) > 0.99
    assert 0 <= novelty.min() < np.median(novelty) < 0.3 < 0.5 < np.median(novelty[truth == 3]) <= 1
    sm.save(model, tmp_path / "m")
    assert sm.load(tmp_path / "m").novelty(form(new[:7])) == pytest.approx(novelty[:7], abs=1e-4)


@pytest.mark.parametrize("kind", [sm.DMM, sm.AdaptedClassifier])
def test_only_a_new_class_is_warned_of(kind):
    X, y = clusters(3, 0)

    def recorded(target):
        return matching_part(kind(random_state=0).fit(X, y, X_target=target)).warnings_

    assert "new_class" not in recorded(clusters(3, 1)[0] + 1)
    with pytest.warns(sm.AdaptationWarning, match="new class.*novelty"):
        assert "new_class" in recorded(clusters(4, 1)[0])


@pytest.mark.parametrize("has_target", [False, True])
def test_a_wild_row_that_the_fit_never_saw(has_target):
    X, y = clusters(3, 0)
    model = sm.DMM(random_state=0).fit(X, y, X_target=clusters(3, 1)[0] if has_target else None)
    usual, wild = model.novelty(clusters(3, 2)[0]), model.novelty(X[:1] + 30)
    assert wild[0] > max(usual.max(), 0.8)


def test_labelling_a_new_class_makes_it_known():
    (X, y), (new, truth) = clusters(3, 0), clusters(4, 1)
    known = {"X_target_labeled": new[:80], "y_target": truth[:80]}
    model = sm.DMM(random_state=0).fit(X, y, X_target=new[80:], **known)
    assert np.median(model.novelty(new[truth == 3])) < 0.35


def test_hidden_digits_under_a_shift():
    task = load_scanned_digits(0)
    kept = task.y_source < 7
    model = sm.DMM(random_state=0)
    model.fit(task.X_source[kept], task.y_source[kept], X_target=task.X_target)
    assert roc_auc_score(task.y_target >= 7, model.novelty(task.X_target)) > 0.93
