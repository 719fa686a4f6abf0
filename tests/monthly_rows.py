"""A source, and eight months in which one sensor that matters drifts, and one that does not."""

import numpy as np
import pandas as pd

SENSOR = "<b>heat</b>"
COLUMNS = [SENSOR, "hum", "kind"]


def rows(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.5
    table = pd.DataFrame({SENSOR: 3 * y + rng.normal(size=n), "hum": rng.normal(size=n)}).round(3)
    return table.assign(kind=rng.choice(["a", "b"], n), state=np.where(y, "worn", "sound"))


def months():
    log, month = rows(1600, 1), np.arange(1600) // 200
    day = pd.date_range("2026-01-01", periods=8, freq="MS")[month] + pd.to_timedelta(
        log.index % 28, "D"
    )
    log[SENSOR] += 3 * (month >= 5)
    log["hum"] += 3 * (month >= 2)
    return log.assign(day=day), month
