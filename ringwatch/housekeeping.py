"""Delete old intermediate tables and logs. Scores, models and the user's input are elsewhere."""

import re
import time

from ringwatch.workspace import Workspace
from ringwatch_jobs.storage import Place, entries, remove

RUN_NAME = re.compile(r"(train|score|monitor|check)-\d[\dT.to-]+")
LOG_DAYS = 30


def clean_up(workspace: Workspace, keep: int, current: str) -> None:
    """A run goes when none of its stages has started or finished for `keep` microseconds."""
    cutoff = time.time_ns() - 1000 * keep

    def is_idle(folder: Place) -> bool:
        return all(found.stamp[1] < cutoff for found in entries(folder))

    for folder, *_ in entries(workspace.runs):
        if RUN_NAME.fullmatch(folder.name) and folder.name != current and is_idle(folder):
            with workspace.lock(folder.name):
                if is_idle(folder):
                    remove(folder)
    for folder, name in (
        (workspace.copies, r"[0-9a-f]{32}(\.parquet|\.sum)?"),
        (workspace.logs, r"spark-[\d-]+\.log"),
    ):
        for file, _, stamp in entries(folder):
            if re.fullmatch(name, file.name) and stamp[1] < (time.time() - LOG_DAYS * 86_400) * 1e9:
                remove(file)
