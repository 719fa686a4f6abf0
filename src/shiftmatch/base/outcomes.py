"""What y holds, classes or numbers: the checks that follow `split_domains`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from shiftmatch.base.domains import Domains, absent_target
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array
from shiftmatch.base.validation import encode_classes

# The score of a class that has no weight, and so must never win.
NEVER = float(np.finfo(np.float32).min)
_names: ContextVar[Sequence[str]] = ContextVar("shiftmatch_class_names", default=())


@contextmanager
def naming_classes(names: Sequence[str]) -> Iterator[None]:
    """Where y holds indices into ``names``, have messages show the names."""
    token = _names.set(names)
    try:
        yield
    finally:
        _names.reset(token)


def shown_classes(classes: Array) -> str:
    """Return the first few classes for a message, as the user knows them."""
    names = _names.get()
    return ", ".join(repr(names[each] if names else each) for each in classes[:10].tolist())


def with_checked_labels(estimator: Any, domains: Domains) -> Domains:
    """Return the domains with classes or finite numbers as labels, as ``estimator`` needs."""
    named = getattr(estimator, "labeled_target_domain", None)
    if named is not None and not domains.in_target.any():
        raise absent_target(named, np.unique(domains.domain).tolist())
    if not is_classifier(estimator):
        return replace(domains, y=check_numbers(domains.y, "y or y_target"))
    classes, codes = encode_classes(domains.y, domains.sample_weight)
    return replace(domains, y=classes[codes])


def check_numbers(labels: Array, name: str) -> Array:
    """Return a regression's labels as finite floats."""
    try:
        values = labels.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers for a regression.") from None
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity on a labelled row.")
    return values


def learnt_codes(codes: Array, weights: Array) -> tuple[Array, Array]:
    """Return the classes that have weight, and each row's number among those."""
    learnt = np.unique(codes[weights > 0])
    return learnt, np.searchsorted(learnt, codes).clip(max=len(learnt) - 1)


def for_all_classes(classifier: Any, logits: Array) -> Array:
    """Add columns for the classes that are not among the classifier's ``learnt_classes_``."""
    if logits.shape[1] == len(classifier.classes_):
        return logits
    full = np.full((len(logits), len(classifier.classes_)), NEVER)
    full[:, classifier.learnt_classes_] = logits
    return full


def check_learnt_classes(classifier: Any, n_outputs: int) -> None:
    learnt = classifier.learnt_classes_.tolist()
    are_places = learnt == sorted(set(learnt) & set(range(len(classifier.classes_))))
    require(
        are_places and len(learnt) == n_outputs > 1,
        "A classifier's outputs must be those of its classes.",
    )
