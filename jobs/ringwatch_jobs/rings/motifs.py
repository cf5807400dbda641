"""Shapes that money makes within one ring. Importing this module does not import Spark."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

FAN = 3
# The search for cycles takes the square of this.
NEWEST_PAYMENTS = 300


class Payment(NamedTuple):
    time: int
    source: str
    target: str


def motifs(payments: list[Payment], chains: bool) -> Iterator[tuple[str, list[Payment]]]:
    """Each motif in words, with its payments. `chains` says whether a payee can also be a payer."""
    for name, here, there, text in (
        ("fan-in", 2, 1, "{} parties pay {}"),
        ("fan-out", 1, 2, "{1} pays {0} parties"),
    ):
        by_party = defaultdict(list)
        for payment in payments:
            by_party[payment[here]].append(payment)
        for party, own in sorted(by_party.items()):
            if (count := len({payment[there] for payment in own})) >= FAN:
                yield f"{name}: {text.format(count, party)}", own
    for cycle in cycles(payments) if chains else ():
        yield "cycle: " + " → ".join([cycle[0].source, *(payment.target for payment in cycle)]), cycle


def cycles(payments: list[Payment]) -> list[list[Payment]]:
    """Money that comes round through three or more parties, each payment later than the last."""
    ordered, found = sorted(payments)[-NEWEST_PAYMENTS:], dict[frozenset[str], list[Payment]]()
    for at, first in enumerate(ordered):
        paths = {first.target: [first]} if first.source != first.target else {}
        for payment in ordered[at + 1 :]:
            if (path := paths.get(payment.source)) and payment.time > path[-1].time:
                if payment.target != first.source:
                    paths.setdefault(payment.target, [*path, payment])
                elif len(path) > 1:
                    found.setdefault(frozenset(step.source for step in [*path, payment]), [*path, payment])
                    break
    return list(found.values())
