"""``shiftmatch demo``: watch DMM adapt a classifier, with nothing to download."""

import textwrap
import time

from shiftmatch.cli import options, terminal


def demo(seed: options.Seed = 0, as_json: options.Json = False) -> None:
    """Adapt a classifier of digits to a simulated change of scanner.

    \b
    Example:
      shiftmatch demo
    """
    from shiftmatch import DMM, WeightedSVC, mmd2
    from shiftmatch.datasets import SCANNER_CHANGE, load_scanned_digits
    from shiftmatch.report.adaptation import as_seen_by

    task = load_scanned_digits(seed)
    source, labels, target = task.X_source, task.y_source, task.X_target
    with terminal.working("Adapting"):
        svms = [WeightedSVC(kernel=kernel).fit(source, labels) for kernel in ("linear", "rbf")]
        started = time.perf_counter()
        model = DMM(random_state=seed).fit(source, labels, X_target=target)
        seconds = time.perf_counter() - started
    before = {
        "accuracy": max(svm.score(target, task.y_target) for svm in svms),
        "mmd2": mmd2(source, target),
    }
    after = {
        "accuracy": model.score(target, task.y_target),
        "mmd2": mmd2(*as_seen_by(model, source, target), weights=model.weights_),
    }
    if as_json:
        facts = {"source_rows": len(source), "target_rows": len(target), "seconds": seconds}
        terminal.say_json(facts | {"scanner": SCANNER_CHANGE, "before": before, "after": after})
        return
    story = (
        f"Source: {len(source)} labelled digits, half of those that scikit-learn bundles. Target: "
        f"the other {len(target)}, without labels, through a simulated scanner that "
        f"{SCANNER_CHANGE}."
    )
    terminal.say(textwrap.fill(story, 79) + "\n")
    rows = {"before: the better of a linear and an RBF SVM": before, "after: DMM": after}
    terminal.say_table(
        ["", "target accuracy", "squared MMD"],
        ([name, f"{row['accuracy']:.1%}", f"{row['mmd2']:.4f}"] for name, row in rows.items()),
        "lrr",
    )
    terminal.say(f"\nDMM took {seconds:.1f} s. The target's labels were used only to score it.")
