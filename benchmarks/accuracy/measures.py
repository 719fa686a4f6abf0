"""How predictions are scored, and the scores printed."""

import numpy as np
from sklearn.metrics import roc_auc_score

from shiftmatch import DMM


def measure(truth, classes, predicted, proba):
    """Return accuracy and mean AUC against the rest, in percent, and log loss clipped at 1e-4."""
    is_true = truth[:, None] == classes
    present = np.flatnonzero(is_true.any(axis=0) & ~is_true.all(axis=0))
    auc = np.mean([roc_auc_score(is_true[:, c], proba[:, c]) for c in present] or [np.nan])
    log_loss = -np.log(np.maximum(proba[is_true], 1e-4)).mean()
    return 100 * np.mean(predicted == truth), 100 * auc, log_loss


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_frame(table, corner, digits):
    rows = ([name, *(f"{x:.{digits}f}" for x in row)] for name, row in table.iterrows())
    print_table([corner, *table.columns], rows)
    print()


def score_dmm(tasks, **settings):
    """Return DMM's mean accuracy, AUC and log loss."""
    found = []
    for task in tasks:
        model = DMM(random_state=0, **settings)
        model.fit(task.X_source, task.y_source, X_target=task.X_target)
        proba = model.predict_proba(task.X_target)
        predicted = model.classes_[proba.argmax(axis=1)]
        found.append(measure(task.y_target, model.classes_, predicted, proba))
    return np.mean(found, axis=0)
