import copy
import io
import json
import pickle
import re
import zipfile
from ast import literal_eval
from collections import Counter, deque
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from model_samples import ADAPT, FOLDER, LABELS, SAMPLES, TARGET, X, answers, trusted_types
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import shiftmatch as sm
from shiftmatch.storage import archive
from shiftmatch.storage.registry import MODULES

STORED = sorted(FOLDER.glob("format-*/*.model"))


@cache
def sample(name):
    return SAMPLES[name]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.model"


def parts_of(name, path):
    sm.save(sample(name), path)
    return archive.read_archive(path, 10**9)[1:]


def rewrite_member(path, name, content, compression=zipfile.ZIP_STORED):
    """Change a member and renew the checksum, as anyone could."""
    with zipfile.ZipFile(path) as zipped:
        members, comment = {n: zipped.read(n) for n in zipped.namelist()}, zipped.comment
    with zipfile.ZipFile(path, "w", compression) as zipped:
        for member, data in (members | {name: content}).items():
            zipped.writestr(member, data)
        zipped.comment = comment
    archive.seal(path)


@pytest.mark.parametrize("name", SAMPLES)
def test_predictions_are_identical_after_loading(name, path):
    model = sample(name)
    sm.save(model, path)
    written, loaded = path.read_bytes(), sm.load(path)
    assert repr(loaded) == repr(model)
    np.testing.assert_equal(answers(loaded), answers(model))
    sm.save(loaded, path)
    assert path.read_bytes() == written


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_files_of_every_format_still_open(file):
    expected = json.loads(file.with_name("expected.json").read_text())[file.stem]
    found = answers(sm.load(file))
    for method, values in expected.items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, rtol=1e-4, atol=1e-5)
        else:
            assert found[method].tolist() == values


def test_a_format_1_dmm_keeps_its_attributes_and_its_answers_when_saved_again(path):
    old = sm.load(FOLDER / "format-1" / "dmm.model")
    assert [m["weight"] for m in old.members_] == [old.trust_, 1 - old.trust_]
    assert old.members_[0]["n_components"] == len(old.components_) == 2
    assert len(old.history_) == 3
    sm.save(old, path)
    np.testing.assert_equal(answers(sm.load(path)), answers(old))
    assert len(old.fit(X, LABELS, **ADAPT).members_) > 2


def test_an_svm_that_a_model_holds_twice_is_stored_once(path):
    sm.save(sm.DMM(committee=False, random_state=0).fit(X, LABELS, **ADAPT), path)
    loaded = sm.load(path)
    assert loaded.ensemble_.members[0].predictor.svm is loaded.svm_
    assert loaded.ensemble_.members[0].transform is loaded.projection_


def test_every_estimator_is_registered_and_has_a_stored_file():
    public = (getattr(sm, name) for name in sm.__all__)
    estimators = {
        c.__name__ for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)
    }
    assert estimators <= MODULES.keys()
    assert {file.stem for file in STORED} == SAMPLES.keys()
    stored = b"".join(file.read_bytes() for file in STORED)
    assert [name for name in MODULES if f'"class":"{name}"'.encode() not in stored] == []


def test_column_names_and_a_random_state_survive(path):
    frame, random = pd.DataFrame(X, columns=list("abcd")), np.random.RandomState(1)
    sm.save(sm.WeightedLinearSVC(random_state=random).fit(frame, LABELS), path)
    loaded = sm.load(path)
    assert loaded.feature_names_in_.tolist() == list("abcd")
    assert loaded.random_state.rand() == random.rand()


