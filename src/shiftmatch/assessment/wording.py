"""An assessment in words and tables, for the terminal and the pages alike."""

import math
import textwrap
from typing import TYPE_CHECKING

from shiftmatch.assessment.baselines import ITSELF
from shiftmatch.assessment.metrics import OF_ONE_CLASS
from shiftmatch.assessment.verdict import (
    CANNOT_TELL,
    HARMED,
    HELPED,
    LOSSES,
    NO_DIFFERENCE,
    slight_gain,
)
from shiftmatch.tables.options import listed, quoted, rounded

if TYPE_CHECKING:
    from shiftmatch.assessment.result import Assessment, BatchAssessments

TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
}
_HEADLINES = {
    HELPED: "Adapting {}helped",
    NO_DIFFERENCE: "Adapting {}made no difference",
    HARMED: "Adapting {}harmed",
    CANNOT_TELL: "Cannot tell whether adapting helped",
}
_WIDTH, _NAMED_COLUMNS = 100, 3


def summary(found: "Assessment") -> str:
    return _laid_out(
        f"{headline(found)}. {' '.join(findings(found))}", table_of(found), found.notes
    )


def batches_summary(found: "BatchAssessments") -> str:
    return _laid_out(" ".join(batch_findings(found)), batches_table(found), found.notes)


def headline(found: "Assessment") -> str:
    if found.baseline == ITSELF:
        return "This model has not adapted to a target"
    return _HEADLINES[found.verdict].format("" if found.n_labels else "probably ")


def title_of(found: "Assessment", metric: str | None = None) -> str:
    metric = metric or found.metric
    is_of_one = metric in OF_ONE_CLASS and found.positive_class is not None
    return TITLES[metric] + f" for {found.positive_class}" * is_of_one


def is_no_better_than_constant(found: "Assessment") -> bool:
    lead = found.estimate - found.scores[found.metric].constant
    return (-lead if found.metric in LOSSES else lead) <= 0


def findings(found: "Assessment") -> list[str]:
    """Return the sentences that follow the headline."""
    metric, score, title = found.metric, found.scores[found.metric], title_of(found)
    if math.isnan(score.estimate):
        reason = ", as the labels lack a class that it needs" * bool(found.n_labels)
        sentences = [f"The target's {title} is not known{reason}."]
    else:
        basis = f"95% interval, from {found.n_labels:,} labels" if found.n_labels else "no labels"
        sentences = [
            f"The target's {title} is {'' if found.n_labels else 'about '}"
            f"{shown(score.estimate, metric)} ({span(score.interval, metric)}; {basis})."
        ]
    if found.baseline is None:
        sentences.append("There is no unadapted model to compare with.")
    elif found.baseline != ITSELF and not math.isnan(score.gain):
        verb, sign = ("loses", -1) if score.gain < 0 else ("gains", 1)
        size, *ends = (_gain(sign * x, metric) for x in (score.gain, *score.gain_interval[::sign]))
        unit = "" if metric in LOSSES else " points"
        sentences.append(f"Against {found.baseline}, it {verb} {size}{unit} ({_between(*ends)}).")
    sentences += _of_backtest(found)
    if found.labels_needed:
        sentences.append(f"About {found.labels_needed:,} random target labels would settle it.")
    if is_no_better_than_constant(found):
        sentences.append(
            f"It {'is' if found.n_labels else 'seems'} no better than always predicting the "
            f"{constant_name(found)} ({shown(score.constant, metric)})."
        )
    return sentences


def _of_backtest(found: "Assessment") -> list[str]:
    known = [each for each in found.backtest if not math.isnan(each["adapted"])]
    if found.n_labels or not known:
        return []
    scores, sign = [each["adapted"] for each in known], -1 if found.metric in LOSSES else 1
    sentence = (
        f"On {len(known)} of your sources, each held out in its turn, the "
        f"{TITLES[found.metric]} ran from {span((min(scores), max(scores)), found.metric)}."
    )
    gains = [
        sign * (each["adapted"] - each["unadapted"]) / (slight_gain(found.metric, level) or 1)
        for each, level in zip(known, scores, strict=True)
    ]
    if found.baseline in (None, ITSELF) or any(map(math.isnan, gains)):
        return [sentence]
    helped, harmed = sum(gain > 1 for gain in gains), sum(gain < -1 for gain in gains)
    counts = {"helped": helped, "harmed": harmed}
    counts["made little difference"] = len(gains) - helped - harmed
    first, *others = (f"{verb} on {count}" for verb, count in counts.items() if count)
    rest = "".join(f", and {part}" if part == others[-1] else f", {part}" for part in others)
    return [sentence, f"Adapting {first} of those {len(gains)}{rest}."]


