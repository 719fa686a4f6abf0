import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize, scale
from sklearn.utils.estimator_checks import check_estimator

from shiftmatch import TCA, DomainScaler
from shiftmatch.datasets import make_shifted

IDS = np.tile([3, -1, 1, -2], 10)
X = np.random.default_rng(0).normal(5 * IDS[:, None], abs(IDS[:, None]), (40, 4))


@pytest.mark.parametrize("with_mean", [True, False])
def test_scikit_learn_checks(with_mean):
    check_estimator(DomainScaler(with_mean=with_mean), on_skip=None)


def test_each_domain_is_scaled_in_place_and_negative_ids_are_one_target():
    original = X.copy()
    scaled = DomainScaler().fit_transform(X, sample_domain=IDS)
    for members in (IDS == 1, IDS == 3, IDS < 0):
        assert_allclose(scaled[members], normalize(scale(X[members])))
    assert_array_equal(X, original)


def test_pooled_statistics_include_x_target():
    scaler = DomainScaler(per_domain=False, unit_rows=False)
    assert_allclose(scaler.fit_transform(X[:10], X_target=X[10:]), scale(X)[:10])


def test_rows_without_ids_are_target_rows():
    scaler = DomainScaler(unit_rows=False, labeled_target_domain=3).fit(X, sample_domain=IDS)
    assert_allclose(scaler.transform(X[IDS != 1][:1]), scale(X[IDS != 1])[:1])
    sources_only = DomainScaler(unit_rows=False).fit(X, sample_domain=abs(IDS))
    assert_allclose(sources_only.transform(X), scale(X))


def test_sparse_rows_stay_sparse_and_are_never_centred():
    rows = np.column_stack([X * (X > 0), np.full(40, 0.1), np.zeros(40)])
    scaler = DomainScaler(with_mean=False, unit_rows=False)
    scaled = scaler.fit_transform(sparse.csc_array(rows), sample_domain=IDS)
    assert_allclose(scaled.toarray(), scaler.fit_transform(rows, sample_domain=IDS))
    assert_allclose(scaled.toarray()[:, 4], 0.1)
    with pytest.raises(ValueError, match="with_mean=False"):
        DomainScaler().fit(sparse.csr_matrix(rows))
    with pytest.raises(ValueError, match="with_mean=False"):
        DomainScaler().fit(rows).transform(sparse.csr_matrix(rows))


@pytest.mark.parametrize("rows", [X * 1e4, X + 100])
def test_float32_gives_the_float64_answer(rows):
    single = DomainScaler().fit_transform(rows.astype(np.float32), sample_domain=IDS)
    assert single.dtype == np.float32
    assert_allclose(single, DomainScaler().fit_transform(rows, sample_domain=IDS), atol=1e-4)


def test_data_frames_keep_their_columns():
    frame = pd.DataFrame(X, columns=list("abcd"), index=range(100, 140))
    scaled = DomainScaler().set_output(transform="pandas").fit_transform(frame, sample_domain=IDS)
    assert scaled.columns.equals(frame.columns) and scaled.index.equals(frame.index)
    with pytest.raises(ValueError, match="same column names"):
        DomainScaler().fit(frame, X_target=frame[list("dcba")])


def test_bad_domains_are_named():
    with pytest.raises(ValueError, match="source domain 7, which fit did not see"):
        DomainScaler().fit(X, sample_domain=IDS).transform(X[:1], sample_domain=[7])
    with pytest.raises(ValueError, match="one row"):
        DomainScaler().fit(X, X_target=X[:1])
    with pytest.raises(ValueError, match="overflows"):
        DomainScaler().fit(X * 1e200)


def test_a_pipeline_undoes_a_change_of_units_however_the_domains_are_named():
    task = make_shifted(100, 100, shift=0, random_state=0)
    rows, y, ids = task.stacked()
    rows[ids < 0] = target = 50 * task.X_target + 300
    pipeline = make_pipeline(DomainScaler(), TCA())
    pipeline.fit(rows, y, domainscaler__sample_domain=ids, tca__sample_domain=ids)
    assert pipeline.score(target, task.y_target) > 0.8
    expected = pipeline.predict(target)
    with config_context(enable_metadata_routing=True):
        assert_array_equal(pipeline.fit(rows, y, sample_domain=ids).predict(target), expected)