def test_what_cannot_be_stored_is_refused_by_name(path):
    unstorable = make_pipeline(FunctionTransformer(lambda rows: rows), DecisionTreeClassifier())
    with pytest.raises(TypeError, match=r"KMM\.estimator.*FunctionTransformer"):
        sm.save(sm.KMM(unstorable, ridge=0.01).fit(X, LABELS, **ADAPT), path)
    with pytest.raises(TypeError, match="DecisionTreeClassifier on its own"):
        sm.save(DecisionTreeClassifier().fit(X, LABELS), path)
    with pytest.raises(TypeError, match="WeightedSVC"):
        sm.save(type("WeightedSVC", (sm.WeightedSVC,), {})().fit(X, LABELS), path)
    with pytest.raises(NotFittedError):
        sm.save(sm.WeightedSVC(), path)
    model = copy.copy(sample("svc"))
    model.extra_ = 1
    with pytest.raises(ValueError, match=r"do not know: \['extra_'\]"):
        sm.save(model, path)
    assert not list(path.parent.iterdir())


TREE = "sklearn.tree._classes.DecisionTreeClassifier"


def test_another_librarys_estimator_loads_only_if_trusted(path):
    model = sm.KMM(DecisionTreeClassifier(), ridge=0.01).fit(X, LABELS, **ADAPT)
    sm.save(model, path)
    for trusted in ((), ["sklearn.svm._classes.SVC"]):
        with pytest.raises(ValueError, match=f"trusted=.*{TREE}") as refusal:
            sm.load(path, trusted=trusted)
    others = set(literal_eval(re.search(r"\[.*\]", str(refusal.value))[0])) - {TREE}
    for tree in (TREE, DecisionTreeClassifier):
        np.testing.assert_equal(answers(sm.load(path, trusted=[tree, *others])), answers(model))


def test_an_estimator_cannot_pass_under_a_trusted_name(path):
    sm.save(sm.KMM(GaussianNB(), ridge=0.01).fit(X, LABELS, **ADAPT), path)
    _, document, arrays = archive.read_archive(path, 10**9)
    renamed = json.dumps(document).replace("sklearn.naive_bayes.GaussianNB", TREE)
    archive.write_archive(path, json.loads(renamed), arrays)
    with pytest.raises(ValueError, match="is something else"):
        sm.load(path, trusted=[TREE, "sklearn.naive_bayes.GaussianNB"])


@pytest.mark.parametrize(
    ("field", "value"), [(0, 99), (1, 0), (2, 10**6), (3, -1), (4, 10**6)], ids=str
)
def test_a_tree_that_would_loop_or_read_outside_is_refused(path, field, value):
    document, arrays = parts_of("adapted", path)
    forest = next(node["parameters"] for node, key in places(document) if node[key] == "Forest")
    nodes = arrays[forest["nodes"]["index"]]
    nodes[np.argmax(nodes[:, 0] >= 0), field] = value
    archive.write_archive(path, document, arrays)
    with pytest.raises(ValueError, match="tree"):
        sm.load(path)


@pytest.mark.parametrize(
    ("part", "field", "spoil", "message"),
    [
        ("SourceModel", "sizes", np.negative, "sizes must be positive"),
        ("ResidualCorrection", "weights", lambda array: array[1:], "one for each member"),
        (
            "ResidualCorrection",
            "coef",
            lambda array: array[1:].copy(),
            "correction must be of its",
        ),
    ],
)
def test_a_correction_that_does_not_fit_its_model_is_refused(path, part, field, spoil, message):
    document, arrays = parts_of("adapted-regressor", path)
    found = next(node["parameters"] for node, key in places(document) if node[key] == part)
    arrays[found[field]["index"]] = spoil(arrays[found[field]["index"]])
    archive.write_archive(path, document, arrays)
    with pytest.raises(ValueError, match=message):
        sm.load(path)


def test_any_cut_or_changed_byte_is_noticed(path):
    sm.save(sample("scaler"), path)
    content = path.read_bytes()
    for place in [*range(0, len(content), 7), *range(len(content) - 110, len(content))]:
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"a\.model .*(cut off|checksum)"):
                sm.load(path)


def test_newer_oversized_and_foreign_files(path):
    sm.save(sample("svc"), path)
    with pytest.raises(ValueError, match="over the limit of 100 "):
        sm.load(path, max_bytes=100)
    path.write_bytes(path.read_bytes().replace(b"format %d," % archive.VERSION, b"format 9,"))
    with pytest.raises(ValueError, match=r"has format 9.*Upgrade"):
        sm.load(path)
    path.write_bytes(pickle.dumps(sample("svc")))
    with pytest.raises(ValueError, match="not a shiftmatch model file"):
        sm.load(path)


