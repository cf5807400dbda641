"""Run a function on many items: in this process, or each in a Spark task."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from ringwatch.config import Config
from ringwatch_jobs.storage import with_access


def spread(config: Config, on_executors: bool, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    if not (on_executors and items):
        return list(map(work, items))
    spark = import_module("ringwatch.stages.tables").session(config)
    return (
        spark.sparkContext.parallelize(items, len(items)).map(with_access(config.workspace, work)).collect()
    )
