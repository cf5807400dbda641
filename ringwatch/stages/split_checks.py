from ringwatch.clock import describe
from ringwatch.errors import InputError
from ringwatch.runs import Run
from ringwatch_jobs.settings import Span


def require_both_classes(run: Run, counts: dict[str, dict[str, int]], span: Span | None) -> None:
    """Every split needs known frauds and known genuine rows. `span` is given where splits are by time."""
    labels = run.config.labels
    for name in reversed(counts):
        part, remedy = (
            f"The {name} part of the split",
            "split.column"
            if run.config.split.column
            else "labels.id; with few labels, try another seed or set split.column",
        )
        if span:
            period = run.splits[name]
            end, first, last = (describe(time, run.zone) for time in (period.end, span.first, span.last))
            start = "the start" if period.start < span.first else describe(period.start, run.zone)
            part, remedy = f"The {name} window ({start} to {end})", f"the length of split.{name}"
            if not counts[name]["rows"]:
                raise InputError(
                    f"{part} has no rows; the data runs from {first} to {last}. "
                    "Change --as-of, or shorten split and labels.delay to fit."
                )
        for label in ("fraud", "genuine"):
            if not counts[name][label]:
                held_in = f"column {labels.column!r}" if labels.column else labels.path
                unlisted = " (if rows without a label are genuine, set labels.unlisted: genuine)"
                raise InputError(
                    f"{part} has no {label} label among its {counts[name]['rows']:,} rows. Check "
                    f"{held_in}{unlisted * (label == 'genuine')}, and {remedy}."
                )


def leak_message(column: str) -> str:
    return (
        f"Column {column!r} alone tells fraud from genuine rows, so it probably copies the label. Take "
        "it out of the features or, if it is known before the label, list it in labels.allow_features."
    )