def npy(array=None, **header):
    file = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(file, {"fortran_order": False, **header})
    else:
        np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("member", "content", "message"),
    [
        ("0.npy", npy(np.array([{}])), "not a plain array"),
        ("0.npy", npy(descr="<f8", shape=(10**6, 10**6)), "does not hold the shape"),
        ("../x", b"", "its members are not"),
        ("model.json", b"[" * 100_000, "RecursionError"),
        ("model.json", b'{"model": 3}', "no fitted estimator"),
    ],
    ids=["objects", "huge shape", "extra member", "deep nesting", "no estimator"],
)
def test_bad_members_under_a_good_checksum(path, member, content, message):
    sm.save(sample("svc"), path)
    rewrite_member(path, member, content)
    with pytest.raises(ValueError, match=message):
        sm.load(path)


def test_compressed_members_are_not_unpacked(path):
    sm.save(sample("svc"), path)
    rewrite_member(path, "0.npy", bytes(10**6), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        sm.load(path)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        (None, {"class": "pathlib.Path"}, "not a class that may be loaded"),
        ("parameters", {"predict": 1}, "no parameter 'predict'"),
        ("state", {"__class__": 1}, "do not know"),
        ("state", {"n_features_in_": 5}, r"support_vectors_ must be rows\[s,d\]"),
        ("state", {"gamma_": -1.0}, "gamma_ must be positive"),
    ],
)
def test_only_known_classes_and_state_are_built(path, part, change, message):
    document, arrays = parts_of("svc", path)
    (document["model"][part] if part else document["model"]).update(change)
    archive.write_archive(path, document, arrays)
    with pytest.raises(ValueError, match=message):
        sm.load(path)


def test_sparse_indices_out_of_range(path):
    document, arrays = parts_of("svc-sparse", path)
    arrays[document["model"]["state"]["support_vectors_"]["parts"][1]["index"]][0] = 10**6
    archive.write_archive(path, document, arrays)
    with pytest.raises(ValueError, match="corrupt sparse matrix"):
        sm.load(path)


@pytest.mark.parametrize("name", ["dmm", "svc", "kmm", "lssa", "command", "adapted-regressor"])
def test_no_array_of_a_wrong_shape_changes_a_prediction(name, path):
    document, arrays = parts_of(name, path)
    expected, refused = answers(sample(name)), 0
    for index, array in enumerate(arrays):
        for axis in np.flatnonzero(array.shape):
            changed = [*arrays[:index], np.delete(array, 0, axis), *arrays[index + 1 :]]
            archive.write_archive(path, document, changed)
            try:
                loaded = sm.load(path)
            except ValueError as error:
                assert " must be " in str(error) or "sparse" in str(error)
                refused += 1
            else:
                np.testing.assert_equal(answers(loaded), expected)
    assert refused >= 5


def places(node):
    items = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in items:
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


ODD_VALUES = [None, -1, 0, 2**70, 1e308, "x", True, [], {}, {"type": "float", "value": "nan"}]
ODD_ARRAYS = [
    np.ravel,
    np.transpose,
    np.zeros_like,
    lambda a: a[None],
    lambda a: a.astype(str),
    lambda a: np.resize(a, (0, *a.shape[1:])),
    lambda a: np.full(a.shape, np.nan),
    lambda a: np.full(a.shape, -(10**9)),
]


@pytest.mark.parametrize("name", SAMPLES)
def test_fuzzed_files_are_refused_or_safe_to_use(name, path):
    original, stored = parts_of(name, path)
    random, refused = np.random.default_rng(0), 0
    for _ in range(40):
        document, arrays = copy.deepcopy(original), list(stored)
        spots = list(places(document))
        (node, key), (other, other_key) = (spots[i] for i in random.choice(len(spots), 2))
        match random.integers(4):
            case 0:
                del node[key]
            case 1:
                node[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]
            case 2:
                node[key] = copy.deepcopy(other[other_key])
            case 3:
                index = random.integers(len(arrays))
                arrays[index] = ODD_ARRAYS[random.integers(len(ODD_ARRAYS))](arrays[index])
        archive.write_archive(path, document, arrays)
        try:
            loaded = sm.load(path)
        except ValueError as error:
            assert str(error).startswith(f"{path} is not a valid model file")
            refused += 1
        else:
            with suppress(ValueError):
                assert all(len(values) == len(TARGET[:6]) for values in answers(loaded).values())
    assert refused >= 10


