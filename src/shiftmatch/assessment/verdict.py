"""From a model's gain over the unadapted one to a verdict."""

import math

from shiftmatch.assessment.intervals import Range, Z

HELPED, NO_DIFFERENCE, HARMED, CANNOT_TELL = "helped", "no difference", "harmed", "cannot tell"
LOSSES = ("log_loss", "rmse", "mae")
_SLIGHT, _SLIGHT_PART = 0.02, 0.05  # of a share; and of a loss, as a part of it
_POWER = 0.8416  # the normal quantile of 80%
_FEWEST_LABELS = 30


def slight_gain(metric: str, level: float) -> float:
    """Return the gain under which two models count as equal, where the metric is near ``level``."""
    return _SLIGHT_PART * level if metric in LOSSES else _SLIGHT


def verdict_on(gain: Range, slight: float, n_labels: int) -> tuple[str, int | None]:
    """Return the verdict, and the labels that would give one four times in five, if it is open."""
    if -slight <= gain.low <= gain.high <= slight:
        return NO_DIFFERENCE, None
    if gain.low > 0 or gain.high < 0:
        return HELPED if gain.low > 0 else HARMED, None
    size = 0.0 if math.isnan(gain.value) else abs(gain.value)
    if gain.is_likely and size > slight / 2:
        return HELPED if gain.value > 0 else HARMED, None
    gap = max(size, slight - size)  # to 0, or to the end of what is slight
    if math.isnan(gain.variance) or not gap > 0:
        return CANNOT_TELL, None
    needed = max((Z + _POWER) ** 2 * gain.variance / gap**2, 1.5 * n_labels, _FEWEST_LABELS)
    unit = 10 ** max(int(math.log10(needed)) - 1, 1)
    return CANNOT_TELL, unit * math.ceil(needed / unit)
