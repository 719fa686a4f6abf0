"""From raw frames, against boosting. A few sets stand for all, which would take minutes."""

import pytest
from adapted import run_task
from natural_sets import load_natural

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("name", "gain"), [("emg_gestures", 20), ("telco", 0)])
def test_classes_gain_without_labels(name, gain, data_home):
    found = run_task(load_natural(name, data_home, raw=True)[0], is_quantity=False)
    (accuracy, _, log_loss), (plain, _, plain_loss) = found["adapted"], found["boosting"]
    assert accuracy > plain + gain and log_loss < plain_loss


def test_fifty_labels_teach_a_quantity_more_than_pooling_them(data_home):
    task = load_natural("king_county", data_home, raw=True)[0]
    found = run_task(task, is_quantity=True, with_labels=True)
    assert found["adapted"][0] < 1.1
    assert found["adapted, with labels"][0] < 0.9 * found["boosting, labels pooled"][0]


def test_fifty_labels_teach_a_quantity_what_has_changed(data_home):
    task = load_natural("bike_sharing", data_home, raw=True)[0]
    found = run_task(task, is_quantity=True, with_labels=True)
    assert found["adapted, with labels"][0] < 0.75 * found["boosting, labels pooled"][0]
