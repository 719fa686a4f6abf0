"""Wherever a refit is interrupted, the earlier model stays whole."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

import shiftmatch as sm

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
PUBLIC = (getattr(sm, name) for name in sm.__all__)
ESTIMATORS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
y = np.arange(40) % 2
X, OTHER = (np.random.default_rng(d).normal(size=(40, d)) + 2 * y[:, None] for d in (3, 4))


@pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)
def test_an_interrupted_refit(kind):
    model = kind().fit(X, y)
    ask = model.predict if hasattr(model, "predict") else model.transform
    expected = ask(X)

    def interrupt(frame, event, argument):
        if getattr(model, "n_features_in_", 3) != 3:  # the new fit has begun to show
            raise KeyboardInterrupt

    before = sys.getprofile()
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        try:
            model.fit(OTHER, 1 - y)
        finally:
            sys.setprofile(before)
    assert_array_equal(ask(X), expected)
