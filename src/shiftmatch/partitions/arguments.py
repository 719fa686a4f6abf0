"""The arguments of a fit or a test, with a sample in place of each Dask collection."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from shiftmatch.base.domains import check_sample_domain
from shiftmatch.base.frames import computed, is_lazy, is_pandas
from shiftmatch.base.given import stack_given, take_given
from shiftmatch.base.types import Array, Given, Seed
from shiftmatch.base.validation import check_labels, check_rows, seeded_generator
from shiftmatch.partitions.collection import Partitions, Piece, pieces_of
from shiftmatch.partitions.population import Population, SampledRows
from shiftmatch.partitions.sampling import (
    MOST_CATEGORIES,
    TARGET_PARTS,
    Census,
    Describe,
    Description,
    Keys,
    draw,
    sample_size,
    take_census,
)

_PER_ROW = ("y", "sample_weight", "sample_domain", "groups")
_DOMAIN_ROWS, _CLASS_ROWS = 200, 2000  # which the sample keeps of each, if they are not too many
_MOST_STRATA = 50_000


def sampled_rows(
    X: Any,
    random_state: Seed,
    name: str,
    *,
    parts: int = 1,
    with_categories: bool = False,
    **others: Any,
) -> tuple[Piece, int]:
    """Return a uniform sample of a Dask collection, ``parts`` times as small as a fit's source.

    Also return the number of all its rows. The others have a value for each of those.
    ``with_categories`` adds a few rows of each rare category, for an encoder to learn.
    """
    pieces = pieces_of(X, others)
    census = take_census(pieces, _describe_rows, name)
    if not (n_rows := census.strata.total()):
        raise ValueError(f"{name} has no rows.")
    wanted = dict.fromkeys(census.strata, min(sample_size(census.width) // parts, n_rows))
    if not with_categories:
        census = census._replace(totals={None: census.strata})
    return _sample(pieces, _describe_rows, census, wanted, random_state, name)[0], n_rows


def sampled_arguments(estimator: Any, **given: Any) -> tuple[dict[str, Any], Population | None]:
    """Return the arguments of ``fit`` in memory, and the population if X's sample is only a part.

    A sample that has every row is in the caller's order, so the fit is then the one in memory.
    """
    seed, population, target_rate = estimator.random_state, None, 1.0
    if is_lazy(given.get("X_target")):
        sample, n_rows = sampled_rows(
            given["X_target"], seed, "X_target", parts=TARGET_PARTS, with_categories=True
        )
        given["X_target"], target_rate = sample.X, sample.X.shape[0] / n_rows
    if is_lazy(given.get("X_target_labeled")) and given["y_target"] is not None:
        rows, labels = given["X_target_labeled"], given["y_target"]
        sample, _ = sampled_rows(rows, seed, "X_target_labeled", y_target=labels)
        given |= {"X_target_labeled": sample.X, **sample.others}
    if is_lazy(given["X"]):
        sample, population = _sampled_source(estimator, given, target_rate)
        given |= {"X": sample.X, **sample.others}
    return given, population


def _sampled_source(
    estimator: Any, given: dict[str, Any], target_rate: float
) -> tuple[Piece, Population | None]:
    if given["y"] is None:
        check_labels(None, 0)
    pieces = pieces_of(given["X"], {name: given.get(name) for name in _PER_ROW})
    strata_of = partial(_strata, is_classifier(estimator))
    describe = partial(_describe_rows, strata_of=strata_of)
    census = take_census(pieces, describe, "X")
    if not census.strata:
        check_rows(computed(given["X"]), "X")  # raises, as there are no rows
    _check_stratum_count(len(census.strata))
    target_id = getattr(estimator, "labeled_target_domain", None)
    rate, domain_rates, wanted = _allocation(census, target_id)
    sample, positions = _sample(pieces, describe, census, wanted, estimator.random_state, "X")
    if all(wanted[key] == n for key, n in census.strata.items() if key[0] >= 0):
        return sample, None

    codes, keys = strata_of(sample)
    rates = np.array([wanted[key] / census.strata[key] for key in keys])[codes]
    own = np.asarray(sample.others.get("sample_weight", np.ones(len(codes))), np.float64)
    # A rare class has more rows than its share, so they weigh less.
    usual = np.array([domain_rates[key[0]] for key in keys])[codes]
    factors = np.where(rates > 1.01 * usual, usual / rates, 1)
    if np.any(factors != 1):
        sample.others["sample_weight"] = own * factors
    is_labelled = np.array([key[0] >= 0 for key in keys])[codes]
    if not is_labelled.all():
        target_rate = float(rates[~is_labelled].mean())
    groups, unchanged = sample.others.get("groups"), own * rate / rates
    known = SampledRows(
        positions[is_labelled],
        codes[is_labelled],
        unchanged[is_labelled],
        1 / rates[is_labelled],
        None if groups is None else groups[is_labelled],
    )
    return sample, Population(pieces, strata_of, keys, known, rate, target_rate)


def _allocation(
    census: Census, target_id: int | None
) -> tuple[float, dict[int, float], dict[Any, int]]:
    """Return the part of the source that is sampled, that of each domain, and each stratum's rows.

    Small domains and rare classes get more than their share. So does a labelled target.
    """
    size, strata = sample_size(census.width), census.strata
    domains, sides = Counter[int](), Counter[str]()
    side_of = {
        d: "unlabelled" if d < 0 else "target" if d == target_id else "source" for d, *_ in strata
    }
    for (domain, _, weight_sign), count in strata.items():
        domains[domain] += count * (weight_sign != 0)
        sides[side_of[domain]] += count * (weight_sign != 0)
    sizes = {"source": size, "target": size, "unlabelled": size / TARGET_PARTS}
    side_rates = {side: min(most / max(sides[side], 1), 1) for side, most in sizes.items()}
    domain_rows = min(_DOMAIN_ROWS, size / 4 / len(domains))
    class_rows = max(min(_CLASS_ROWS, size // 4 // len(strata)), 2)
    rates = {
        domain: min(max(side_rates[side_of[domain]], domain_rows / max(count, 1)), 1)
        for domain, count in domains.items()
    }
    is_whole = strata.total() <= size
    wanted = {
        key: n if is_whole else min(max(round(n * rates[key[0]]) * (key[2] != 0), class_rows), n)
        for key, n in strata.items()
    }
    return side_rates["source"], rates, wanted


def _strata(has_classes: bool, piece: Piece) -> Keys:
    """Sort the rows by domain, class and the sign of their weight.

    A bad label or weight is so a stratum of its own, and reaches the usual checks in the sample.
    """
    n_rows = piece.X.shape[0]
    domain = check_sample_domain(piece.others.get("sample_domain"), n_rows)
    labels = check_labels(piece.others["y"], n_rows)
    if not has_classes:
        labels = np.isfinite(pd.to_numeric(labels, errors="coerce"))
    weights = pd.to_numeric(piece.others.get("sample_weight", np.ones(n_rows)), errors="coerce")
    signs = np.where(np.isfinite(weights), np.sign(weights), np.nan)
    keys = Keys.of(
        domain, pd.Series(labels).where(domain >= 0) if domain.min() < 0 else labels, signs
    )
    _check_stratum_count(len(keys.names))
    return keys


def _check_stratum_count(count: int) -> None:
    if count > _MOST_STRATA:
        raise ValueError(
            f"A Dask collection may have {_MOST_STRATA:,} pairs of a domain and a class, and this "
            "one has more. Is y a quantity, or sample_domain an id of single rows?"
        )


def _describe_rows(piece: Piece, strata_of: Callable[[Piece], Keys] | None = None) -> Description:
    X, n_rows = piece.X, piece.X.shape[0]
    strata = Keys.of(np.zeros(n_rows, int)) if strata_of is None else strata_of(piece)
    if not is_pandas(X):
        return Description(strata, {}, 2 * X.nnz if sparse.issparse(X) else X.size)
    categories, n_values = {}, 0
    for place, (_, column) in enumerate(pd.DataFrame(X).items()):
        is_text = isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_string_dtype(
            column
        )
        if is_text and column.nunique() <= MOST_CATEGORIES:
            categories[place] = Keys.of(column)
        else:
            n_values += max(n_rows, column.memory_usage(index=False, deep=True) // 8)
    return Description(strata, categories, n_values)


def _sample(
    pieces: Partitions,
    describe: Describe,
    census: Census,
    wanted: dict[Any, int],
    random_state: Seed,
    name: str,
) -> tuple[Piece, Array]:
    """Return the drawn rows, and their positions among all."""
    seed = int(seeded_generator(random_state).integers(2**31))
    found = draw(pieces, describe, census, wanted, _taken, seed, name)
    blocks, others, positions = zip(*(each for each in found if len(each[2])), strict=True)
    joined = {key: np.concatenate([each[key] for each in others]) for key in others[0]}
    return Piece(0, stack_given(*blocks), joined), np.concatenate(positions)


def _taken(piece: Piece, places: Array) -> tuple[Given, dict[str, Array], Array]:
    others = {name: values[places] for name, values in piece.others.items()}
    return take_given(piece.X, places), others, piece.positions[places]
