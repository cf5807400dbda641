"""Run a function on many items: in this process, or each in a Spark task."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from ringwatch.config import Config
from ringwatch_jobs.storage import S3Path

S3_VARIABLES = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL"),
)


def spread(config: Config, on_executors: bool, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    if not (on_executors and items):
        return list(map(work, items))
    spark = import_module("ringwatch.stages.tables").session(config)
    # As Spark does for its own connector, the driver lends the executors its access to S3.
    on_s3 = isinstance(config.workspace, S3Path)
    access = {name: value for name, value in os.environ.items() if on_s3 and name in S3_VARIABLES}
    return spark.sparkContext.parallelize(items, len(items)).map(partial(_with, access, work)).collect()


def _with(environment: dict[str, str], work: Callable[[Any], Any], item: Any) -> Any:
    os.environ.update(environment)
    return work(item)
