"""Accounts as nodes: who they are, and who is whose neighbour in each snapshot."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from ringwatch_jobs import schemas
from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.values import Values
from ringwatch_jobs.nodes.account_features import with_account_features
from ringwatch_jobs.nodes.account_flows import payment_flows
from ringwatch_jobs.nodes.labels import row_in_snapshot
from ringwatch_jobs.nodes.neighbours import with_neighbours
from ringwatch_jobs.schemas import EDITED
from ringwatch_jobs.settings import GraphSettings, TransactionSettings

PAYS, PAID_BY, SHARES = "pays ", "is paid by ", "shares "
SHARERS_EACH_WAY = 8


def find_parties(transactions: DataFrame, settings: TransactionSettings) -> DataFrame:
    """(key, name, since) of everyone who paid or was paid."""
    ends = (
        F.struct(F.col(end).alias("key"), F.col(f"own.{end}").alias("name"), F.lit(end).alias("end"))
        for end in ("source", "target")
    )
    parties = (
        transactions.select(F.inline(F.array(*ends)), "time")
        .where(F.col("key").isNotNull())
        .groupBy("key")
        .agg(
            F.min("name").alias("name"),
            F.min("time").alias("since"),
            (F.min("end") != F.max("end")).alias("both"),
        )
    )
    if (
        not settings.shared_ids
        and (both := parties.where("both").select(F.min("name")).collect()[0][0]) is not None
    ):
        raise InputError(
            f"Id {both!r} is in both {settings.source!r} and {settings.target!r}, so a label could mean "
            "either. If it is one account, set transactions.shared_ids: true; else make the ids differ."
        )
    return parties.drop("both")


def with_labelled_ids(parties: DataFrame, records: DataFrame) -> DataFrame:
    """The parties, and the labelled ids that have no transaction.

    Those are for scoring only. Trained on, they would teach that to be idle is to be labelled.
    """
    name_type = parties.schema["name"].dataType
    spelled = Values("id", to_arrow_type(name_type), F.col("id").try_cast(name_type))
    strangers = records.join(parties, "key", "left_anti")
    name = F.coalesce("name", spelled.column)
    if not strangers.where(~spelled.text().eqNullSafe(F.col("id"))).isEmpty():
        name = F.coalesce("id", Values("name", spelled.stored, F.col("name")).text())
    listed = F.when(F.col("id").isNotNull(), F.coalesce(F.array_min("dated.at"), F.lit(-FOREVER)))
    everyone = parties.join(records, "key", "full")
    return everyone.select("key", name.alias("name"), F.least("since", listed).alias("since"))


def as_nodes(parties: DataFrame) -> DataFrame:
    """Their features follow in `build_nodes`."""
    own = F.struct(F.col("name").alias("id")).alias("own")
    return parties.select(
        "key", "since", own, *(F.array().alias(name) for name in ("numbers", "categories", "texts"))
    )


def relation_names(types: list[str], settings: TransactionSettings) -> list[str]:
    return [
        *(way + kind for kind in types for way in (PAYS, PAID_BY)),
        *(SHARES + name for name in settings.links),
    ]


def build_nodes(
    nodes: DataFrame,
    transactions: DataFrame,
    ends: Sequence[int],
    relations: list[str],
    settings: GraphSettings,
) -> DataFrame:
    """`ends` are the snapshots' ends. Relations named with `EDITED` in front follow TGEditor's edits."""
    rows = transactions.where(F.col("time").between(min(ends) - 2 * settings.history, max(ends) - 1))
    rows = rows.withColumn("asks", F.col("real") & (F.col("time") >= min(ends) - settings.history))
    seen = _seen_by_snapshots(rows, ends, settings.history)
    described = seen.where("real").join(payment_flows(rows, settings.history), "row", "inner")
    edges = _edges(seen.where("real"), settings.transactions)
    if any(name.startswith(EDITED) for name in relations):
        edited = _edges(seen.where("linkable"), settings.transactions)
        edges = edges.unionByName(edited.withColumn("relation", F.concat(F.lit(EDITED), "relation")))
    # An added payment may come before one of its parties exists.
    edges = edges.join(nodes.select(F.col("row").alias("sender")), "sender", "left_semi")
    nodes = with_account_features(nodes, described, settings)
    return with_neighbours(nodes, edges, relations, settings.neighbours)


def labelled_by_parties(transactions: DataFrame, nodes: DataFrame) -> DataFrame:
    """For TGEditor: a payment is fraud if a training label calls either party one."""
    labels = nodes.where(F.col("split") == "train").groupBy("key").agg(F.max("label").alias("label"))
    for end in ("source", "target"):
        transactions = transactions.join(labels.toDF(end, f"{end}_label"), end, "left")
    return transactions.withColumn(
        "label", F.greatest("source_label", "target_label", F.lit(schemas.UNKNOWN))
    )


def _seen_by_snapshots(rows: DataFrame, ends: Sequence[int], history: int) -> DataFrame:
    """Each row once for every snapshot that sees it, with its `age`, and its parties as rows of that."""
    rows = rows.select("*", F.posexplode(F.lit(list(ends)).cast("array<long>")).alias("snapshot", "end"))
    rows = rows.withColumn("age", F.col("end") - F.col("time")).where(F.col("age").between(1, history))
    return rows.withColumns({end: row_in_snapshot(end) for end in ("source", "target")})


def _edges(seen: DataFrame, settings: TransactionSettings) -> DataFrame:
    def edges_of(rows: DataFrame, row: str, sender: Column, relation: Column) -> DataFrame:
        named = (F.col(row).alias("row"), sender.alias("sender"), relation.alias("relation"))
        return rows.select(*named, F.col("time").alias("priority"))

    kind = F.coalesce("type", F.lit(""))
    edges = edges_of(seen, "source", F.col("target"), F.concat(F.lit(PAYS), kind)).unionByName(
        edges_of(seen, "target", F.col("source"), F.concat(F.lit(PAID_BY), kind))
    )
    if not settings.links:
        return edges
    users = (
        seen.select("snapshot", "source", "time", F.posexplode("links").alias("link", "value"))
        .dropna()
        .groupBy("snapshot", "link", "value", "source")
        .agg(F.max("time").alias("time"))
    )
    # A device with a million users costs a million short lists: those who used it just before and after.
    nearby = Window.partitionBy("snapshot", "link", "value").orderBy("time", "source")
    users = users.withColumn(
        "sharers", F.collect_list("source").over(nearby.rowsBetween(-SHARERS_EACH_WAY, SHARERS_EACH_WAY))
    )
    shares = F.get(F.lit([SHARES + name for name in settings.links]), F.col("link"))
    return edges.unionByName(edges_of(users, "source", F.explode("sharers"), shares))
