"""What every plot shares: the optional import of matplotlib, and default axes."""

from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def pyplot() -> ModuleType:
    """Import ``matplotlib.pyplot``, or say how to install it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib.") from error
    return plt


def axes_or_new(ax: "Axes | None", size: tuple[float, float] = (5.5, 4.0)) -> "Axes":
    """Return ``ax``, or the axes of a new figure of ``size`` inches."""
    return pyplot().subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def plain_text(label: object) -> str:
    """Keep a caller's label as text: matplotlib reads what is between dollar signs as TeX."""
    return str(label).replace("$", r"\$")
