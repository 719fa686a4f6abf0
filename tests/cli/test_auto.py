"""The default method, which tells classes from quantities."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import facts, frame, run
from made_tables import customers
from sklearn.ensemble import HistGradientBoostingClassifier

import shiftmatch as sm

pytestmark = pytest.mark.usefixtures("few_trees")

OLD, VALUE, CLASS = customers(300, 0)
NEW, NEW_VALUE, NEW_CLASS = customers(200, 1, drift=0.2)
FIT = "fit old.csv --target new.csv --label y --hold-out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(CLASS, NEW_CLASS)


def write(old, new):
    OLD.assign(y=old).to_csv("old.csv", index=False)
    NEW.assign(y=new).to_csv("new.csv", index=False)


def test_classes_get_trees_that_see_the_gaps_and_dmms_attributes():
    found = facts(f"{FIT} --model m")
    assert (found["method"], found["task"]) == ("auto", "classes")
    assert "boosted trees" in {member["kind"] for member in found["members"]}
    plain = facts(f"{FIT} --method dmm")
    assert plain.keys() <= found.keys()
    assert found["held_out"]["accuracy"] > 0.83
    dmm = sm.load("m").estimator_.dmm_
    assert len(dmm.weights_) == 300 and dmm.history_ and dmm.components_.size


@pytest.mark.parametrize("as_label", [np.asarray, lambda value: np.round(10 * value)])
def test_a_quantity_is_recognised_and_said_to_be(as_label):
    write(as_label(VALUE), as_label(NEW_VALUE))
    found = facts(f"{FIT} --model m --report r.html")
    assert found["task"] == "quantity"
    assert any("--task classes" in note for note in found["notes"])
    misses = frame("predict m new.csv").prediction - as_label(NEW_VALUE)
    assert found["held_out"]["rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert found["held_out"]["rmse"] < 0.5 * as_label(NEW_VALUE).std()
    assert "<td>boosted trees<" in Path("r.html").read_text("utf-8")


def test_few_numbers_are_classes_unless_the_option_says_otherwise():
    write(np.sign(VALUE), np.sign(NEW_VALUE))
    assert facts(FIT)["task"] == "classes"
    assert facts(f"{FIT} --task quantity")["held_out"]["rmse"] < 0.8


def test_many_codes_are_classes():
    codes = np.arange(300) % 25
    rows = np.random.default_rng(0).normal(0, 0.05, (300, 2)) + np.c_[codes % 5, codes // 5]
    for name in ("old.csv", "new.csv"):
        pd.DataFrame(rows, columns=["a", "b"]).assign(y=codes).to_csv(name, index=False)
    assert facts(f"{FIT} --method coral")["task"] == "classes"


@pytest.mark.parametrize("method", ["coral", "importance-weighted"])
def test_a_single_method_on_a_quantity(method):
    write(VALUE, NEW_VALUE)
    assert facts(f"{FIT} --method {method} --model m")["held_out"]["rmse"] < 0.7 * NEW_VALUE.std()
    assert len(frame("predict m new.csv")) == 200


def test_a_setting_of_dmms_needs_that_method():
    assert "pass --method dmm" in run(f"{FIT} --set n_rounds=2", 2).stderr


def test_classes_are_named_by_their_labels():
    def leavers(setting):
        return facts(f"{FIT} --set {setting}")["classes"][0]["predicted_share"]

    assert leavers("class_weight=Leaves:20") > leavers("target_shares=stays:0.9,leaves:0.1") + 0.3
    assert "the classes are 'leaves'" in run(f"{FIT} --set class_weight=left:2", 1).stderr


@pytest.mark.parametrize(
    "options", ["--method dmm --task quantity", "--task quantity --relabel a=b"]
)
def test_options_that_contradict_the_task(options):
    assert "Invalid value" in run(f"{FIT} {options}", 2).stderr


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_predict_gives_a_model_from_python_its_categories_and_gaps():
    model = sm.AdaptedClassifier(HistGradientBoostingClassifier(max_iter=20), random_state=0)
    sm.save(model.fit(OLD, CLASS, X_target=NEW), "m")
    refusal = run("predict m new.csv", 1).stderr
    types = json.loads(refusal[refusal.index("[") : refusal.index("]") + 1].replace("'", '"'))
    predicted = frame(f"predict m new.csv --trust {' --trust '.join(types)}")
    np.testing.assert_allclose(predicted.iloc[:, 1:], model.predict_proba(NEW), atol=1e-5)
