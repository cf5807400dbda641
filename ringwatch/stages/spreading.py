"""Run a function on many items: in this process, or each in a Spark task."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from ringwatch.config import Config
from ringwatch_jobs.storage import release_memory, with_access


def spread(config: Config, on_executors: bool, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    if not (on_executors and items):
        return list(map(work, items))
    spark = import_module("ringwatch.stages.tables").session(config)
    task = with_access(config.workspace, partial(_tidily, work))
    return spark.sparkContext.parallelize(items, len(items)).map(task).collect()


def _tidily(work: Callable[[Any], Any], item: Any) -> Any:
    """Spark keeps an idle worker for a minute."""
    result = work(item)
    release_memory()
    return result
