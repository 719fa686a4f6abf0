"""What the data choose: the view, the registration, the classes that are present."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from shiftmatch import DMM, AdaptedClassifier
from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import holdout
from shiftmatch.datasets import make_shifted
from shiftmatch.diagnostics.repeats import with_repeats_grouped
from shiftmatch.diagnostics.shift import neighbour_graph
from shiftmatch.dmm.registration import prepare_registration

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CENTRES = np.random.default_rng(0).normal(0, 2, (6, 10))


def blobs(seed, classes=6, n=360):
    y = np.arange(n) % classes
    return CENTRES[y] + np.random.default_rng(seed).normal(0, 0.7, (n, 10)), y


X, Y = blobs(1)


def share(model, key, value):
    return sum(member["weight"] for member in model.members_ if member[key] == value)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_offset_gives_the_aligned_view_the_vote_and_other_class_shares_do_not(form):
    moved, fewer = (
        DMM(random_state=0).fit(form(X), Y, X_target=form(target))
        for target in (blobs(2)[0] + 3, blobs(2, classes=2)[0])
    )
    assert share(moved, "view", "aligned") > 0.75 and share(fewer, "view", "aligned") < 0.05


def test_the_registration_carries_each_class_onto_its_own():
    target, truth = blobs(2)
    target = target @ (np.eye(10) + np.random.default_rng(3).normal(0, 0.15, (10, 10))) + 1
    rows = (Dataset.of((M / 7).astype("f4"), y) for M, y in ((X, Y), (target, None)))
    found = prepare_registration(*rows, neighbour_graph(target), 1, np.random.default_rng(0))()
    assert_array_equal(found.proba.argmax(axis=1), truth)
    before, after = (
        np.linalg.norm([M[c == Y].mean(0) - target[truth == c].mean(0) for c in range(6)])
        for M in (X, X + 7 * found.moves)
    )
    assert after < 0.15 * before


def test_the_registration_votes_where_there_are_clusters_and_predicts_new_rows():
    model = DMM(random_state=0).fit(X, Y, X_target=blobs(2)[0] + 1)
    (place,) = [p for p, m in enumerate(model.members_) if m["kind"] == "registration"]
    member = model.ensemble_.members[sum(m["weight"] > 0 for m in model.members_[:place])]
    new, truth = blobs(3)
    assert member.weight > 0.1
    assert np.mean(member.outputs(Dataset.of(new + 1)).argmax(axis=1) == truth) > 0.97
    noise = DMM(random_state=0).fit(X, np.sort(Y), X_target=new + 1)
    assert share(noise, "kind", "registration") == 0


def test_a_target_that_lacks_classes_is_not_given_them():
    target, truth = blobs(2, classes=3)
    target += np.random.default_rng(4).normal(0, 1, target.shape)

    def score():
        return DMM(random_state=0).fit(X, Y, X_target=target).score(target, truth)

    with defaults.changed(least_present=1):
        unaware = score()
    assert score() > max(0.98, unaware)


def test_near_repeats_are_held_out_together_and_distinct_rows_get_no_groups():
    who = np.repeat(np.arange(60), 6)
    visits = Dataset.of(X[who] + np.random.default_rng(5).normal(0, 0.02, X.shape), Y[who])
    split = holdout(with_repeats_grouped(visits))
    assert len(split.test) > 90
    assert np.isin(who[split.places], who[split.train.weight > 0]).mean() < 0.1
    assert with_repeats_grouped(Dataset.of(X, Y)).group is None


def test_the_papers_model_has_every_departure_off_and_its_objective_never_rises():
    task = make_shifted(80, 80, 12, random_state=0)
    given = {"X": task.X_source, "y": task.y_source, "X_target": task.X_target}
    paper = DMM("paper", random_state=0).fit(**given)
    off = {"ridge": 0, "unit_rows": False, "temper_loss": False, "batch_size": None}
    spelt = DMM("marginal", gamma=paper.svm_.gamma, random_state=0, **off).fit(**given)
    assert_array_equal(paper.weights_, spelt.weights_)
    assert_array_equal(paper.components_, spelt.components_)
    objective = [entry["objective"] for entry in paper.history_]
    assert np.diff(objective).max() < 1e-6 and objective[-1] < objective[0]


@pytest.mark.filterwarnings("ignore")
def test_machines_that_have_learnt_a_patients_visits_do_not_take_the_vote():
    rng = np.random.default_rng(1)
    traits = rng.normal(size=(700, 8))
    ill = 1.5 * traits[:, 0] + rng.logistic(size=700) > 0
    visits = np.repeat(traits[:100], 10, axis=0) + 0.1 * rng.normal(size=(1000, 8))
    model = DMM(random_state=0).fit(visits, np.repeat(ill[:100], 10), X_target=traits[100:])
    assert log_loss(ill[100:], model.predict_proba(traits[100:])) < 0.75


def halves(n, width, **options):
    X, y = make_classification(2 * n, width, n_redundant=0, random_state=0, **options)
    return X[:n], y[:n], X[n:], y[n:]


def test_a_projection_that_has_fitted_few_wide_rows_does_not_take_the_vote():
    Xs, ys, Xt, yt = halves(500, 200, n_informative=10, n_classes=5, n_clusters_per_class=1)
    model = AdaptedClassifier(random_state=0).fit(Xs, ys, X_target=Xt)
    assert model.dmm_.trust_ < 0.5 and model.score(Xt, yt) > 0.65
    with defaults.changed(projection_freedom=0):
        flattered = AdaptedClassifier(random_state=0).fit(Xs, ys, X_target=Xt)
    assert flattered.dmm_.trust_ > 0.9 and flattered.score(Xt, yt) < 0.6


def test_a_machine_keeps_a_lead_that_many_rows_have_shown():
    Xs, ys, Xt, _ = halves(3000, 64, n_informative=6, n_classes=4, n_clusters_per_class=3)
    model = DMM(random_state=0).fit(Xs, ys, X_target=Xt)
    machine, *anchors = (each["held_out_brier"] for each in model.members_)
    assert machine < min(anchors) - 0.03


def members_with_a_lead_in_doubt(**given):
    Xs, ys, Xt, _ = halves(300, 64, n_informative=16, n_clusters_per_class=4)
    return DMM(random_state=0).fit(Xs / Xs.std(0), ys, X_target=Xt / Xs.std(0), **given).members_


def test_a_machine_whose_lead_is_in_doubt_keeps_an_anchors_vote():
    machine, *anchors = members_with_a_lead_in_doubt()
    assert machine["held_out_brier"] == min(each["held_out_brier"] for each in anchors)
    assert 0.2 < machine["weight"] < 0.6


def test_a_lead_in_doubt_earns_less_beside_a_backtest_or_on_a_large_table():
    assert members_with_a_lead_in_doubt(sample_domain=np.arange(300) % 3)[0]["weight"] < 0.15
    with defaults.changed(exact_rows=200):
        assert members_with_a_lead_in_doubt()[0]["weight"] < 0.15


def test_without_clusters_one_quick_machine_stands_for_the_patient_one():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(2, 360, 10)), rng.integers(2, size=360)
    fits = (
        DMM(random_state=0).fit(noise[0], labels, X_target=noise[1]),
        DMM(random_state=0).fit(X, Y, X_target=X + 0.5),
    )
    plain = [("matched machine", "as given")]
    counts = [sum((m["kind"], m["view"]) in plain for m in fit.members_) for fit in fits]
    assert counts == [1, 2] and [len(fit.history_) for fit in fits] == [7, 13]


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="as far out") as said:
        DMM().fit(np.vstack([X[:1] + 1e4, X[1:]]), Y)
    assert said[0].filename == __file__
