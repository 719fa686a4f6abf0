"""Model files: versioned, checksummed and free of pickle. docs/model-files.md has the format."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from shiftmatch import __version__
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_count
from shiftmatch.base.warn import silenced
from shiftmatch.storage.archive import Unreadable, read_archive, write_archive
from shiftmatch.storage.checks import check_runs
from shiftmatch.storage.codec import pack, unpack
from shiftmatch.storage.foreign import check_trusted, full_name, is_foreign
from shiftmatch.storage.forms import check_stored
from shiftmatch.storage.migrations.upgrade import LAST_OLD_FORMAT
from shiftmatch.storage.scikit_learn import with_fixed_threshold
from shiftmatch.tables.io.outputs import atomic_path
from shiftmatch.workflow.model import TableModel

_MAX_BYTES = 1 << 32


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that holds no pickle.

    The file is read back first, and appears whole or not at all.

    Parameters
    ----------
    model : estimator
        Any of shiftmatch's, also in a ``Pipeline`` or under a threshold. Another library's
        estimator within it is stored through skops, and then `load` needs ``trusted``.
        scikit-learn's plain linear models, such as ``LogisticRegression``, need no trust.
    path : str or path

    Raises
    ------
    TypeError
        If the model is another library's, or holds what cannot be stored unchanged. The message
        names it.
    ValueError
        If the model is not fitted, or its fitted attributes were changed or added to.
    """
    if is_foreign(model := with_fixed_threshold(model)):
        raise TypeError(
            f"Cannot save a {full_name(type(model))} on its own: a model file is for shiftmatch's "
            "estimators, and for what they hold. Of a search, save its best_estimator_."
        )
    arrays: list[Array] = []
    document = {"written_by": __version__, "model": pack(model, arrays, type(model).__name__, [])}
    check_stored(model)
    if not isinstance(model, TableModel):
        check_is_fitted(model)
    with atomic_path(path) as scratch:
        write_archive(scratch, document, arrays)
        try:
            _read(scratch, sys.maxsize, None)
        except Exception as error:
            raise ValueError(f"Cannot save a model that would not load again: {error}") from error


def load(
    path: str | os.PathLike[str], *, max_bytes: int = _MAX_BYTES, trusted: Iterable[str | type] = ()
) -> Any:
    """Read a model that `save` or ``shiftmatch fit`` wrote.

    Parameters
    ----------
    path : str or path
    max_bytes : int, default=4 GiB
        A larger file is refused unread.
    trusted : list of types or of their full names, optional
        The types of other libraries that may be built, which runs their code. A file that needs
        more is refused before any is imported, and the message lists them.

    Returns
    -------
    estimator
        A model from ``shiftmatch fit`` has ``predict`` and ``predict_proba``, which take a file's
        path or a data frame, and the attributes ``classes_`` and ``estimator_``.

    Raises
    ------
    ValueError
        If the file is truncated, altered, inconsistent, too large or of a newer format, or holds a
        type that is not trusted.
    """
    path, max_bytes = Path(path), check_count(max_bytes, "max_bytes")
    try:
        return _read(path, max_bytes, () if trusted is None else trusted)
    except Unreadable as error:
        raise ValueError(f"{path} {error}.") from None
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # whatever is wrong inside, the caller gets one kind of error
        cause = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"{path} is not a valid model file: {str(cause).rstrip('.')}.") from error


def _read(path: Path, max_bytes: int, trusted: Iterable[str | type] | None) -> Any:
    """``trusted`` is None for a file that this process has just written."""
    with silenced():
        version, document, arrays = read_archive(path, max_bytes)
        if trusted is not None:
            check_trusted(document["model"], arrays, trusted)
        model = unpack(document["model"], dict(enumerate(arrays)), [], version <= LAST_OLD_FORMAT)
        check_stored(model)
        check_runs(model)
    return model
