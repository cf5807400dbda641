"""A night's page: the alert queue, the top rings and drift."""

import math
from collections import Counter, defaultdict
from typing import Any

import pyarrow.dataset as ds

from ringwatch.config import LARGE_DRIFT
from ringwatch.report.render import render
from ringwatch_jobs.storage import Place, dataset, read_table

MOST_ALERTS, MOST_RINGS, MOST_PARTIES, MOST_TIES, MOST_DRIFTS = 500, 6, 14, 4, 10


def night_page(
    night: dict[str, Any], scores: Place, rings_file: Place, arrows: list[dict[str, Any]]
) -> bytes:
    """`night` is what goes into `night.json`, and `arrows` are the payments or edges within its rings."""
    alerts = dataset(scores).to_table(filter=ds.field("alert")).sort_by([("score", "descending")])
    members, within = defaultdict(list), defaultdict(list)
    for member in read_table(rings_file, ["ring_id", "id", "role", "ties"]).to_pylist():
        members[member["ring_id"]].append(member)
    for arrow in arrows:
        within[arrow["ring_id"]].append(arrow)
    rings = [
        {
            "id": name,
            "roles": Counter(member["role"] for member in ring),
            "ties": Counter(tie for member in ring for tie in member["ties"]).most_common(MOST_TIES),
            **_drawing(within[name]),
        }
        for name, ring in list(members.items())[:MOST_RINGS]
    ]
    return render(
        "night.html",
        night=night,
        alerts=alerts[:MOST_ALERTS].to_pylist(),
        ring_of={str(member["id"]): name for name, ring in members.items() for member in ring},
        rings=rings,
        ring_count=len(members),
        large_drift=LARGE_DRIFT,
        drifts=sorted(night["feature_drift"].items(), key=lambda item: -item[1])[:MOST_DRIFTS],
    )


def _drawing(arrows: list[dict[str, Any]]) -> dict[str, Any]:
    """Tonight's parties and then the busiest, on a circle. One that nearly all deal with is in the middle."""
    weights, degrees = Counter[str](), Counter[str]()
    for arrow in arrows:
        for end in (arrow["source"], arrow["target"]):
            degrees[end] += 1
            weights[end] += len(arrows) if arrow["tonight"] else 1
    shown = [name for name, _ in weights.most_common(MOST_PARTIES)]
    hubs = [name for name in shown if len(shown) > 3 and degrees[name] > 0.6 * len(arrows)][:1]
    around = [name for name in shown if name not in hubs]
    places = dict.fromkeys(hubs, (0.0, 0.0)) | {
        name: (round(math.sin(turn := math.tau * at / len(around)), 3), round(-math.cos(turn), 3))
        for at, name in enumerate(around)
    }
    lines = {
        (arrow["source"], arrow["target"]): arrow["tonight"]
        for arrow in sorted(arrows, key=lambda arrow: arrow["tonight"])
        if arrow["source"] in places and arrow["target"] in places
    }
    places = {name: place for name, place in places.items() if any(name in ends for ends in lines)}
    return {"places": places, "lines": lines, "hidden": len(weights) - len(places)}
