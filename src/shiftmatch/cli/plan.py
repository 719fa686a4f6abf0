"""``shiftmatch plan``: the best α, and what more target labels would be worth."""

import math
from dataclasses import replace
from typing import Annotated, Any

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import FeatureOptions, ReadOptions

_MORE_LABELS = (0, 30, 100, 300, 1000, 3000, 10_000)
_MOST_LABELS = 10**12


def _count(text: str) -> Any:
    return typer.Option(min=0, max=_MOST_LABELS, metavar="N", help=text)


@options.with_options(features=options.feature_options, read=options.read_options)
def plan(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="SOURCE", help="Labelled files, pooled.")
    ] = None,
    *,
    target: Annotated[str | None, typer.Option(metavar="FILE", help="The target's rows.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The label column.")] = None,
    n_source: Annotated[int | None, _count("Source labels, in place of counting them.")] = None,
    n_target: Annotated[int | None, _count("Target labels, in place of counting them.")] = None,
    distance: Annotated[
        float | None, typer.Option(min=0, max=1, help="Zeta, in place of measuring it.")
    ] = None,
    complexity: Annotated[
        float,
        typer.Option(min=0.001, max=1e12, help="The constant C of Blitzer et al.'s equation 1."),
    ] = 1600,
    goal: Annotated[
        float | None, typer.Option(help="Also find the target labels that bring the bound to this.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    features: FeatureOptions,
    read: ReadOptions,
) -> None:
    """Find the best weight of target labels, and the worth of more.

    \b
    Example:
      shiftmatch plan old.csv --target new.csv --label outcome
      shiftmatch plan --n-source 2500 --n-target 250 --distance 0.715
    """
    if bool(sources) != bool(target) or not (sources or None not in (n_source, distance)):
        raise typer.BadParameter("give SOURCE and --target, or else --n-source and --distance")
    given = {"n_source": n_source, "n_target": n_target, "distance": distance}
    facts: dict[str, Any] = {"n_source": 0, "n_target": 0}
    if sources and target:
        facts |= _measure([*sources, target], replace(read, label=label), features, seed)
    facts |= {name: value for name, value in given.items() if value is not None}
    facts |= _advice(**facts, complexity=complexity, goal=goal)
    if as_json:
        terminal.say_json(facts)
    else:
        _explain(facts)


def _measure(
    files: list[str], read: ReadOptions, features: FeatureOptions, seed: int
) -> dict[str, Any]:
    from shiftmatch import domain_distance
    from shiftmatch.tables.inputs import load_inputs
    from shiftmatch.tables.samples import two_samples

    with terminal.noting() as notes, terminal.working("Measuring the distance"):
        inputs = load_inputs(files, read, features, notes, needs_label=True)
        X, Y = two_samples(inputs)
        distance = domain_distance(X, Y, random_state=seed)
    label = inputs.label or ""
    *source, target = (len(t) - t[label].null_count if label in t else 0 for t in inputs.tables)
    return {"n_source": sum(source), "n_target": target, "distance": distance}


def _advice(
    n_source: int, n_target: int, distance: float, complexity: float, goal: float | None
) -> dict[str, Any]:
    from shiftmatch import bounds

    shift: dict[str, Any] = {"distance": distance, "complexity": complexity}
    steps = []
    for count in (n_target + more for more in _MORE_LABELS):
        alpha = bounds.optimal_alpha(n_source=n_source, n_target=count, **shift)
        bound = float(bounds.equation1(alpha=alpha, n_source=n_source, n_target=count, **shift))
        # Target labels alone give the bound sqrt(C / count).
        worth = max(0, round(complexity / bound**2 - count))
        steps.append(
            {"n_target": count, "alpha": float(alpha), "bound": bound, "source_worth": worth}
        )
    transition = float(bounds.phase_transition(**shift))
    advice = {
        "complexity": complexity,
        **steps[0],
        "phase_transition": math.ceil(transition) if math.isfinite(transition) else None,
        "steps": steps,
    }
    if goal is not None:
        needed = bounds.target_labels_needed(bound=goal, n_source=n_source, **shift)
        advice |= {"goal": goal, "n_target_for_goal": int(min(needed, _MOST_LABELS))}
    return advice


def _explain(facts: dict[str, Any]) -> None:
    terminal.say(
        f"With {facts['n_source']:,} source labels, {facts['n_target']:,} target labels and a "
        f"distance (zeta) of {facts['distance']:.3f},\nthe target's labels should carry "
        f"alpha = {facts['alpha']:.3f} of the weight.\n"
    )
    terminal.say_table(
        ["target labels", "best alpha", "bound", "change", "source is worth"],
        (
            [
                f"{step['n_target']:,}",
                f"{step['alpha']:.3f}",
                f"{step['bound']:.3f}",
                f"{step['bound'] / facts['bound'] - 1:+.0%}" if index else "now",
                f"{step['source_worth']:,} target labels",
            ]
            for index, step in enumerate(facts["steps"])
        ),
        "rrrrr",
    )
    terminal.say()
    if facts["phase_transition"]:
        terminal.say(
            f"From {facts['phase_transition']:,} target labels on, the source adds nothing."
        )
    if "goal" in facts:
        needed = facts["n_target_for_goal"]
        amount = f"{needed:,}" if needed < _MOST_LABELS else f"over {needed:,}"
        terminal.say(f"A bound of {facts['goal']:g} takes {amount} target labels in all.")
    terminal.say(
        "Compare the bound's values with each other; it is not an error rate. It leaves out the\n"
        "error of the best classifier for both domains, and at 1 or more it guarantees nothing."
    )
