"""One small fitted model of each kind, and the command that stores them in io/models/format-N/.

``python tests/model_samples.py`` writes the missing files, and rewrites those that it is given by
name. They stand for what users have on disk, so a released one is never rewritten.
"""

import json
import re
import sys
import tempfile
import warnings
from ast import literal_eval
from pathlib import Path

import numpy as np
import pandas as pd
from made_tables import customers
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import shiftmatch as sm
from shiftmatch.cli import app
from shiftmatch.storage.archive import VERSION
from shiftmatch.workflow.model import TableModel

FOLDER = Path(__file__).parent / "io" / "models"
METHODS = ("predict", "predict_proba", "decision_function", "transform")

_random = np.random.RandomState(0)
CODES = np.arange(24) % 3
LABELS = np.array(["ant", "bee", "cow"])[CODES]
X = _random.normal(size=(24, 4)) + 2 * np.eye(4)[CODES]
TARGET = _random.normal(0.3, size=(24, 4)) + 2 * np.eye(4)[CODES]
CUSTOMERS = customers(40, 1, drift=0.3)[0]
ADAPT = {"X_target": TARGET}
MIX = {"X_target_labeled": TARGET[:12], "y_target": LABELS[:12]}


def table(rows):
    frame = pd.DataFrame(rows[:, :2], columns=["size", "mass"]).mask(rows[:, :2] < -1)
    frame["colour"] = np.where(rows[:, 2] > 1, "red", "blue")
    frame["remark"] = [f"a {label} was seen on day {i}" for i, label in enumerate(LABELS)]
    return frame


def with_vectors(rows):
    """One vector lies far out, and is drawn in."""
    return table(rows).assign(embedding=[1000 * rows[0], *rows[1:]])


def _sparse_encoder():
    rows = np.abs(X)
    rows[0, 0] = 1e6
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(path := Path(folder) / "rows.npz", sparse.csr_matrix(rows))
        return sm.TableEncoder().fit(path)


def _from_the_command(*options):
    with tempfile.TemporaryDirectory() as folder:
        source, target, model = (str(Path(folder) / name) for name in ("s", "t", "m"))
        table(X).assign(id=range(24), kind=LABELS).to_csv(source, index=False)
        table(TARGET).to_csv(target, index=False)
        arguments = ["fit", source, "--target", target, "--label", "kind", "--model", model]
        result = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return sm.load(model)


def _in_cells():
    """Classes so far apart that few of the many rows are support vectors."""
    codes = np.arange(14_000) % 3
    rows = np.random.RandomState(0).normal(0, 0.1, (14_000, 4)) + 2 * np.eye(4)[codes]
    return sm.WeightedSVC(100, approximate=True, random_state=0).fit(rows, codes)


def _on_a_table():
    """Enough rows for the trees to split, on a category too."""
    old, _, classes = customers(150, 0)
    model = sm.AdaptedClassifier(class_weight={"leaves": 2}, random_state=0)
    return model.fit(old, classes, X_target=CUSTOMERS)


