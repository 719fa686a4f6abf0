"""One fit for each of many α, and the cross-validation that uses them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import clone
from sklearn.utils import check_random_state

from shiftmatch.base.domains import Domains
from shiftmatch.base.given import take_given
from shiftmatch.base.splits import shuffled_folds
from shiftmatch.base.types import Array, Given, Seed
from shiftmatch.base.validation import check_rows
from shiftmatch.base.warn import warn
from shiftmatch.base.wrapped import Weighting, ask, fit_clone
from shiftmatch.bounds.arguments import check_values
from shiftmatch.mixing.domain_weights import label_counts, weigh_domains
from shiftmatch.svm.linear import WeightedLinearSVC

ALPHA_GRID = np.arange(11) / 10
_FOLDS = 5


def check_alphas(alphas: Any) -> Array:
    """Return one or more values of α."""
    values = check_values(alphas, "alphas", high=1).flatten()
    if not len(values):
        raise ValueError("alphas is empty.")
    return values


def path_losses(
    estimator: Any, domains: Domains, alphas: Array, X_test: Given, y_test: Array, *, classify: bool
) -> Iterator[Array]:
    """Yield, for each α, every test row's 0/1 error or squared error."""
    # Only our own warm start is known to end where a cold one would.
    warm = isinstance(estimator, WeightedLinearSVC)
    model = clone(estimator).set_params(warm_start=True) if warm else None
    X_test = check_rows(X_test, "X") if warm else X_test
    for alpha in alphas:
        weights = weigh_domains(domains, alpha).row_weights
        labels = domains.y[weights > 0]
        if classify and (labels == labels[0]).all():
            predicted = labels[0]
        elif model is not None:
            predicted = model.fit(domains.X, domains.y, weights).predict(X_test)
        else:
            used, positive = Weighting.positive(weights)
            fitted = fit_clone(estimator, take_given(domains.X_given, used), labels, positive)
            predicted = ask(fitted, "predict", X_test)
        yield (predicted != y_test).astype(float) if classify else (predicted - y_test) ** 2


def cross_validate_alpha(
    estimator: Any, domains: Domains, candidates: Any, random_state: Seed, *, classify: bool
) -> tuple[float, dict[str, Array] | None]:
    """Return the α with the least error on held-out target labels, and every candidate's error.

    The source is in every training set. Of equally good α, the nearest to pooling wins.
    """
    n_source, n_target = label_counts(domains)
    pooled = n_target / (n_source + n_target)
    alphas = np.unique([*ALPHA_GRID, pooled] if candidates is None else check_alphas(candidates))
    if not n_source or not n_target:
        return pooled, None
    counted = domains.sample_weight > 0
    target = np.flatnonzero(domains.in_target & counted)
    n_classes = len(np.unique(domains.y[target]))
    if len(target) < 2 or (classify and n_classes < 2):
        warn(
            "Cross-validation cannot choose alpha from one target label or one target class, "
            "so the domains are pooled."
        )
        return pooled, None

    if classify and n_classes < len(np.unique(domains.y[counted])) and len(alphas) > 1:
        alphas = alphas[
            alphas < 1
        ]  # α = 1 would forget a class, and no held-out label could show it
    errors = np.zeros(len(alphas))
    for mask in shuffled_folds(domains.y[target], _FOLDS, check_random_state(random_state)):
        held_out = target[mask]
        weights = domains.sample_weight.copy()
        weights[held_out] = 0
        training = replace(domains, sample_weight=weights)
        test = take_given(domains.X_given, held_out), domains.y[held_out]
        losses = path_losses(estimator, training, alphas, *test, classify=classify)
        errors += [loss @ domains.sample_weight[held_out] / n_target for loss in losses]

    best = alphas[np.isclose(errors, errors.min(), rtol=1e-9, atol=0)]
    return float(best[np.abs(best - pooled).argmin()]), {"alpha": alphas, "error": errors}
