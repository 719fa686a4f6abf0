import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import shiftmatch
from shiftmatch import DMM, KMM, TCA, WeightedSVC, mmd2, plots
from shiftmatch.datasets import make_shifted

plt = pytest.importorskip("matplotlib.pyplot")
plt.switch_backend("agg")

TASK = make_shifted(40, 30, 60, n_classes=3, random_state=0)
Xs, ys, Xt, yt = TASK.X_source, TASK.y_source, TASK.X_target, TASK.y_target


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def counts(ax):
    return {dots.get_label(): len(dots.get_offsets()) for dots in ax.collections}


def test_down_weighted_rows_are_grey_only_after_adaptation():
    model = KMM(ridge=0).fit(Xs, ys, X_target=Xt)
    before, after = plots.plot_adaptation(model, Xs, ys, Xt, yt)
    light = np.sum(model.weights_ < 0.5)
    assert counts(before) == {"source": 40, "target": 30}
    assert counts(after) == {"source": 40 - light, "down-weighted": light, "target": 30}
    assert len(np.unique(before.collections[0].get_facecolors(), axis=0)) == 3


@pytest.mark.parametrize("rows", [sparse.csr_matrix(Xs[:4]), Xs[:4, :1], np.ones((4, 2))])
def test_tiny_sparse_and_constant_rows_are_embedded(rows):
    ax = plots.plot_embedding(None, rows, list("abab"), rows)
    assert counts(ax) == {"source": 4, "target": 4}
    assert np.isfinite(ax.collections[0].get_offsets()).all()


def test_bars_are_the_mmd_on_each_models_features_and_weights():
    kmm, tca = (kind().fit(Xs, ys, X_target=Xt) for kind in (KMM, TCA))
    ax = plots.plot_discrepancy({r"$\none$": None, "KMM": kmm, "TCA": tca}, Xs, Xt)
    adapted = mmd2(tca.transform(Xs), tca.transform(Xt))
    expected = [mmd2(Xs, Xt), mmd2(Xs, Xt, weights=kmm.weights_), adapted]
    assert_allclose([bar.get_height() for bar in ax.patches], expected)
    ax.figure.canvas.draw()  # A name that is bad TeX would fail here.


def test_sensitivity_draws_each_refits_accuracy_and_the_baseline():
    ax = plots.plot_sensitivity(TCA(), "penalty", [0.1, 1e4], [TASK], baseline=WeightedSVC())
    expected = [TCA(penalty=p).fit(Xs, ys, X_target=Xt).score(Xt, yt) for p in (0.1, 1e4)]
    assert_allclose(ax.lines[0].get_ydata(), 100 * np.array(expected))
    assert_allclose(ax.lines[1].get_ydata(), 100 * WeightedSVC().fit(Xs, ys).score(Xt, yt))
    assert ax.get_xscale() == "log"


def test_convergence_draws_the_history():
    model = DMM(match="marginal", n_rounds=3, random_state=0).fit(Xs, ys, X_target=Xt)
    ax = plots.plot_convergence(model, "mmd2", label="task")
    assert_allclose(ax.lines[0].get_ydata(), [entry["mmd2"] for entry in model.history_])
    with pytest.raises(ValueError, match="quantity must be one of"):
        plots.plot_convergence(model, "accuracy")


def test_misuse_is_named():
    model = KMM().fit(Xs, ys, X_target=Xt)
    with pytest.raises(ValueError, match="no rounds"):
        plots.plot_convergence(model)
    with pytest.raises(ValueError, match="weights_ has shape"):
        plots.plot_embedding(model, Xs[:9], ys[:9], Xt)
    with pytest.raises(ValueError, match="y_target has 40 labels"):
        plots.plot_embedding(model, Xs, ys, Xt, ys)
    with pytest.raises(ValueError, match="pair of axes"):
        plots.plot_adaptation(model, Xs, ys, Xt, ax=plt.gca())


@pytest.mark.parametrize("kind", [shiftmatch.DMM, shiftmatch.AlphaWeightedClassifier])
@pytest.mark.parametrize("alpha", [0.5, 1.0])
def test_a_model_that_learnt_from_target_labels(kind, alpha):
    task = shiftmatch.datasets.make_shifted(40, 30, 4, n_classes=2, random_state=0)
    known = {"X_target_labeled": task.X_target[:15], "y_target": task.y_target[:15]}
    model = kind(alpha=alpha).fit(task.X_source, task.y_source, X_target=task.X_target, **known)
    ax = shiftmatch.plots.plot_embedding(model, task.X_source, task.y_source, task.X_target)
    assert sum(len(marks.get_offsets()) for marks in ax.collections) == 70
