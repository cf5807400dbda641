"""From evidence in a shard to `reasons`, in the user's own names and values."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch.config import Config
from ringwatch.model_files import Model
from ringwatch.reasons import phrases
from ringwatch.reasons.themes import themes
from ringwatch.stages.shard_files import Loaded
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, dataset
from ringwatch_models.occlusion import find_evidence
from ringwatch_models.reference import NO_CATEGORY
from ringwatch_models.shard import Array

NOTHING = {"code": "none", "value": None, "text": "No single feature or neighbour raises the score"}


class Facts(NamedTuple):
    """Features as (column, number, hash of the user's value), and neighbours as (row, relation)."""

    features: list[tuple[int, float, int | None]]
    neighbours: list[tuple[int, int]]


def find_facts(model: Model, loaded: Loaded, targets: Array) -> list[Facts]:
    shard, own = replace(loaded.shard, targets=targets), loaded.shard.categories.shape[1]
    grouped = list(themes(model.columns, own).values())
    return [
        Facts(
            [
                (at, float(shard.numbers[node, at]), int(shard.categories[node, at]) if at < own else None)
                for at in columns
            ],
            [(int(loaded.sender_rows[other]), relation) for other, relation in neighbours],
        )
        for node, (columns, neighbours) in zip(
            targets, find_evidence(model.logits, shard, grouped, model.reference), strict=True
        )
    ]


def write_reasons(
    found: list[Facts], model: Model, config: Config, ingested: Place, period: Period
) -> list[list[dict[str, str | None]]]:
    """`ingested` is the folder of the ingest stage, and the rows to explain are of the `period`."""
    names = (
        ["transactions"]
        if config.kind == "transaction"
        else ["nodes", "transactions"][: 1 + (config.kind == "account")]
    )
    tables = [dataset(ingested / name) for name in names]
    is_wanted = ds.field("row").isin(
        pa.array({row for facts in found for row, _ in facts.neighbours}, pa.int64())
    )
    ids = dict(
        zip(
            *tables[0]
            .to_table({"row": ds.field("row"), "id": ds.field("own", "id")}, filter=is_wanted)
            .to_pydict()
            .values(),
            strict=True,
        )
    )
    hashes = {
        code for facts in found for _, value, code in facts.features if code is not None and math.isnan(value)
    }
    texts = _texts(
        tables, hashes - {NO_CATEGORY}, period.start - (config.lookback if config.kind == "account" else 0)
    )
    averaged = (
        range(sum(len(table.features) for table in config.account_attributes), len(config.feature_columns))
        if config.kind == "account"
        else ()
    )

    def of_feature(at: int, value: float, code: int | None) -> dict[str, str | None]:
        name, shown = (
            model.columns[at],
            None if math.isnan(value) else np.format_float_positional(np.float32(value), trim="-"),
        )
        if code is None:
            return {"code": name, "value": shown, "text": phrases.feature(name, value, config)}
        if shown and at in averaged:
            shown = phrases.number(math.sinh(value))
        shown = shown or texts.get(code)
        return {
            "code": name,
            "value": shown,
            "text": phrases.own_feature("Its usual " * (at in averaged) + name, shown),
        }

    def of_neighbour(row: int, at: int) -> dict[str, str | None]:
        relation, name = model.layout.relations[at], str(ids[row])
        return {
            "code": f"neighbour: {relation}",
            "value": name,
            "text": phrases.neighbour(name, relation, config),
        }

    return [
        [*(of_feature(*fact) for fact in facts.features), *(of_neighbour(*fact) for fact in facts.neighbours)]
        or [NOTHING]
        for facts in found
    ]


def _texts(tables: list[ds.Dataset], hashes: set[int], since: int) -> dict[int, str]:
    found: dict[int, str] = {}
    for batch in (
        batch
        for table in tables
        for batch in table.to_batches(["categories", "texts"], filter=ds.field("time") >= since)
    ):
        if not (missing := hashes - found.keys()):
            break
        pairs = pa.table({name: pc.list_flatten(batch[name]) for name in ("categories", "texts")})
        pairs = pairs.filter(ds.field("categories").isin(missing) & ds.field("texts").is_valid())
        found |= dict(
            zip(*pairs.group_by(pairs.column_names).aggregate([]).to_pydict().values(), strict=True)
        )
    return found
