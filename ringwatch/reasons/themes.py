"""Group the features that tell one story."""

from collections import defaultdict

from ringwatch_jobs.graph.layout import FLOWS

LABELS, AMOUNTS, ACTIVITY = "labels", "amounts", "activity"
KNOWN_FRAUD = ", known fraud"


def themes(columns: list[str], own: int) -> dict[tuple[str, str], list[int]]:
    """By subject, such as a grouping, and topic.

    The first `own` columns are the user's, and each stands alone.
    """
    found = defaultdict(list)
    for at, column in enumerate(columns):
        subject, _, name = column.partition(": ")
        if at < own or not name:
            found[("flows", "") if column in FLOWS and at >= own else (column, str(at))].append(at)
        elif name.startswith("typical ") or any(
            word in name for word in ("amount", "mean", "largest", "total")
        ):
            found[subject, AMOUNTS].append(at)
        else:
            found[subject, LABELS if "fraud" in name or "genuine" in name else ACTIVITY].append(at)
    return found


def columns_of(relation: str, grouped: dict[tuple[str, str], list[int]]) -> list[int]:
    """The features and summaries that are made from a relation's rows."""
    subjects = (relation.removesuffix(KNOWN_FRAUD), f"neighbours by '{relation.strip()}'")
    return [
        column
        for (subject, topic), columns in grouped.items()
        if subject == subjects[1]
        or (subject == subjects[0] and (topic == LABELS) == relation.endswith(KNOWN_FRAUD))
        for column in columns
    ]