class Memory(ClassifierMixin, BaseEstimator):
    def __init__(self, kept=None):
        self.kept = kept

    def fit(self, X, y):
        self.classes_, self.memory_ = np.unique(y), self.kept
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


@pytest.mark.parametrize(
    "kept",
    [
        {False: 1, True: 0},
        {np.False_: "a", "false": "b"},
        deque([1]),
        {None: 1},
        {(1, 2): 3},
        {1: 2, "1": 3},
        Counter("aab"),
        {2.5: {np.nan}},
    ],
    ids=repr,
)
def test_another_librarys_state_is_kept_whole_or_refused(kept, path):
    model = sm.KMM(Memory(kept), ridge=0.01).fit(X, LABELS, **ADAPT)
    try:
        sm.save(model, path)
    except TypeError as error:
        assert "Memory" in str(error) and not path.exists() and kept != {False: 1, True: 0}
    else:
        assert repr(sm.load(path, trusted=trusted_types(path)).estimator_.memory_) == repr(kept)


def test_lightgbm_with_labels_that_are_flags(path):
    model = sm.KMM(LGBMClassifier(min_child_samples=2, n_estimators=3, verbose=-1), ridge=0.01)
    sm.save(model.fit(X, LABELS == "ant", **ADAPT), path)
    np.testing.assert_equal(answers(sm.load(path, trusted=trusted_types(path))), answers(model))


def test_each_type_within_another_librarys_estimator_needs_trust(path):
    sm.save(sm.KMM(BaggingClassifier(GaussianNB(), 2), ridge=0.01).fit(X, LABELS, **ADAPT), path)
    with pytest.raises(ValueError, match="GaussianNB"):
        sm.load(path, trusted=[BaggingClassifier])


def test_a_transformers_kind_of_output_is_kept(path):
    sm.save(sm.DomainScaler().set_output(transform="pandas").fit(X), path)
    assert isinstance(sm.load(path).transform(X), pd.DataFrame)


@pytest.mark.parametrize(
    "stored", [{"C": 4.0, "penalty": "l2", "n_jobs": 2, "gone": 1}, {"alpha": 0.25}], ids=str
)
def test_a_linear_model_from_another_release_of_scikit_learn(stored, path):
    document, arrays = parts_of("kmm", path)
    document["model"]["state"]["estimator_"]["parameters"] = stored
    archive.write_archive(path, document, arrays)
    loaded = sm.load(path)
    np.testing.assert_equal(answers(loaded), answers(sample("kmm")))
    assert loaded.estimator_.C == 4 or loaded.estimator_.alpha == 0.25


def test_a_file_of_format_2_draws_wild_values_in_as_it_did():
    model = sm.load(FOLDER / "format-2" / "adapted-regressor.model")
    far, farther = model.predict([[1e3, 0, 0, 0], [1e9, 0, 0, 0]])
    assert far == farther < model.predict([[20, 0, 0, 0]])[0]


@pytest.mark.filterwarnings("ignore")
def test_estimators_with_a_random_state_or_routing_requests(path):
    with config_context(enable_metadata_routing=True):
        steps = (
            StandardScaler().set_fit_request(sample_weight=True),
            GradientBoostingClassifier(n_estimators=2).set_fit_request(sample_weight=True),
        )
        model = sm.KMM(make_pipeline(*steps), ridge=0.01).fit(X, LABELS, **ADAPT)
    sm.save(model, path)
    np.testing.assert_equal(answers(sm.load(path, trusted=trusted_types(path))), answers(model))
