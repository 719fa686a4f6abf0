"""The HTML report of an assessment, or of one for each batch."""

from typing import TYPE_CHECKING, Any

from shiftmatch.assessment import wording
from shiftmatch.assessment.verdict import CANNOT_TELL, HARMED, LOSSES
from shiftmatch.pages import charts
from shiftmatch.pages.render import render

if TYPE_CHECKING:
    from shiftmatch.assessment.result import Assessment, BatchAssessments

_ASKED_ROWS, _DRAWN_COLUMNS = 50, 8
_PLAN = "shiftmatch plan SOURCE --target TARGET --label COLUMN"


def assessment_page(found: "Assessment", whole: bool = True, file: str | None = None) -> str:
    """``file`` is the target's, if the command has read one."""
    context = verdict_context(found, for_command=file is not None)
    return render("assessment.html", whole=whole, file=file, **context)


def verdict_context(found: "Assessment", for_command: bool) -> dict[str, Any]:
    """A model that does not beat a constant is bad news, whatever adapting did for it."""
    is_useless, title = wording.is_no_better_than_constant(found), wording.headline(found)
    if is_useless:
        doubt = "No" if found.n_labels else "Probably no"
        title = f"{doubt} better than always predicting the {wording.constant_name(found)}. {title}"
    is_bad = is_useless or found.verdict == HARMED
    return {
        "found": found,
        "headline": title,
        "tone": "bad" if is_bad else "open" if found.verdict == CANNOT_TELL else "good",
        "steps": _next_steps(found, is_useless, for_command),
        "findings": wording.findings(found),
        "scores": wording.table_of(found),
        "metric": wording.title_of(found),
        "shown": lambda value: wording.shown(value, found.metric),
    }


def _next_steps(found: "Assessment", is_useless: bool, for_command: bool) -> list[tuple[str, str]]:
    """Return each step's sentence, and its command or call if it has one."""

    def asking(count: int, purpose: str) -> str:
        if for_command:
            return f"{_PLAN} --purpose {purpose} --rows {count} --output {purpose}.csv"
        return f'rows_to_label(model, X_target, {count}, purpose="{purpose}")'

    labels, steps = "--target-labels" if for_command else "X_target_labeled and y_target", []
    if is_useless:
        steps.append(("Do not rely on these predictions as they are.", ""))
    if found.verdict == HARMED:
        steps.append(("Try another method, or fit without the target.", ""))
    if not found.n_labels or found.labels_needed:
        count = min(found.labels_needed or 100, 1000) if found.n_labels else 100
        sentence = f"To measure it, label a fair sample, and assess again with it as {labels}."
        steps.append((sentence, asking(count, "assess")))
    if found.n_labels >= _ASKED_ROWS:
        return [*steps, ("To improve it, fit again, and learn from these labels too.", "")]
    sentence = (
        f"To improve it, label the rows that teach most, and fit again with them as {labels}."
    )
    return [*steps, (sentence, asking(_ASKED_ROWS, "learn"))]


def batches_page(found: "BatchAssessments", whole: bool = True, file: str | None = None) -> str:
    first, frame = next(iter(found.values())), found.to_frame()
    matter = [c for c in found.drift if any(map(c.matters_in, range(len(found))))]
    chart = charts.timeline(
        list(map(str, found)),
        frame[["estimate", "low", "high"]].to_numpy(),
        frame[["score", "score_low", "score_high"]].to_numpy(),
        first.source,
        lambda value: wording.shown(value, found.metric).replace(".0%", "%"),
        float("inf") if found.metric in LOSSES else 1,
    )
    return render(
        "batches.html",
        whole=whole,
        file=file,
        found=found,
        names=list(map(str, found)),
        metric=wording.title_of(first),
        findings=wording.batch_findings(found),
        table=wording.batches_table(found),
        chart=chart,
        drawn=matter[:_DRAWN_COLUMNS],
        harmless=[column.name for column in found.drift if column not in matter],
    )
