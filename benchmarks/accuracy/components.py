"""How TCA's and TJM's accuracy on the Reuters source and target depends on their components.

    python benchmarks/accuracy/components.py [--kernel linear|rbf] [--penalty 1]

The SVM is chosen as in ``shiftmatch reproduce``.
"""

import argparse

import numpy as np

from shiftmatch import TCA, TJM, datasets
from shiftmatch.reproduce.columns import TunedSVC

SIZES = (5, 10, 30, 70)


def accuracies(model, task):
    fits = model.fit_each_size(SIZES, task.X_source, task.y_source, task.X_target)
    return [(fit.estimator_.accuracy_, fit.score(task.X_target, task.y_target)) for fit in fits]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kernel", default="linear")
    parser.add_argument("--penalty", type=float, default=1.0)
    settings = vars(parser.parse_args())
    tasks = datasets.load_tasks("reuters")
    print(f"| | {' | '.join(f'r = {size}' for size in SIZES)} |\n{'|---' * (len(SIZES) + 1)}|")
    for kind in (TCA, TJM):
        model = kind(TunedSVC(seed=0), unit_rows=True, random_state=0, **settings)
        means = 100 * np.mean([accuracies(model, task) for task in tasks], axis=0)
        for name, row in zip(("source cross-validation", "target"), means.T, strict=True):
            print(
                f"| {kind.__name__}, {name} | {' | '.join(f'{v:.1f}' for v in row)} |", flush=True
            )


if __name__ == "__main__":
    main()
