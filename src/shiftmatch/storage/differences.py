"""Whether another library's estimator is still the same after it has been stored and read back."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np
from scipy import sparse

_BY_IDENTITY = (type, FunctionType, BuiltinFunctionType, np.ufunc)
_BY_VALUE = (
    str,
    bytes,
    bytearray,
    int,
    float,
    complex,
    set,
    frozenset,
    range,
    np.dtype,
    np.generic,
)


def first_difference(original: Any, loaded: Any) -> str | None:
    """Return the path to a part that has changed, such as ".vote_", or None if none has."""
    # A booster describes itself a little differently once it has been rebuilt from its own state.
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        original, loaded = pickle.loads(pickle.dumps((original, loaded)))
    return next(_differences(original, loaded, "", {}), None)


def _differences(a: Any, b: Any, path: str, seen: dict[Any, Any]) -> Iterator[str]:
    if a is b or (id(a), id(b)) in seen:
        return
    seen[id(a), id(b)] = a, b  # kept alive, so that no other pair gets these ids
    if sparse.issparse(a) and sparse.issparse(b):
        a, b = ((M.format, M.shape, *M.tocoo().coords, M.tocoo().data) for M in (a, b))
    if isinstance(a, _BY_VALUE) and isinstance(b, _BY_VALUE):
        if a != b and not (a != a and b != b):  # NaN differs from itself
            yield path
    elif type(a) is not type(b) or isinstance(a, _BY_IDENTITY):
        yield path
    elif type(a) is np.ndarray and not a.dtype.hasobject and not a.dtype.names:
        if a.dtype != b.dtype or not np.array_equal(a, b, equal_nan=a.dtype.kind in "fcmM"):
            yield path
    else:
        ours, theirs = _parts(a), _parts(b)
        if len(ours) != len(theirs) or any(key not in theirs for key in ours):
            yield path
            return
        for key, part in ours.items():
            step = f".{key}" if isinstance(key, str) else ""
            yield from _differences(part, theirs[key], path + step, seen)


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, np.random.BitGenerator):  # its seed no longer matters
        return value.state
    if isinstance(value, np.ma.MaskedArray):  # what lies under its mask is arbitrary
        return {0: value.mask, 1: value.compressed()}
    if isinstance(value, np.ndarray) and value.dtype.names:  # so is the padding between fields
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, np.ndarray):
        return dict(enumerate([value.shape, *value.flat]))
    if type(value) in (dict, list, tuple):
        return value if type(value) is dict else dict(enumerate(value))
    if isinstance(reduced := value.__reduce_ex__(4), str):  # a named constant
        return {0: reduced}
    return {
        place: list(part) if isinstance(part, Iterator) else part
        for place, part in enumerate(reduced[1:])
    }
