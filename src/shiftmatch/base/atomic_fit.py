"""A fit either finishes, or leaves the estimator as it was."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def atomic_fit(fit: _Fit) -> _Fit:
    """Restore the attributes after an error or Ctrl-C. The fit must not change them in place."""

    @functools.wraps(fit)
    def guarded(estimator: Any, *arguments: Any, **keywords: Any) -> Any:
        before = vars(estimator).copy()
        try:
            return fit(estimator, *arguments, **keywords)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(_Fit, guarded)
