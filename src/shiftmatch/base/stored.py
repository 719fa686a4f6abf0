"""How a class declares what a model file holds of it.

Each fitted attribute, or each field of a dataclass, is annotated with its form, as in
``coef: Annotated[Array, "floats[d,k]"]``. storage/forms.py lists the forms. What they cannot say
goes into a method ``__check_stored__``, which raises ValueError. Both are checked on saving and on
loading, before any compiled code sees the values.
"""

from typing import Annotated, Any

# A value that no prediction reads, so that it may be anything that can be stored.
Unchecked = Annotated[Any, "data"]


def require(holds: Any, message: str) -> None:
    """Raise ValueError unless the condition holds."""
    if not holds:
        raise ValueError(message)
