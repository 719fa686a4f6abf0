"""Python values to JSON and a list of arrays, and back.

Only the registry's classes are built, and those that the caller trusts.

None, booleans, numbers, strings and lists stand for themselves. Anything else is a JSON object
whose "type" says what it is. A large part that a model holds twice is stored once.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shiftmatch.base.types import Array
from shiftmatch.storage.foreign import dump_foreign, full_name, is_foreign, load_foreign
from shiftmatch.storage.forms import parameter_defaults, state_of
from shiftmatch.storage.migrations.upgrade import OLD_SHARED, upgraded
from shiftmatch.storage.registry import class_named, name_of
from shiftmatch.storage.scikit_learn import LINEAR_FORMS, for_this_release

# None can hold its like, so that repeating them cannot make a small file a huge model.
_SHARED = (
    "WeightedSVC",
    "Projection",
    "DomainAffine",
    "Forest",
    "KernelRidgePredictor",
    "Centres",
    "Landmarks",
    "CentreSVM",
    "LinearPredictor",
)


def pack(value: Any, arrays: list[Array], where: str, seen: list[Any]) -> Any:
    """Return the JSON form of a value, adding its arrays to ``arrays``."""

    def inner(item: Any, step: str = "") -> Any:
        return pack(item, arrays, where + step, seen)

    if isinstance(value, np.generic) and not isinstance(value, str):
        return {"type": "scalar", "value": inner(np.asarray(value))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [inner(item, f"[{index}]") for index, item in enumerate(value)]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": inner(list(value))}
    if isinstance(value, dict | pd.Series):  # a Series of class shares or weights acts as a dict
        pairs = [[inner(key), inner(item, f"[{key!r}]")] for key, item in value.items()]
        return {"type": "dict", "items": pairs}
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return {"type": "objects", "items": inner(value.tolist())}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        arrays.append(value)
        return {"type": "array", "index": len(arrays) - 1}
    if sparse.issparse(value) and value.format == "csr":
        parts = inner([value.data, value.indices, value.indptr])
        return {"type": "csr", "shape": list(map(int, value.shape)), "parts": parts}
    if isinstance(value, np.random.RandomState):
        return {"type": "random_state", "state": inner(value.get_state())}

    for index, other in enumerate(seen):
        if other is value:
            return {"type": "same", "index": index}
    if is_foreign(value):
        arrays.append(dump_foreign(value, where))
        seen.append(value)
        return {"type": "skops", "class": full_name(type(value)), "index": len(arrays) - 1}
    if (name := name_of(type(value))) is None:
        raise TypeError(
            f"Cannot save {where}: a model file cannot hold a {full_name(type(value))}."
        )
    defaults = parameter_defaults(class_named(name))
    parameters = {key: inner(getattr(value, key), f".{key}") for key in defaults}
    if type(value).__module__.startswith("sklearn"):  # its parameters come and go with releases
        parameters = {key: item for key, item in parameters.items() if item != inner(defaults[key])}
    state = {key: inner(item, f".{key}") for key, item in state_of(value).items()}
    seen += [value] if name in _SHARED else []
    return {"type": "object", "class": name, "parameters": parameters, "state": state}


def unpack(node: Any, arrays: dict[int, Array], seen: list[Any], is_old: bool) -> Any:
    """Rebuild a value, unchecked. Each array is taken out of ``arrays``, so is used only once."""

    def inner(item: Any) -> Any:
        return unpack(item, arrays, seen, is_old)

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return list(map(inner, node))
        case {"type": "scalar", "value": value}:
            return inner(value).reshape(())[()]
        case {"type": "float", "value": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"type": "tuple", "items": list(items)}:
            return tuple(inner(items))
        case {"type": "dict", "items": list(items)}:
            return dict(inner(items))
        case {"type": "objects", "items": list(items)}:
            return np.fromiter(inner(items), dtype=object, count=len(items))
        case {"type": "array", "index": int(index)} if index in arrays:
            return arrays.pop(index)
        case {"type": "csr", "shape": [int(n_rows), int(n_columns)], "parts": [_, _, _] as parts}:
            data, indices, starts = inner(parts)
            if indices.dtype.kind != "i" or starts.dtype.kind != "i":
                raise ValueError("a sparse matrix has indices that are not whole numbers")
            if data.shape != indices.shape or starts.shape != (n_rows + 1,):
                raise ValueError("the parts of a sparse matrix do not agree in size")
            return sparse.csr_matrix((data, indices, starts), shape=(n_rows, n_columns))
        case {"type": "random_state", "state": state}:
            name, key, position, *rest = inner(state)
            if not 0 <= position <= len(key):  # NumPy does not check this
                raise ValueError("a random state points outside its key")
            generator = np.random.RandomState()
            generator.set_state((name, key, position, *rest))
            return generator
        case {
            "type": "object",
            "class": str(name),
            "parameters": dict(given),
            "state": dict(state),
        }:
            given, state = ({k: inner(v) for k, v in part.items()} for part in (given, state))
            built = upgraded(name, given, state, _build) if is_old else _build(name, given, state)
            seen += [built] if name in (OLD_SHARED if is_old else _SHARED) else []
            return built
        case {"type": "skops", "class": str(name), "index": int(index)} if index in arrays:
            seen.append(load_foreign(arrays.pop(index), name))
            return seen[-1]
        case {"type": "same", "index": int(index)} if 0 <= index < len(seen):
            return seen[index]
    raise ValueError(f"it holds a value of no known form: {str(node)[:60]}")


def _build(name: str, parameters: dict[str, Any], state: dict[str, Any]) -> Any:
    kind = class_named(name)
    defaults = parameter_defaults(kind)
    if name in LINEAR_FORMS:
        parameters = for_this_release(parameters, defaults)
    if unknown := parameters.keys() - defaults.keys():
        raise ValueError(f"{name} has no parameter {min(unknown)!r}")
    built = kind(**parameters)
    if state.keys() & defaults.keys():
        raise ValueError(f"{name} has state that hides a parameter")
    vars(built).update(state)
    if unknown := state.keys() - state_of(built).keys():
        raise ValueError(f"{name} has state that model files do not know: {sorted(unknown)}")
    return built
