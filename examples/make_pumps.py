"""Write the tutorial's synthetic tables into the current folder: pumps at two plants."""

import numpy as np
import pandas as pd

STATES = np.array(["sound", "worn", "blocked"])


def plant(name, n_rows, shares, rng):
    state = rng.choice(3, n_rows, p=shares)
    is_worn, is_blocked = state == 1, state == 2
    make = rng.choice(["axial", "radial", "screw"], n_rows)
    days = np.sort(rng.integers(120, size=n_rows))
    return pd.DataFrame(
        {
            "pump_id": [f"{name}{number:04}" for number in range(n_rows)],
            "checked": (np.datetime64("2026-01-01") + days.astype("m8[D]")).astype(str),
            "make": make,
            "age": rng.gamma(4 + 3 * is_worn, 1.2),
            "vibration": rng.normal(3 + 2.2 * is_worn + 0.7 * (make == "screw"), 0.8),
            "heat": rng.normal(55 + 5 * is_worn + 9 * is_blocked, 4),
            "flow": rng.normal(80 - 18 * is_blocked, 7),
            "state": STATES[state],
        }
    )


rng = np.random.default_rng(0)
north, south = plant("N", 900, [0.6, 0.25, 0.15], rng), plant("S", 800, [0.35, 0.5, 0.15], rng)
south["vibration"] = 1.25 * south["vibration"] + 1  # another sensor
south["heat"] += 8  # another climate
north.round(1).to_csv("north.csv", index=False)
south.drop(columns="state").round(1).to_csv("south.csv", index=False)
south[["pump_id", "state"]].to_csv("inspections.csv", index=False)
