"""Choose the targets, and cut the nodes into self-contained shards."""

from collections.abc import Mapping
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.frames import broadcast_if_few, conform, during, hour_of, uniform
from ringwatch_jobs.settings import Period

# A transaction seldom brings more distinct nodes than this into its shard.
NODES_PER_TARGET = 64
GROWTH = 3
# In a dense graph a few targets reach nearly every node, and smaller blocks would only copy it more often.
FEWEST_TARGETS = 1024
BUCKET_BITS = 8


def split_of(splits: Mapping[str, Period]) -> Column:
    return F.coalesce(*(F.when(during(period), name) for name, period in splits.items()))


def choose_targets(nodes: DataFrame, genuine_rate: float, seed: int) -> DataFrame:
    """Add `weight`. Training targets are the known frauds and a share of the genuine rows."""
    split, label = F.col("split"), F.col("label")
    drawn = uniform("row", F.lit(seed)) < genuine_rate
    weight = (
        F.when(split != "train", 1.0)
        .when(split.isNotNull() & (label == schemas.FRAUD), 1.0)
        .when(split.isNotNull() & (label == schemas.GENUINE) & drawn, 1 / genuine_rate)
    )
    return nodes.withColumn("weight", weight)


def in_one_shard(marks: DataFrame) -> DataFrame:
    return conform(marks.withColumns({"shard": F.lit(0), "rim": F.lit(False)}), schemas.MEMBERS)


def cut_shards(marks: DataFrame, nodes: DataFrame, hops: int, shard_rows: int) -> DataFrame:
    """The `MEMBERS` of blocks of targets, consecutive in time, each with its neighbourhood.

    `nodes` is read several times, so it should be a stored table. Needs a checkpoint directory.
    """
    edges = nodes.select("row", F.flatten("neighbours").alias("senders"))
    targets, count = _rank(marks.where(F.col("weight").isNotNull()))

    def in_blocks(size: int) -> DataFrame:
        return targets.select(F.floor(F.col("rank") / size).alias("shard"), "row")

    def fits(size: int) -> bool:
        """Judged on two blocks: the middle one and the last full one."""
        probed = in_blocks(size).where(F.col("shard").isin(count // size // 2, max(count // size - 1, 0)))
        sizes = _members(probed, edges, hops).groupBy("shard").count()
        return sizes.where(F.col("count") > shard_rows).isEmpty()

    # Targets share neighbours, so the largest block that fits copies the fewest nodes.
    block = max(shard_rows // NODES_PER_TARGET, 1)
    if block < count and fits(GROWTH * block):
        block *= GROWTH
        while block < count and fits(GROWTH * block):
            block *= GROWTH
    else:
        while block > FEWEST_TARGETS and not fits(block):
            block //= GROWTH
    members = _members(in_blocks(block), edges, hops)
    marked = marks.join(broadcast_if_few(members, members.count()), "row", "inner")
    placed = {"weight": F.when(F.col("hop") == 0, F.col("weight")), "rim": F.col("hop") == hops}
    return conform(marked.withColumns(placed), schemas.MEMBERS)


def _members(targets: DataFrame, edges: DataFrame, hops: int) -> DataFrame:
    """(shard, row, hop) for every node within `hops` of a shard's targets."""
    members = targets.withColumn("hop", F.lit(0))
    for hop in range(1, hops + 1):
        frontier = members.where(F.col("hop") == hop - 1)
        count, first, last = frontier.agg(F.count("*"), F.min("row"), F.max("row")).collect()[0]
        # Transactions are numbered by time, so the range spares reading most blocks.
        near = edges.where(F.col("row").between(first, last))
        frontier = near.join(broadcast_if_few(frontier, count), "row", "inner")
        reached = frontier.select("shard", F.explode("senders").alias("row"), F.lit(hop).alias("hop"))
        nearest = members.unionByName(reached).groupBy("shard", "row").agg(F.min("hop").alias("hop"))
        members = nearest.checkpoint()
    return members


def _rank(targets: DataFrame) -> tuple[DataFrame, int]:
    """(row, rank) and the count. Rows are ranked within buckets, so that no one task sorts them all."""
    # The nodes of a snapshot share one time, and their rows are hashes.
    bucket = hour_of("time") * (1 << BUCKET_BITS) + F.shiftright("row", 64 - BUCKET_BITS)
    rows = targets.select("row", bucket.alias("bucket"))
    counts = sorted(rows.groupBy("bucket").count().collect())
    *before, total = accumulate((count for _, count in counts), initial=0)
    offsets = targets.sparkSession.createDataFrame(
        [(at, offset) for (at, _), offset in zip(counts, before, strict=True)], "bucket long, offset long"
    )
    rank = F.col("offset") + F.row_number().over(Window.partitionBy("bucket").orderBy("row")) - 1
    ranked = rows.join(F.broadcast(offsets), "bucket", "inner").select("row", rank.alias("rank"))
    return ranked.checkpoint(), total
