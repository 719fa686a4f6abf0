"""``shiftmatch plan``: what more target labels would be worth, and which rows to label."""

import math
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.cli.methods import LabelKind, Method, build_estimator
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions

if TYPE_CHECKING:
    from shiftmatch.tables.inputs import Inputs
    from shiftmatch.workflow.run import Run

_MORE_LABELS = (0, 30, 100, 300, 1000, 3000, 10_000)
_MOST_LABELS = 10**12
_ASKED_ROWS = 50


class Purpose(StrEnum):
    LEARN = "learn"
    ASSESS = "assess"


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
    target_labels: options.TargetLabels = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the target rows to label: .csv, .tsv, .xlsx or .parquet.",
        ),
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"How many; {_ASKED_ROWS} by default.")
    ] = None,
    purpose: Annotated[
        Purpose, typer.Option(help="Rows that teach most, or a fair sample to score on.")
    ] = Purpose.LEARN,
    task: Annotated[
        LabelKind, typer.Option(help="What the label is, as for fit.")
    ] = LabelKind.AUTO,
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
    """Say what target labels are worth, and which rows to label.

    Fill in the label column of --output, and give that file to fit or assess as --target-labels.

    \b
    Example:
      shiftmatch plan old.csv --target new.csv --label outcome --rows 50 --output ask.csv
      shiftmatch plan --n-source 2500 --n-target 250 --distance 0.715
    """
    if bool(sources) != bool(target) or not (sources or None not in (n_source, distance)):
        raise typer.BadParameter("give SOURCE and --target, or else --n-source and --distance")
    if (output or rows or target_labels) and not sources:
        raise typer.BadParameter("rows to label need SOURCE and --target")
    if (rows and not output) or output == Path("-"):
        raise typer.BadParameter("name the file for the rows to label", param_hint="--output")
    given = {"n_source": n_source, "n_target": n_target, "distance": distance}
    facts: dict[str, Any] = {"n_source": 0, "n_target": 0}
    learnt: dict[str, Any] = {}
    if sources and target:
        from shiftmatch.base.grouping import FEWEST_ROWS
        from shiftmatch.tables.inputs import load_inputs
        from shiftmatch.tables.io.outputs import check_outputs, check_table_name
        from shiftmatch.tables.io.reading import split_part
        from shiftmatch.workflow import plan as planning

        files, answers, read = [*sources, target], target_labels or [], replace(read, label=label)
        features = replace(features, min_rows=FEWEST_ROWS)  # as in fit
        check_table_name(output)
        check_outputs([output], [split_part(file)[0] for file in files + answers])
        if output and output.exists():
            raise ValueError(f"{output} exists, and may hold labels. Remove it, or name another.")
        with terminal.noting() as notes:
            with terminal.working("Measuring the distance"):
                inputs = load_inputs(
                    files, read, features, notes, needs_label=True, answers=answers
                )
                facts |= planning.measure(inputs, seed)
            try:
                run = _fit_default(inputs, read, task, features.keep_spellings, seed, notes)
            except ValueError as error:
                if output:
                    raise
                notes.add(f"There is no forecast, as no model can be fitted: {error}")
            else:
                with terminal.working("Forecasting"):
                    if output:
                        asked = planning.request_labels(
                            run, rows or _ASKED_ROWS, purpose.value, seed, output
                        )
                        learnt["asked"] = {
                            "file": str(output),
                            "purpose": purpose.value,
                            "rows": asked,
                        }
                    learnt["forecast"] = planning.forecast_scores(run, rows)
    facts |= {name: value for name, value in given.items() if value is not None}
    facts |= _advice(**facts, complexity=complexity, goal=goal) | learnt
    if as_json:
        return terminal.say_json(facts)
    if "forecast" in facts:
        _explain_forecast(**facts["forecast"])
    _explain(facts)
    if "asked" in facts:
        command = "fit" if purpose == Purpose.LEARN else "assess"
        terminal.say(
            f"\nWrote {len(facts['asked']['rows']):,} rows to {output}. Fill in its last column, "
            f"and pass it to shiftmatch {command}\nas --target-labels."
        )


def _fit_default(
    inputs: "Inputs", read: ReadOptions, task: LabelKind, exact: bool, seed: int, notes: Notes
) -> "Run":
    """Fit as ``shiftmatch fit`` would."""
    from shiftmatch.tables.label_kind import label_is_quantity
    from shiftmatch.workflow.fit import read_labels, train
    from shiftmatch.workflow.row_domains import row_domains

    if task == LabelKind.AUTO and label_is_quantity(inputs, notes):
        task = LabelKind.QUANTITY
    estimator = build_estimator(Method.AUTO, [], seed, task)
    labels = read_labels(
        estimator, inputs, notes, {}, hold_out=False, new_classes=True, exact=exact
    )
    with terminal.fitting(estimator):
        run = train(estimator, inputs, labels, row_domains(inputs, notes), read, seed)
    terminal.tell("Warning", run.warnings)
    return run


def _explain_forecast(metric: str, steps: list[dict[str, Any]]) -> None:
    from shiftmatch.assessment.wording import TITLES, shown

    def text(value: float | None) -> str:
        return "-" if value is None else shown(value, metric)

    terminal.say_table(
        ["more labels", f"expected {TITLES[metric]}", "range"],
        (
            [
                f"{step['more_labels']:,}" if step["more_labels"] else "now",
                text(step["expected"]),
                "-" if step["low"] is None else f"{text(step['low'])} to {text(step['high'])}",
            ]
            for step in steps
        ),
        "rrr",
    )
    terminal.say(
        "\nThis is a rough forecast, from how fast the source's labels teach. It supposes that\n"
        "the target is about as hard.\n"
    )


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
        "Compare the bound's values with each other; it is not an error rate, and understates\n"
        "what the first labels bring. It leaves out the error of the best classifier for both\n"
        "domains, and at 1 or more it guarantees nothing."
    )
