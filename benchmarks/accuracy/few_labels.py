"""How well the bounds choose α and the sources' weights.

    python benchmarks/accuracy/few_labels.py

Apparel is the target. A draw labels random apparel reviews and tests on the others, which the
learners see without their labels.
"""

import numpy as np
from scipy import sparse

from shiftmatch import (
    AlphaWeightedClassifier,
    MultiSourceClassifier,
    alpha_error_curve,
    domain_distance,
    domain_distance_details,
)
from shiftmatch.datasets import load_sentiment
from shiftmatch.plots.blitzer import draw_heights

N_DRAWS = 4
TARGET_LABELS = (100, 500, 1000)


def print_header(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def distances(sources, X_target):
    print_header("source", "ζ to apparel", "standard error", "proxy A-distance")
    results = {name: domain_distance_details(X, X_target, 0) for name, (X, _) in sources.items()}
    for name, found in sorted(results.items(), key=lambda item: item[1].distance):
        cells = f"{found.distance:.2f}", f"{found.standard_error:.3f}"
        print_row(name, *cells, f"{found.proxy_a_distance:.2f}")

    rows = X_target[np.random.default_rng(0).permutation(X_target.shape[0])]
    print_header("pair", "ζ")
    for size in (20, 100):
        distance = domain_distance(sources["books"][0], rows[:size], 0)
        print_row(f"books against {size} apparel reviews", f"{distance:.2f}")
    for ratio in (1, 10):
        cut = rows.shape[0] // (1 + ratio)
        print_row(f"apparel split 1 : {ratio}", f"{domain_distance(rows[:cut], rows[cut:], 0):.2f}")


def one_draw(source, target, n_labels, seed):
    """Return the errors of "bound", "cv" and pooling, then those of the curve."""
    (X, y), (X_target, y_target) = source, target
    labeled, test = np.split(np.random.default_rng(seed).permutation(len(y_target)), [n_labels])
    given = {"X_target_labeled": X_target[labeled], "y_target": y_target[labeled]}
    X_test, y_test = X_target[test], y_target[test]
    errors = []
    for alpha in ("bound", "cv", n_labels / (n_labels + len(y))):
        model = AlphaWeightedClassifier(alpha=alpha, random_state=seed)
        errors.append(1 - model.fit(X, y, X_target=X_test, **given).score(X_test, y_test))
    return [*errors, *alpha_error_curve(X, y, X_test=X_test, y_test=y_test, **given)[1]]


def alphas(sources, target):
    tables = {}
    for n_labels in TARGET_LABELS:
        draws = [
            [one_draw(source, target, n_labels, seed) for seed in range(N_DRAWS)]
            for source in sources.values()
        ]
        chosen, curves = np.split(100 * np.mean(draws, axis=1), [3], axis=1)
        tables[n_labels] = np.column_stack([curves.min(axis=1), chosen, curves[:, [-1, 0]]])
    everything = np.vstack(list(tables.values()))

    rules = '`"bound"`', '`"cv"`', "pooled", "target only", "source only"
    print_header("target labels", "best α in hindsight", *rules)
    for n_labels, table in tables.items():
        print_row(f"{n_labels:,}", *(f"{error:.1f}" for error in table.mean(axis=0)))
    excess = everything[:, 1:] - everything[:, :1]
    print_row("mean above the best", "", *(f"{points:.2f}" for points in excess.mean(axis=0)))
    print_row("worst above the best", "", *(f"{points:.2f}" for points in excess.max(axis=0)))


def domain_weights(title, X, y, sample_domain, X_target, y_target):
    print_header(title, "weights", "error")
    settings = {"pooled": {"domain_weights": "pooled"}, "ζ": {}, "MMD": {"distance": "mmd"}}
    for name, setting in settings.items():
        model = MultiSourceClassifier(random_state=0, **setting)
        model.fit(X, y, sample_domain=sample_domain, X_target=X_target)
        weights = ", ".join(f"{weight:.2f}" for weight in model.domain_weights_)
        print_row(name, weights, f"{100 * (1 - model.score(X_target, y_target)):.1f}")


def main():
    sources = load_sentiment()
    target = sources.pop("apparel")
    distances(sources, target[0])
    alphas(sources, target)

    matrices, labels = zip(*sources.values(), strict=True)
    ids = np.repeat(np.arange(len(labels)) + 1, list(map(len, labels)))
    domain_weights(", ".join(sources), sparse.vstack(matrices), np.hstack(labels), ids, *target)
    rng = np.random.default_rng(0)
    X, y = draw_heights(16_000, 4_000, rng)
    domain_weights("women, men", X, y, y + 1, *draw_heights(5_000, 5_000, rng))


if __name__ == "__main__":
    main()
