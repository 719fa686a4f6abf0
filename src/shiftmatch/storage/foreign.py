"""Estimators of other libraries, which skops stores, and builds only from trusted types."""

import copy
import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from shiftmatch.base.types import Array
from shiftmatch.storage.archive import Unreadable
from shiftmatch.storage.differences import first_difference
from shiftmatch.storage.registry import name_of


def is_foreign(value: Any) -> bool:
    return name_of(type(value)) is None and hasattr(type(value), "fit")


def holds_foreign(estimator: Any) -> bool:
    """Whether an estimator is foreign, or is a pipeline, a threshold or frozen around one."""
    if type(estimator) is Pipeline:
        return any(holds_foreign(step) for _, step in estimator.steps)
    return (
        holds_foreign(estimator.estimator)
        if type(estimator) in (FrozenEstimator, FixedThresholdClassifier)
        else is_foreign(estimator)
    )


def full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def dump_foreign(estimator: Any, where: str) -> Array:
    """Return the bytes. They are read back once, so that what would be lost is refused now."""
    import skops.io  # takes a second, as it imports all of scikit-learn

    if any("_metadata_request" in vars(part) for part in _estimators_in(estimator, set())):
        estimator = copy.deepcopy(estimator)  # a request refers to its owner, which skops cannot do
        for part in _estimators_in(estimator, set()):
            vars(part).pop("_metadata_request", None)
    try:
        data = _with_false_keys(skops.io.dumps(estimator))
        loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:  # skops passes on whatever an object's own code raises
        raise TypeError(
            f"Cannot save {where}: skops cannot store this {full_name(type(estimator))} ({error}). "
            "Lambdas and classes that are defined within a function are common causes."
        ) from error
    if (path := first_difference(estimator, loaded)) is not None:
        raise TypeError(
            f"Cannot save {where}: skops would change {type(estimator).__name__}{path}, and so the "
            "model's answers. It keeps arrays, lists, and dictionaries whose keys are text."
        )
    return np.frombuffer(data, np.uint8)


def _estimators_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yield an estimator and all those, scorers too, among its parameters and its fitted state."""
    if id(value) in seen:
        return
    if isinstance(value, list | tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
    elif hasattr(type(value), "get_metadata_routing"):
        yield value
        parts = vars(value).values()
    else:
        return
    seen.add(id(value))
    for part in parts:
        yield from _estimators_in(part, seen)


def _with_false_keys(data: bytes) -> bytes:
    """skops reads the key False as ``bool("false")``. LightGBM has it for labels that are flags."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(members["schema.json"])
    for node in _nodes(schema):
        if node.get("__loader__") == "DictNode" and "false" in node["content"]:
            items = zip(node["key_types"]["content"], node["content"].items(), strict=True)
            node["content"] = {
                "" if key == "false" and kind["__class__"] == "bool" else key: value
                for kind, (key, value) in items
            }
    with zipfile.ZipFile(mended := io.BytesIO(), "w") as archive:
        for name, content in (members | {"schema.json": json.dumps(schema).encode()}).items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return mended.getvalue()


def check_trusted(document: Any, arrays: list[Array], trusted: Iterable[str | type]) -> None:
    """Refuse a model with a type that the caller has not named, and name all such types."""
    needed: set[str] = set()
    for node in (node for node in _nodes(document) if node.get("type") == "skops"):
        needed |= {node["class"], *_inner_types(arrays[node["index"]])}
    given = [trusted] if isinstance(trusted, str | type) else trusted
    if not needed <= {each if isinstance(each, str) else full_name(each) for each in given}:
        raise Unreadable(
            "holds another library's estimator, whose code runs when it is loaded. If you trust "
            f"the file and these types, pass trusted={sorted(needed)}, or at the command line "
            "each after --trust"
        )


def load_foreign(data: Array, name: str) -> Any:
    """Build an estimator that has passed `check_trusted`."""
    import skops.io

    estimator = skops.io.loads(data.tobytes(), trusted=_inner_types(data))
    if full_name(type(estimator)) != name:
        raise ValueError(f"what it calls a {name[:80]} is something else")
    return estimator


def _inner_types(data: Array) -> list[str]:
    """Return the types that need trust. skops alone would take scikit-learn's for granted."""
    import skops.io

    with zipfile.ZipFile(io.BytesIO(content := data.tobytes())) as archive:
        if sum(member.file_size for member in archive.infolist()) > len(content):
            raise ValueError("an estimator in it is compressed")
        nodes = _nodes(json.loads(archive.read("schema.json")))
    names = {f"{n['__module__']}.{n['__class__']}" for n in nodes if "__loader__" in n}
    estimators = {name for name in names if name.startswith("sklearn.")}
    return sorted({*skops.io.get_untrusted_types(data=content), *estimators})


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    """Yield every object within a JSON value."""
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _nodes(item)
