"""What the terminal shows while stages run: a line for each."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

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
