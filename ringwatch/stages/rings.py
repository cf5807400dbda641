"""Group each night's risky rows into rings, and export one Parquet file a day."""

from collections import defaultdict
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.clock import day_period
from ringwatch.stages import tables
from ringwatch.stages.job import Job, Summary
from ringwatch.workspace import write_json
from ringwatch_jobs.rings import ties
from ringwatch_jobs.rings.grouping import components, transaction_members
from ringwatch_jobs.rings.motifs import Payment, motifs
from ringwatch_jobs.schemas import FRAUD
from ringwatch_jobs.storage import publish, write_table

SHOWN = ("id", "time", "source", "target", "amount")

Member = dict[str, Any]


def rings(job: Job) -> Summary:
    tables.prepare(job, job.inputs["ingest"].summary["rows"])
    members, touches, payments = (_of_transactions if job.config.kind == "transaction" else _of_nodes)(job)
    tied = (
        components(touches)
        .groupBy("night", "row", "ring")
        .agg(F.array_sort(F.collect_set("tie")).alias("ties"))
    )
    found = members.join(tied, ["night", "row"], "inner").select(
        "night", "ring", "row", "first", "lasting", "score", "role", "ties", "own"
    )
    table = found.toArrow().sort_by([(name, "ascending") for name in ("first", "row")])
    own = table["own"].combine_chunks()
    shown = pa.table({name: own.field(name) for name in SHOWN if name in own.type.names})

    by_ring, between = defaultdict(list), defaultdict(list)
    for at, (member, values) in enumerate(
        zip(table.drop_columns("own").to_pylist(), shown.to_pylist(), strict=True)
    ):
        by_ring[member["night"], member["ring"]].append(member | values | {"at": at})
    for night, source, target, time in sorted(payments.collect()) if payments else ():
        between[night, source].append((target, time))
    nights = defaultdict(list)
    for (night, _), ring in by_ring.items():
        if len(ring) > 1 and any(member["role"] == "alert" for member in ring):
            nights[night].append(ring)

    arrows: dict[str, list[dict[str, Any]]] = {}
    for night, day in enumerate(job.run.days):
        listed, arrows[str(day)] = [], []
        for ring in sorted(
            nights[night],
            key=lambda ring: -round(sum(member["score"] for member in ring if member["role"] == "alert"), 5),
        ):
            # Members are in time order. One that later nights will not remember must not name the ring.
            ring_id = f"ring-{max(ring, key=lambda member: member['lasting'])['id']}"
            arrows[str(day)] += [{"ring_id": ring_id, **arrow} for arrow in _add_motifs(job, ring, between)]
            listed += [member | {"ring_id": ring_id} for member in ring]
        write_table(_export(listed, shown), job.scratch / str(day))
    write_json(job.folder / "arrows.json", arrows)
    for day in job.run.days:
        publish(job.scratch / str(day), job.workspace.rings(day))
    count = sum(map(len, nights.values()))
    return {
        "headline": f"{count:,} ring{'s' * (count != 1)}",
        "published": job.workspace.listed(*map(job.workspace.rings, job.run.days)),
    }


def _nights(job: Job) -> DataFrame:
    periods = enumerate(day_period(day, job.run.zone) for day in job.run.days)
    nights = [{"night": at, "start": day.start - job.config.lookback, "end": day.end} for at, day in periods]
    return tables.session(job.config).createDataFrame(pa.Table.from_pylist(nights))


def _of_transactions(job: Job) -> tuple[DataFrame, DataFrame, None]:
    rows, nights = tables.read(job, "ingest", "transactions"), _nights(job)
    members = transaction_members(rows, tables.read(job, "score", "risky.parquet"), nights).checkpoint()
    return (
        members.withColumn("first", F.col("time")),
        ties.transaction_touches(members, rows, nights, job.config.payments),
        None,
    )


def _of_nodes(job: Job) -> tuple[DataFrame, DataFrame, DataFrame]:
    """Also gives the payments or edges between members. An account is as early as its first of those."""
    nights, risky = _nights(job), tables.read(job, "score", "risky.parquet").select("row", "score", "role")
    nodes = tables.read(job, "ingest", "nodes").join(nights, F.col("time") == F.col("end") - 1, "inner")
    members = nodes.join(risky, "row", "left").where(F.col("role").isNotNull() | (F.col("known") == FRAUD))
    members = members.select(
        *("night", "row", "own", F.col("key").alias("party"), F.lit(True).alias("lasting")),
        *(
            F.coalesce(name, F.lit(otherwise)).alias(name)
            for name, otherwise in (("score", 1.0), ("role", "confirmed"))
        ),
    ).checkpoint()
    if job.config.graph:
        edges = tables.read(job, "ingest", "edges").withColumn(
            "time", F.lit(day_period(job.run.days[0], job.run.zone).start)
        )
    else:
        edges = tables.read(job, "ingest", "transactions")
    payments = ties.dealings_between(members, edges, nights).checkpoint()
    ends = payments.select(
        "night",
        "time",
        F.xxhash64("source", "target").alias("key"),
        F.explode(F.array("source", "target")).alias("row"),
    )
    touches = ends.select(
        "night", "row", "key", F.lit("edges" if job.config.graph else "payments").alias("tie")
    ).distinct()
    if job.config.transactions and job.config.payments.links:
        touches = touches.unionByName(ties.account_touches(members, edges, nights, job.config.payments))
    firsts = ends.groupBy("night", "row").agg(F.min("time").alias("first"))
    return members.join(firsts, ["night", "row"], "left"), touches, payments


def _add_motifs(
    job: Job, ring: list[Member], between: dict[tuple[int, int], list[tuple[int, int]]]
) -> list[dict[str, Any]]:
    """Add each motif to the ties of the members in it; gives the ring's payments, for drawing."""
    config, makers = job.config, defaultdict(list)
    if config.kind == "transaction":
        # Unless ids are shared, card 7 and merchant 7 are different parties.
        to = "" if config.payments.shared_ids else f"{config.payments.target} "
        for member in (member for member in ring if None not in (member["source"], member["target"])):
            makers[Payment(member["first"], str(member["source"]), f"{to}{member['target']}")].append(member)
    else:
        by_row = {member["row"]: member for member in ring}
        for member in ring:
            for target, time in between.get((member["night"], member["row"]), ()):
                makers[Payment(time, str(member["id"]), str(by_row[target]["id"]))] += [
                    member,
                    by_row[target],
                ]
    for text, payments in motifs(list(makers), config.payments.shared_ids) if config.transactions else ():
        for member in {member["row"]: member for payment in payments for member in makers[payment]}.values():
            member["ties"].append(text)
    return [
        {
            "source": payment.source,
            "target": payment.target,
            "tonight": all(member["role"] == "alert" for member in members),
        }
        for payment, members in makers.items()
    ]


def _export(members: list[Member], shown: pa.Table) -> pa.Table:
    types = {
        "ring_id": pa.string(),
        "score": pa.float64(),
        "role": pa.string(),
        "ties": pa.list_(pa.string()),
    }
    ring_id, *rest = (
        (name, pa.array([member[name] for member in members], kind)) for name, kind in types.items()
    )
    own = shown.take(pa.array([member["at"] for member in members], pa.int64()))
    return pa.table(dict([ring_id, *zip(own.column_names, own.columns, strict=True), *rest]))
