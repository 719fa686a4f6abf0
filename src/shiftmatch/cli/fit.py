"""``shiftmatch fit``: from labelled files and a target file to a model."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.cli.methods import LabelKind, Method, build_estimator, settle_task
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, listed

if TYPE_CHECKING:
    from shiftmatch.assessment.result import Assessment

_SHOWN_SOURCES = 12


def _output(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@options.with_options(features=options.feature_options, read=options.read_options)
def fit(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help="Labelled files, one for each domain.")
    ],
    *,
    target: Annotated[
        str, typer.Option(metavar="FILE", help="Rows from where the model will be used.")
    ],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="What to predict: a name, a position from 1, or last."),
    ] = None,
    target_labels: options.TargetLabels = None,
    model: Annotated[Path | None, _output("Save the model here.")] = None,
    predictions: Annotated[
        Path | None, _output("Write the target's predictions: .csv, .tsv, .xlsx or .parquet.")
    ] = None,
    report: Annotated[Path | None, _output("Write an HTML page on whether it worked.")] = None,
    id_column: options.IdColumn = None,
    domain: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="What tells sources, or targets, apart: names or dates."
        ),
    ] = None,
    every: Annotated[
        options.Period | None, typer.Option(help="Group the dates of --domain.")
    ] = None,
    group: options.Group = None,
    method: Annotated[
        Method,
        typer.Option(
            metavar="NAME",
            help=f"One of {', '.join(Method)}. The last two do not adapt.",
        ),
    ] = Method.AUTO,
    task: Annotated[
        LabelKind,
        typer.Option(help="What the label is. By default, numbers are judged from the data."),
    ] = LabelKind.AUTO,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method's estimator."),
    ] = None,
    hold_out: Annotated[
        bool,
        typer.Option("--hold-out", help="Do not learn from the target's labels; score on them."),
    ] = False,
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Allow target labels that no source has.")
    ] = False,
    relabel: options.Relabel = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    features: FeatureOptions,
    read: ReadOptions,
) -> None:
    """Learn from labelled files, adapted to a target file.

    Rows of the target that have a label are learnt from too. Files may be CSV, TSV, Excel,
    Parquet, NumPy, MAT or svmlight; FILE:SHEET and FILE:X,y choose a part of one. Parquet
    files and folders may be larger than memory.

    \b
    Example:
      shiftmatch fit old.csv --target new.csv --label outcome \\
          --model churn.model --predictions predicted.csv --report report.html
    """
    from shiftmatch.assessment.result import as_facts
    from shiftmatch.base.grouping import FEWEST_ROWS
    from shiftmatch.storage.file import save
    from shiftmatch.tables.inputs import load_inputs
    from shiftmatch.tables.io.outputs import check_outputs, check_table_name, write_table
    from shiftmatch.tables.io.reading import split_part
    from shiftmatch.tables.label_kind import label_is_quantity
    from shiftmatch.workflow.cluster import cluster_for
    from shiftmatch.workflow.fit import read_labels, train
    from shiftmatch.workflow.large_files import SamplingReader, takes_partitions
    from shiftmatch.workflow.predict import predicted_chunks
    from shiftmatch.workflow.row_domains import row_domains

    files, renamed = [*sources, target], options.renamed_labels(relabel)
    answers = target_labels or []
    if Path("-") in (model, predictions, report):
        raise typer.BadParameter("fit writes only named files; predict writes to standard output")
    _check_row_columns(method, domain, every, group)
    settings = settings or []
    flags = ["--relabel"] * bool(renamed) + ["--new-classes"] * new_classes
    task = settle_task(method, task, settings, flags)
    check_table_name(predictions)
    check_outputs([model, predictions, report], [split_part(file)[0] for file in files + answers])
    estimator = build_estimator(method, settings, seed, task)  # bad settings fail before reading
    if id_column is not None:
        features = replace(features, kinds={id_column: "id", **features.kinds})
    roles = {name: role for name, role in ((group, "group"), (domain, "domain")) if name}
    features = replace(features, kinds=roles | features.kinds, min_rows=FEWEST_ROWS)
    read = replace(read, label=label, id_column=id_column)
    with cluster_for(files, scheduler) as (client, on_disk):
        reader = SamplingReader(on_disk, domain, seed, bool(answers), target)
        with terminal.noting() as notes, terminal.working("Reading", client is not None):
            inputs = load_inputs(
                files, read, features, notes, needs_label=True, answers=answers, reader=reader
            )
            if id_column is not None:
                id_column = inputs.tables[-1].resolve(id_column, "--id")
            if task == LabelKind.AUTO and label_is_quantity(inputs, notes):
                estimator = build_estimator(method, settings, seed, LabelKind.QUANTITY)
            domains = row_domains(inputs, notes, domain, every and every.value, group)
            labels = read_labels(
                estimator,
                inputs,
                notes,
                renamed,
                hold_out=hold_out,
                new_classes=new_classes,
                exact=features.keep_spellings,
            )
            if reader.large and not takes_partitions(estimator):
                notes.add(
                    f"The method {method} learns from those samples alone; auto uses all rows."
                )
        with terminal.fitting(estimator, client is not None):
            run = train(estimator, inputs, labels, domains, read, seed, reader.large)
        terminal.tell("Warning", run.warnings)

        outputs = run.model.outputs(inputs.tables[-1], inputs.rows[-1], id_column, Notes())
        facts = {
            "method": method.value,
            **run.facts(outputs["prediction"]),
            "notes": notes.sentences(),
        }
        if model:
            with terminal.working("Summarising the source"):
                save(run.summarised, model)
        if predictions and target in reader.large:
            with terminal.working("Predicting", True):
                n_rows = reader.large[target].n_rows
                chunks = predicted_chunks(
                    run.model, target, read, Notes(), n_rows=n_rows, client=client
                )
                write_table(chunks, predictions)
        elif predictions:
            write_table([outputs], predictions)
    assessed = None
    if report or "held_out" in facts or "backtest" in facts:
        with terminal.working("Assessing"):
            assessed = run.assess()
        facts["assessment"] = as_facts(assessed)
    if report and assessed:
        from shiftmatch.report.page import write_report

        with terminal.working("Writing the report"):
            kept = facts | {"notes": notes.sentences(quotes=False)}
            write_report(report, run, assessed, kept)
    if as_json:
        terminal.say_json(facts)
    else:
        _summarise(facts)
        if assessed and assessed.backtest:
            _say_backtest(assessed)
        if assessed:
            terminal.say(f"\n{assessed}\n")
        if written := [str(path) for path in (model, predictions, report) if path]:
            terminal.say(f"Wrote {', '.join(written)}.")
        else:
            terminal.say("Nothing was saved: see --model, --predictions and --report.")


def _check_row_columns(
    method: Method, domain: str | None, every: str | None, group: str | None
) -> None:
    if every and domain is None:
        raise typer.BadParameter("--every needs --domain")
    if domain is not None and method not in (Method.AUTO, Method.DMM, Method.MULTI_SOURCE):
        raise typer.BadParameter("only auto, dmm and multi-source take it", param_hint="--domain")
    if group is not None and method not in (Method.AUTO, Method.DMM):
        raise typer.BadParameter("only auto and dmm take it", param_hint="--group")


def _say_backtest(found: "Assessment") -> None:
    from shiftmatch.assessment.wording import shown, title_of

    rows = (
        [s["domain"], shown(s["adapted"], found.metric), shown(s["unadapted"], found.metric)]
        for s in found.backtest[:_SHOWN_SOURCES]
    )
    terminal.say(f"\n{len(found.backtest):,} sources were held out in turn.")
    terminal.say_table(["held out", f"{title_of(found)}, adapted", "unadapted"], rows, "lrr")


def _summarise(facts: dict[str, Any]) -> None:
    from shiftmatch.workflow.run import votes_by_kind

    sources, target = facts["sources"], facts["target"]
    n_source = sum(source["rows"] for source in sources)
    terminal.say(
        f"Fitted {facts['method']} in {facts['seconds']:.1f} s on {n_source:,} source rows and "
        f"{target['rows']:,} target rows ({target['labels_used']:,} with a label that was used)."
    )
    terminal.say(f"It sees {facts['features']:,} features.")
    for kind in ("numeric", "categorical", "text", "vector"):
        if kind in facts["columns"]:
            terminal.say(f"  {kind}: {listed(facts['columns'][kind], 20)}")
    if facts["classes"]:
        terminal.say()
        terminal.say_table(
            ["class", "in the sources", "predicted in the target"],
            (
                [row["label"], f"{row['source_share']:.1%}", f"{row['predicted_share']:.1%}"]
                for row in facts["classes"]
            ),
            "lrr",
        )
        terminal.say()
    if votes := votes_by_kind(facts):
        terminal.say(f"The vote: {', '.join(f'{kind} {share:.0%}' for kind, share in votes)}.")
    if "effective_sample_size" in facts:
        terminal.say(
            f"The weighted rows count as {facts['effective_sample_size']:,.0f} equal ones."
        )
    if "alpha" in facts:
        terminal.say(f"Weight of the target's labels (alpha): {facts['alpha']:.3f}")
    for source in sources:
        if "weight" in source and len(sources) > 1:
            terminal.say(f"Weight of {source['file']}: {source['weight']:.3f}")