SAMPLES = {
    "dmm": lambda: sm.DMM(n_components=2, n_rounds=2, random_state=0).fit(X, LABELS, **ADAPT),
    "dmm-landmarks": lambda: sm.DMM(n_landmarks=8, n_rounds=2, random_state=0).fit(
        X, LABELS, **ADAPT, **MIX
    ),
    "svc": lambda: sm.WeightedSVC().fit(X.astype(np.float32), CODES > 0),
    "svc-cells": _in_cells,
    "svc-sparse": lambda: sm.WeightedSVC(kernel="linear").fit(sparse.csr_matrix(X), CODES - 1),
    "linear-svc": lambda: sm.WeightedLinearSVC().fit(X, LABELS.astype(object)),
    "kmm": lambda: sm.KMM(LogisticRegression(tol=1e-5), ridge=0.01).fit(X, LABELS, **ADAPT),
    "tca": lambda: sm.TCA(n_components=2, kernel="rbf").fit(X, LABELS, **ADAPT),
    "tjm": lambda: sm.TJM(LinearSVC(), n_components=2).fit(X, LABELS, **ADAPT),
    "lssa": lambda: sm.LSSA(n_components=2, random_state=0).fit(X, LABELS, **ADAPT),
    "alpha": lambda: sm.AlphaWeightedClassifier(random_state=0).fit(X, LABELS, **MIX),
    "alpha-regressor": lambda: sm.AlphaWeightedRegressor(random_state=0).fit(
        X, X[:, 0], X_target_labeled=TARGET, y_target=TARGET[:, 0]
    ),
    "multi-source": lambda: sm.MultiSourceClassifier(domain_weights={1: 0.3, 2: 0.7}).fit(
        X, LABELS, sample_domain=np.arange(24) % 2 + 1
    ),
    "adapted": _on_a_table,
    "adapted-frozen": lambda: sm.AdaptedClassifier(
        FrozenEstimator(LogisticRegression().fit(X, LABELS)), random_state=0
    ).fit(X, LABELS, **ADAPT),
    "adapted-regressor": lambda: sm.AdaptedRegressor(random_state=0).fit(
        X, X[:, 0] ** 2, X_target_labeled=TARGET[6:], y_target=TARGET[6:, 0] ** 2
    ),
    "adapted-own": lambda: sm.AdaptedClassifier(
        make_pipeline(sm.TableEncoder(), LogisticRegression()), random_state=0
    ).fit(*customers(60, 0)[::2], X_target=CUSTOMERS),
    "adapted-later": lambda: sm.AdaptedClassifier(random_state=0).fit(X, LABELS).adapt(TARGET),
    "adapted-sites": lambda: sm.AdaptedClassifier(class_weight="balanced", random_state=0).fit(
        X, LABELS, sample_domain=np.arange(24) // 8, **ADAPT
    ),
    "threshold": lambda: FixedThresholdClassifier(
        sm.AdaptedClassifier(threshold=0.4, random_state=0), threshold=0.2
    ).fit(X, CODES > 0),
    "coral": lambda: sm.CORAL(Ridge()).fit(X, X[:, 0], **ADAPT),
    "subspace-alignment": lambda: sm.SubspaceAlignment(n_components=2).fit(X, LABELS, **ADAPT),
    "transport": lambda: sm.OptimalTransport().fit(X, LABELS, **ADAPT),
    "transport-entropic": lambda: sm.OptimalTransport(method="entropic").fit(X, LABELS, **ADAPT),
    "importance": lambda: sm.ImportanceWeighted(method="rulsif").fit(X, LABELS, **ADAPT),
    "label-shift": lambda: sm.LabelShift().fit(X, LABELS, **ADAPT),
    "scaler": lambda: sm.DomainScaler().fit(X, **ADAPT),
    "pipeline": lambda: make_pipeline(sm.DomainScaler(), LinearRegression()).fit(X, X[:, 0]),
    "encoder": lambda: sm.TableEncoder(missing=[-999]).fit(table(X), X_target=table(TARGET)),
    "encoder-vectors": lambda: sm.TableEncoder().fit(with_vectors(X)),
    "encoder-sparse": _sparse_encoder,
    "dmm-blend": lambda: sm.load(FOLDER / "format-1" / "dmm.model"),
    "command": lambda: _from_the_command("--method", "svm"),
    "command-auto": _from_the_command,
    "command-targets": lambda: _from_the_command("--method", "dmm", "--domain", "colour"),
    "command-dmm": lambda: _from_the_command("--method", "dmm", "--set", "n_rounds=2"),
}


def answers(model):
    """Return what each of the model's methods gives for a few target rows."""
    is_table = isinstance(model, TableModel | sm.TableEncoder)
    rows = table(TARGET)[:6] if is_table else TARGET[:6]
    if isinstance(model, sm.AdaptedClassifier) and hasattr(model, "feature_names_in_"):
        rows = CUSTOMERS[:6]
    if "embedding" in getattr(model, "kinds_", ()):
        rows = with_vectors(TARGET)[:6]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        if getattr(model, "kinds_", None) == {}:
            matrix = sparse.csr_matrix(np.abs(TARGET[:6]) ** 8)
            sparse.save_npz(rows := Path(folder) / "rows.npz", matrix)
        found = {name: getattr(model, name)(rows) for name in METHODS if hasattr(model, name)}
    return {name: M.toarray() if sparse.issparse(M) else M for name, M in found.items()}


def trusted_types(path):
    """Return those that loading the file asks for."""
    try:
        sm.load(path)
    except ValueError as refusal:
        return literal_eval(re.search(r"trusted=(\[.*\])", str(refusal))[1])
    return []


def store(rewritten):
    folder = FOLDER / f"format-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / "expected.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for name in rewritten or [name for name in SAMPLES if name not in expected]:
        model = SAMPLES[name]()
        sm.save(model, folder / f"{name}.model")
        expected[name] = {method: values.tolist() for method, values in answers(model).items()}
        lines = (f"{json.dumps(key)}: {json.dumps(expected[key])}" for key in sorted(expected))
        record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        print(f"Wrote {name}.model")


if __name__ == "__main__":
    store(sys.argv[1:])
