"""From the members of components to rings with names, motifs and an order."""

from collections import defaultdict
from typing import Any, NamedTuple

import pyarrow as pa

from ringwatch_jobs.rings.motifs import Payment, motifs
from ringwatch_jobs.settings import TransactionSettings

SHOWN = ("id", "time", "source", "target", "amount")
ADDED = pa.schema({"score": pa.float64(), "role": pa.string(), "ties": pa.list_(pa.string())})

Member = dict[str, Any]


class Ring(NamedTuple):
    """`members` are in time order, and `arrows` are its payments, for drawing."""

    id: str
    members: list[Member]
    arrows: list[dict[str, Any]]

    @property
    def urgency(self) -> float:
        return round(sum(member["score"] for member in self.members if member["role"] == "alert"), 5)


def name_rings(members: pa.Table, settings: TransactionSettings | None) -> defaultdict[int, list[Ring]]:
    """By night, the most urgent first."""
    numbered = members.append_column("at", pa.array(range(len(members)), pa.int64()))
    components, rings = defaultdict(list), defaultdict(list)
    for member in numbered.sort_by([("first", "ascending"), ("row", "ascending")]).to_pylist():
        components[member["night"], member["ring"]].append(member)
    for (night, _), component in components.items():
        rings[night].append(_ring(component, settings))
    for of_night in rings.values():
        of_night.sort(key=lambda ring: -ring.urgency)
    return rings


def ring_table(rings: list[Ring], members: pa.Table) -> pa.Table:
    listed = [member for ring in rings for member in ring.members]
    own = members["own"].combine_chunks().take(pa.array([member["at"] for member in listed], pa.int64()))
    return pa.table(
        {"ring_id": pa.array([ring.id for ring in rings for _ in ring.members], pa.string())}
        | {name: own.field(name) for name in SHOWN if name in own.type.names}
        | {field.name: pa.array([member[field.name] for member in listed], field.type) for field in ADDED}
    )


def _ring(members: list[Member], settings: TransactionSettings | None) -> Ring:
    # A member that later nights will not remember must not name the ring.
    ring_id = f"ring-{max(members, key=lambda member: member['lasting'])['own']['id']}"
    makers = _payments(members, settings)
    for text, payments in motifs(list(makers), settings.shared_ids) if settings else ():
        for member in {member["row"]: member for payment in payments for member in makers[payment]}.values():
            member["ties"].append(text)
    arrows = [
        {"ring_id": ring_id, **payment._asdict(), "tonight": all(member["role"] == "alert" for member in its)}
        for payment, its in makers.items()
    ]
    return Ring(ring_id, members, arrows)


def _payments(members: list[Member], settings: TransactionSettings | None) -> dict[Payment, list[Member]]:
    """Each with the transaction that it is, or with the two nodes that it joins."""
    makers: dict[Payment, list[Member]] = defaultdict(list)
    by_row = {member["row"]: member for member in members}
    for member in members:
        own = member["own"]
        if "paid" in member:
            for paid in member["paid"] or ():
                payee = by_row[paid["target"]]
                makers[Payment(paid["time"], str(own["id"]), str(payee["own"]["id"]))] += [member, payee]
        elif settings and None not in (own["source"], own["target"]):
            # Unless ids are shared, card 7 and merchant 7 are different parties.
            target = f"{'' if settings.shared_ids else settings.target} {own['target']}".lstrip()
            makers[Payment(member["first"], str(own["source"]), target)].append(member)
    return makers
