"""What an account's payments within `history` say about it. Sums are in decimals, which are exact."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.durations import DAY, SECOND, format_duration
from ringwatch_jobs.frames import as_float
from ringwatch_jobs.graph.history import LARGEST_AMOUNT
from ringwatch_jobs.settings import GraphSettings

WINDOWS = (DAY, 7 * DAY, 30 * DAY)


def feature_names(settings: GraphSettings) -> list[str]:
    return [*settings.features, *_features()]


def with_account_features(nodes: DataFrame, payments: DataFrame, settings: GraphSettings) -> DataFrame:
    """`payments` have an `age` and their flows, and name their parties by the nodes' `row`.

    Each of the user's features becomes its mean, on a log scale, and its commonest value. They follow the
    features that the nodes already have.
    """
    sides = (
        F.struct(F.col(here).alias("row"), F.col(there).alias("other"), F.lit(here == "source").alias("out"))
        for here, there in (("source", "target"), ("target", "source"))
    )
    halves = payments.drop("row").select("*", F.inline(F.array(*sides)))
    columns = range(len(settings.features))
    numbers = [*(_mean(F.asinh(F.col("numbers")[at])) for at in columns), *_features().values()]
    described = halves.groupBy("row").agg(
        F.array(*(number.cast("double") for number in numbers)).alias("measured"),
        F.array(*(F.mode(F.col("categories")[at], deterministic=True) for at in columns)).alias("commonest"),
    )
    measured = F.array(*(as_float(F.col("measured")[at]) for at in range(len(numbers))))
    commonest = F.coalesce("commonest", F.array_repeat(F.lit(0), len(columns)))
    return nodes.join(described, "row", "left").withColumns(
        {"numbers": F.concat("numbers", measured), "categories": F.concat("categories", commonest)}
    )


def _features() -> dict[str, Column]:
    paid, received = _one_way(F.col("out")), _one_way(~F.col("out"))
    quick = F.coalesce(F.col("time since paid in") <= DAY / SECOND, F.lit(False))
    balance = F.try_divide(paid["total"] - received["total"], F.abs(paid["total"]) + F.abs(received["total"]))
    return {
        **{f"paid: {name}": feature for name, feature in paid.items()},
        **{f"received: {name}": feature for name, feature in received.items()},
        "smallest amount": F.min("amount"),
        "paid over received": balance,
        "share paid within 1d of a receipt": _mean(F.when(F.col("out"), quick.cast("int"))),
        "shortest wait after a receipt": F.min(F.when(F.col("out"), F.col("time since paid in"))),
        "payments back": F.count("time since paid back"),
        "three-step cycles": F.sum("three-step cycles"),
        "shortest cycle": F.min("time since cycle began"),
    }


def _one_way(chosen: Column) -> dict[str, Column]:
    amount, age = F.when(chosen, F.col("amount")), F.when(chosen, F.col("age"))
    parties = F.count_distinct(F.when(chosen, F.col("other")))
    return {
        "count": F.count(age),
        **{f"count in {format_duration(window)}": F.count_if(age <= window) for window in WINDOWS},
        "parties": parties,
        "payments per party": F.try_divide(F.count(age), parties),
        "total": F.coalesce(_total(amount), F.lit(0)),
        "total in 7d": _total(F.when(age <= 7 * DAY, amount)),
        "mean amount": _mean(amount),
        "smallest amount": F.min(amount),
        "largest amount": F.max(amount),
        "spread of amounts": _spread(F.asinh(amount)),
        "time since first": F.max(age) / SECOND,
        "time since last": F.min(age) / SECOND,
        "spread of times": _spread(age / DAY),
    }


def _total(values: Column) -> Column:
    clipped = F.when(F.abs(values) > LARGEST_AMOUNT, F.signum(values) * LARGEST_AMOUNT).otherwise(values)
    return F.sum(clipped.cast("decimal(24, 9)")).cast("double")


def _mean(values: Column) -> Column:
    return F.try_divide(_total(values), F.count(values))


def _spread(values: Column) -> Column:
    return F.sqrt(F.abs(_mean(values * values) - _mean(values) ** 2))