def constant_name(found: "Assessment") -> str:
    return "source's mean" if "rmse" in found.scores else "commonest class"


def table_of(found: "Assessment") -> list[list[str]]:
    """Return a header, and a row of text for each metric, the leading one first."""
    spread = "95% interval" if found.n_labels else "range"
    rows = [["", "source", "target", spread, "unadapted", constant_name(found)]]
    for metric in sorted(found.scores, key=lambda name: name != found.metric):
        score = found.scores[metric]
        figures = score.source, score.estimate, score.baseline, score.constant
        texts = [shown(value, metric) for value in figures]
        rows.append([title_of(found, metric), *texts[:2], span(score.interval, metric), *texts[2:]])
    return rows


def batch_findings(found: "BatchAssessments") -> list[str]:
    name, last = [*found.items()][-1]
    metric, frame = found.metric, found.to_frame()
    sentences = [f"Column {quoted(found.by)} makes {len(found):,} batch{'es' * (len(found) > 1)}."]
    if not math.isnan(last.estimate):
        sentences.append(
            f"In the last, {name}, the {title_of(last)} is {'' if last.n_labels else 'about '}"
            f"{shown(last.estimate, metric)} ({span(last.interval, metric)})."
        )
    if not math.isnan(last.source):
        sentences.append(f"The source's {title_of(last)} is {shown(last.source, metric)}.")
    if len(both := frame.dropna(subset=["estimate", "score"])):
        n_held = both["score"].between(both["low"], both["high"]).sum()
        sentences.append(
            f"The range without labels held the labels' score in {n_held} of {len(both)} batches."
        )
    return sentences + _of_backtest(last)


def batches_table(found: "BatchAssessments") -> list[list[str]]:
    """Columns that would be empty are left out."""
    metric = found.metric
    rows = [[found.by, "rows", "estimate", "range", "labels", "score", "95% interval"]]
    rows[0] += ["adapting", "drift that matters"]
    for place, (name, *row, verdict) in enumerate(found.to_frame().itertuples()):
        n_rows, estimate, low, high, n_labels, score, *ends = row
        drifting = (column.name for column in found.drift if column.matters_in(place))
        is_compared = found[name].baseline not in (None, ITSELF)
        rows.append(
            [
                *(str(name), f"{n_rows:,}", shown(estimate, metric), span((low, high), metric)),
                *(f"{n_labels:,}" if n_labels else "-", shown(score, metric), span(ends, metric)),
                *(verdict if is_compared else "-", listed(drifting, _NAMED_COLUMNS) or "-"),
            ]
        )
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    return [list(row) for row in zip(*columns, strict=True)]


def _gain(value: float, metric: str) -> str:
    """An open end is empty."""
    if math.isinf(value):
        return ""
    return rounded(value, 3) if metric in LOSSES else f"{100 * value:z.1f}"


def shown(value: float, metric: str) -> str:
    if math.isnan(value):
        return "-"
    if metric in ("rmse", "mae"):
        return rounded(value)
    return format(value, ".3f" if metric in LOSSES else ".1%")


def span(interval: tuple[float, float] | list[float], metric: str) -> str:
    if math.isnan(interval[0]):
        return "-"
    return _between(*("" if math.isinf(end) else shown(end, metric) for end in interval))


def _between(low: str, high: str) -> str:
    """An open end is empty."""
    if low and high:
        return f"{low} to {high}"
    return f"{low} or more" if low else f"{high} or less" if high else "any value"


def _laid_out(opening: str, rows: list[list[str]], notes: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    )
    before, *after = (textwrap.fill(text, _WIDTH) for text in (opening, *notes))
    return "\n".join([before, "", *lines, "", *after]).rstrip()
