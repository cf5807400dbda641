"""What the terminal shows: a line for each stage, then a short summary."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.status import Status
from rich.text import Text

# Messages quote users' values, which must not be read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
SECONDS_BETWEEN_LOG_LINES = 30


class Progress:
    def __init__(self, name: str, status: Status) -> None:
        self._name, self._status = name, status
        self._started = self._logged = time.monotonic()

    def report(self, detail: str) -> None:
        line = f"{self._name:<11}{detail}"
        self._status.update(Text(line))
        if not console.is_terminal and time.monotonic() - self._logged > SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            console.print(f"  {line}")

    def finish(self, headline: str, skipped: bool = False) -> None:
        took = "up to date" if skipped else f"{time.monotonic() - self._started:.1f} s"
        console.print(Text.assemble("  ", (f"{self._name:<11}", "bold"), headline, (f" ({took})", "dim")))


@contextmanager
def stage_progress(name: str) -> Iterator[Progress]:
    with console.status(Text(name)) as status:
        yield Progress(name, status)


def show_model(metrics: dict[str, Any], folder: str) -> None:
    held_out, rivals = metrics[metrics["reported_on"]], metrics["comparison"][metrics["reported_on"]]
    least, most = rivals["shipped"]["gain_interval"]
    low, high = held_out["average_precision_interval"]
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
    )
    for note in metrics["notes"]:
        console.print(f"  {note}")
    console.print()
