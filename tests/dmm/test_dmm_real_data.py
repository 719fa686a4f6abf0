"""Floors on the first task of each real set. benchmarks/test_floors.py has those on all tasks."""

import pytest
from measures import score_dmm
from natural_sets import load_natural

from shiftmatch.datasets import load_task, task_names

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")


# Rounding alone moves one task by a point or two, and most where the gain is large.
@pytest.mark.parametrize(
    ("name", "accuracy", "auc", "log_loss"),
    [
        ("bank_marketing", 80.3, 65.5, 0.5),
        ("covertype", 59.8, 83.5, 0.82),
        ("emg_gestures", 76, 95, 0.52),
        ("fars_crashes", 73, 76.5, 0.58),
        ("gas_drift", 80, 88, 0.7),
        ("hotel_bookings", 75.5, 77, 0.53),
        ("occupancy", 93, 98, 0.2),
        ("online_shoppers", 91.7, 94, 0.23),
        ("telco", 74, 80.5, 0.53),
        ("mushroom", 90, 92, 0.3),
        ("reviews_minilm", 65, 72.5, 0.64),
    ],
)
def test_a_natural_task(name, accuracy, auc, log_loss, data_home):
    found = score_dmm(load_natural(name, data_home)[:1])
    assert found[0] >= accuracy and found[1] >= auc and found[2] <= log_loss


@pytest.mark.parametrize(
    ("name", "default", "marginal"),
    [
        ("reuters", 79, 80),
        ("surf", 44.5, 43),
        ("inception_resnet", 93.5, 91.5),
        ("digits", 78, 59),
        ("coil20", 97, 94),
        ("sentiment400", 77.5, 76.5),
    ],
)
def test_a_public_task(name, default, marginal, data_home):
    tasks = [load_task(name, task_names(name)[0], data_home=data_home)]
    assert score_dmm(tasks)[0] >= default
    assert score_dmm(tasks, match="marginal")[0] >= marginal
