"""The natural shifts in $SHIFTMATCH_DATA/natural, by the protocol of docs/accuracy.md."""

from pathlib import Path

import numpy as np
import pandas as pd

from shiftmatch.datasets import Task

# No default was chosen while looking at these.
SET_ASIDE = ("defects_promise", "flights", "noaa_weather", "spam_sms_mail")
TUNED_ON = (
    "bank_marketing",
    "covertype",
    "emg_gestures",
    "fars_crashes",
    "gas_drift",
    "hotel_bookings",
    "occupancy",
    "online_shoppers",
)
TWELVE = tuple(sorted(TUNED_ON + SET_ASIDE))
OTHERS = ("telco", "mushroom", "reviews_minilm")
HARD = ("vowels", "ecg_beats", "wifi_floors", "gusto_regions")
QUANTITIES = ("abalone", "beijing_pm25", "bike_sharing", "king_county")
DRIFTING = ("turbine_nox", "nir_cassava")
MANY_SOURCES = (
    "defects_promise",
    "ecg_beats",
    "emg_gestures",
    "fars_crashes",
    "gas_drift",
    "gusto_regions",
    "hotel_bookings",
    "noaa_weather",
    "online_shoppers",
    "reviews_minilm",
)
MANY_QUANTITIES = ("beijing_pm25", "bike_sharing", "turbine_nox")
_ROWS, _LEVELS = 3000, 30
_HARD_TASKS, _DOMAINS, _DOMAIN_ROWS = 3, 8, 700


def load_natural(name, data_home, raw=False):
    """Return the set's tasks, with the same rows every time. ``raw`` gives data frames."""
    data, rng = _read(name, data_home), np.random.default_rng(0)
    pairs = data["tasks"][: _HARD_TASKS if name in HARD else None]
    return [_task(name, data, [source], target, _ROWS, rng, raw)[0] for source, target in pairs]


def load_many_sources(name, data_home, raw=False, every_target=False):
    """Return pairs of a task and the domain of each of its source rows. The ends come first."""
    data, rng = _read(name, data_home), np.random.default_rng(0)
    ids = np.unique(data["domain"])[:_DOMAINS]
    ends = ids[-1], ids[0], *(ids[1:-1] if every_target else ())
    return [_task(name, data, ids[ids != end], end, _DOMAIN_ROWS, rng, raw) for end in ends]


def _read(name, data_home):
    with np.load(Path(data_home) / "natural" / f"{name}.npz") as file:
        return dict(file)


def _task(name, data, source_ids, target_id, most, rng, raw):
    ids, y = [*source_ids, target_id], data["y"]
    *sources, target = (rng.permutation(np.flatnonzero(data["domain"] == d))[:most] for d in ids)
    source = np.concatenate(sources)
    if name not in QUANTITIES + DRIFTING:
        target = target[np.isin(y[target], y[source])]
    X = data["X"][np.r_[source, target]].astype(np.float64)
    if raw:
        coded = data["columns"][data["categorical"]]
        X = pd.DataFrame(X, columns=data["columns"]).astype(dict.fromkeys(coded, "category"))
    elif name != "reviews_minilm":
        columns = zip(X.T, data["categorical"], strict=True)
        X = np.column_stack([_one_hot(c) if coded else _z_scores(c) for c, coded in columns])
    title = " → ".join(data["domain_names"][ids[-2:] if len(ids) == 2 else ids[-1:]])
    task = Task(title, X[: len(source)], y[source], X[len(source) :], y[target])
    return task, data["domain"][source]


def _one_hot(column):
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return column[:, None] == values[np.argsort(-counts, kind="stable")[:_LEVELS]]


def _z_scores(column):
    filled = np.where(np.isnan(column), np.nanmedian(column), column)
    return (filled - filled.mean()) / (filled.std() or 1)
