"""What the terminal shows when a command has finished."""

from typing import Any

import pyarrow.dataset as ds
from tabulate import tabulate

from ringwatch import registry
from ringwatch.clock import describe
from ringwatch.config import Config
from ringwatch.console import console
from ringwatch.errors import InputError
from ringwatch.health.alarms import MOST_PRINTED
from ringwatch.runs import Run
from ringwatch.workspace import Workspace
from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.storage import Place, dataset

TOP_ALERTS = 3


def show_model(metrics: dict[str, Any], folder: Place) -> None:
    held_out, rivals = metrics[metrics["reported_on"]], metrics["comparison"][metrics["reported_on"]]
    least, most = rivals["shipped"]["gain_interval"]
    low, high = held_out["average_precision_interval"]
    amount = held_out["amount_recall"]
    console.print(
        f"\nModel {folder}\n"
        f"  Shipped: {metrics['shipped']}\n"
        f"  On {held_out['rows']:,} {metrics['reported_on']} rows with {held_out['frauds']:,} frauds:\n"
        f"  AP {held_out['average_precision']:.3f} ({low:.3f} to {high:.3f}) "
        f"against a base rate of {held_out['base_rate']:.4f}, ROC AUC {held_out['roc_auc']:.3f}\n"
        f"  Alone, the detector has AP {rivals['detector']['average_precision']:.3f} and the trees "
        f"{rivals['trees']['average_precision']:.3f}; "
        f"what is shipped gains {least:+.3f} to {most:+.3f} on the trees\n"
        f"  At the alert threshold {metrics['threshold']:.3g}: precision {held_out['precision']:.3f}, "
        f"recall {held_out['recall']:.3f}, macro F1 {held_out['macro_f1']:.3f}, "
        f"G-mean {held_out['g_mean']:.3f}"
        + (f", {amount:.0%} of the fraud amount" if amount is not None else "")
    )
    for note in metrics["notes"]:
        console.print(f"  {note}")
    console.print()


def show_exports(run: Run) -> None:
    workspace, last = Workspace(run.config.workspace), run.days[-1]
    export = dataset(workspace.scores(last, run.shadow))
    alerts = export.to_table(["id", "score", "reasons"], filter=ds.field("alert")).sort_by(
        [("score", "descending")]
    )
    console.print(f"\nTop alerts of {last}" if len(alerts) else f"\nNo alerts on {last}")
    for alert in alerts[:TOP_ALERTS].to_pylist():
        _show_reasons(alert)
    console.print()
    for day in run.days:
        console.print(f"Scores       {workspace.scores(day, run.shadow)}")
    if not run.shadow:
        console.print(f"Rings        {workspace.rings(last)}\nNight's page {workspace.page(last)}")
    if (
        page := workspace.model(export.schema.metadata[registry.VERSION_KEY].decode()) / "report.html"
    ).exists():
        console.print(f"Model's page {page}")


def show_explanation(row: dict[str, Any]) -> None:
    console.print(f"\n{'An alert' if row['alert'] else 'Not an alert'}, by model {row['model_version']}")
    _show_reasons(row)
    if row["ring"]:
        console.print(f"  In {row['ring']['ring_id']}, tied by: {'; '.join(row['ring']['ties'])}")


def _show_reasons(row: dict[str, Any]) -> None:
    console.print(f"  {row['id']}: score {row['score']:.3f}")
    for reason in row["reasons"]:
        console.print(f"    {reason['text']}")


def show_models(workspace: Workspace) -> None:
    champion, rows = registry.champion(workspace, FOREVER), []
    for version, decision in registry.standing(workspace).items():
        status = "champion" if version == champion else registry.status(decision)
        try:
            metrics = registry.model_metrics(workspace, version)
        except InputError as damage:  # The list is what a person needs to choose another model.
            rows.append([version, status, "-", str(damage)])
        else:
            held_out = metrics[metrics["reported_on"]]
            rows.append([version, status, f"{held_out['average_precision']:.3f}", decision["reason"]])
    console.print(
        _table(rows, ["version", "status", "held-out AP", "decision"])
        if rows
        else "No model has been trained."
    )


def show_monitoring(found: dict[str, Any], path: Place) -> None:
    def figure(value: float | None, form: str = ".3f") -> str:
        return "-" if value is None else format(value, form)

    rows = [
        [
            *(day["date"], f"{day['rows']:,}", f"{day['alerts']:,}", figure(day["score_drift"], ".2f")),
            figure(day["drifted_features"], "d"),
            *(
                f"{day['frauds']:,}",
                *(figure(day[name]) for name in ("average_precision", "precision", "recall")),
            ),
            ", ".join(f"{name} {rate:.1%}" for name, rate in day["null_rates"].items() if rate),
        ]
        for day in found["days"]
    ]
    heads = [
        "day",
        "rows",
        "alerts",
        "score drift",
        "drifted features",
        "frauds",
        "AP",
        "precision",
        "recall",
        "null rates",
    ]
    console.print(f"\n{_table(rows, heads)}\n\nA day is graded once labels.delay has passed.")
    for alarm in [*(alarm for day in found["days"] for alarm in day["alarms"]), *found["alarms"]]:
        console.print(f"Alarm on {alarm['day']}: {alarm['text']}")
    for file in found["damaged_files"]:
        console.print(f"{file} is missing or damaged; score its day again.")
    if rescored := found["rescored_days"]:
        console.print(f"Scored more than once, and each row graded as it first stood: {', '.join(rescored)}")
    if changed := found["changed_days"]:
        console.print(
            f"The input has changed since these days were scored; score them again: {', '.join(changed)}"
        )
    if missing := found["missing_days"]:
        console.print(f"No export for: {', '.join(missing)}")
    console.print(f"Figures {path}")


def show_profile(config: Config, ingested: dict[str, Any], found: dict[str, Any]) -> None:
    known = max(found["fraud"] + found["genuine"], 1)
    rows = [["rows", f"{ingested['rows']:,}"]]
    if ingested["span"]:
        rows.append(["span", " to ".join(describe(time, config.zone) for time in ingested["span"][1:])])
    rows.append(
        [
            "labels",
            f"{found['fraud']:,} fraud and {found['genuine']:,} genuine, "
            f"a rate of {found['fraud'] / known:.2%}",
        ]
    )
    rows += [
        [name, f"{part['rows']:,} rows, {part['fraud']:,} of them fraud"]
        for name, part in ingested["splits"].items()
    ]
    rows.append(["duplicates", f"{found['duplicates']:,} rows repeat another in all that is read but the id"])
    rows += [
        ["alarm", f"{alarm['day']}: {alarm['text']}"]
        for alarm in ingested["health"]["alarms"][-MOST_PRINTED:]
    ]
    rows += [["remark", remark] for remark in ingested["remarks"]]
    rows += [
        [f"hubs of {name}", ", ".join(f"{value!r} ({count:,} rows)" for value, count in hubs)]
        for name, hubs in found["hubs"].items()
    ]
    suspects = [f"{name!r} alone has AP {strength:.2f}" for name, strength in found["suspects"].items()]
    console.print(
        "\n"
        + tabulate(
            [*rows, ["suspected leaks", "; ".join(suspects) or "none"]],
            tablefmt="plain",
            disable_numparse=True,
        )
    )


def _table(rows: list[list[Any]], heads: list[str]) -> str:
    return tabulate(rows, heads, disable_numparse=True)
