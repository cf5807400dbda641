"""What `ringwatch check` finds in the data: labels, duplicates, hubs and columns that may leak."""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.stages import tables
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.split_checks import leak_message
from ringwatch_jobs.frames import uniform
from ringwatch_jobs.ingest.identity import CONTENT
from ringwatch_jobs.schemas import FRAUD, GENUINE
from ringwatch_models.leaks import GIVEAWAY_AP, SUSPECT_AP, separation

HUBS, SAMPLE = 3, 20_000


def profile(job: Job) -> Summary:
    config = job.config
    tables.prepare(job, job.inputs["ingest"].summary["rows"])
    scored = (
        tables.labelled_transactions(job)
        if config.kind == "transaction"
        else tables.read(job, "ingest", "nodes")
    )
    counts = {label: scored.where(F.col("label") == label).count() for label in (FRAUD, GENUINE)}
    strengths = dict(zip(config.feature_columns, _separations(scored, counts), strict=False))
    suspects = {name: found for name, found in strengths.items() if found >= SUSPECT_AP}
    leaks = [
        name
        for name, found in suspects.items()
        if found >= GIVEAWAY_AP and name not in config.labels.allow_features
    ]
    if config.graph:
        rows = tables.read(job, "ingest", "edges")
        ends = rows.select(F.explode(F.array("source", "target")).alias("key")).join(scored, "key", "inner")
        hubs, duplicates = {"the graph": _hubs(ends, "own.id")}, rows.count() - rows.distinct().count()
    else:
        rows, settings = tables.read(job, "ingest", "transactions"), config.payments
        keys = {settings.source: "own.source", settings.target: "own.target"} | {
            name: f"link_texts[{at}]" for at, name in enumerate(settings.links)
        }
        hubs, duplicates = (
            {name: _hubs(rows, key) for name, key in keys.items()},
            rows.count() - rows.select(*CONTENT).distinct().count(),
        )
    return {
        "headline": f"{len(suspects)} suspected leak{'s' * (len(suspects) != 1)}",
        **{
            "fraud": counts[FRAUD],
            "genuine": counts[GENUINE],
            "duplicates": duplicates,
            "hubs": hubs,
            "suspects": suspects,
        },
        "refusal": leak_message(leaks[0]) if leaks else None,
    }


def _hubs(rows: DataFrame, key: str) -> list[tuple[str, int]]:
    counts = rows.groupBy(F.expr(key).cast("string").alias("key")).count().dropna()
    return [(value, count) for value, count in counts.orderBy(F.desc("count"), "key").take(HUBS)]


def _separations(scored: DataFrame, counts: dict[int, int]) -> list[float]:
    """From a sample of each class, weighted back."""
    if not all(counts.values()):
        return []
    rates = [min(SAMPLE / counts[label], 1.0) for label in (GENUINE, FRAUD)]
    drawn = (F.col("label") >= 0) & (uniform("row") < F.get(F.lit(rates), F.col("label").cast("int")))
    sample = scored.where(drawn).select("label", "numbers", "categories").toArrow()
    labels = sample["label"].to_numpy()
    numbers, categories = (
        sample[name].combine_chunks().flatten().to_numpy(False).reshape(len(labels), -1).T
        for name in ("numbers", "categories")
    )
    return [
        float(separation(*column, labels, 1 / np.array(rates)[labels]))
        for column in zip(numbers, categories, strict=True)
    ]
