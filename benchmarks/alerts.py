"""Are reasons faithful, what do they cost, and do rings find the planted ones?"""

import argparse
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import pair_confusion_matrix

import ringwatch
from public_sets import amlsim
from ringwatch import pipeline
from ringwatch.demo import write_demo
from ringwatch.reasons.themes import themes
from ringwatch.runs import scoring_run
from ringwatch.simulator import Simulation
from ringwatch.stages.shard_scores import ShardScorer
from ringwatch.stages.stars import Stars
from ringwatch.workspace import Workspace
from ringwatch_models.occlusion import Removal, find_evidence, without

FIRST, LAST = date(2026, 3, 18), date(2026, 3, 31)
DRAWS = 10


def faithfulness(name: str, config: ringwatch.Config, first: date, last: date) -> None:
    """The fall in each alert's score without what its reasons name, and without as much at random."""
    version, run = (
        ringwatch.score(config, first, last)["model_version"][0].as_py(),
        scoring_run(config, first, last),
    )
    graph, scored = (pipeline.run_stage(run, stage) for stage in ("graph", "score"))
    scorer = ShardScorer(
        Stars(Workspace(config.workspace), version, graph, scored.folder), [run.splits["score"]]
    )
    model, shard = (
        scorer.model,
        max((scorer.load(part).shard for part in scorer.parts()), key=lambda found: len(found.targets)),
    )

    def scores(of):
        return model.scores({name: scorer.logits(of) for name, scorer in model.scorers.items()})

    alerts, random = (
        replace(shard, targets=shard.targets[scores(shard) >= model.threshold]),
        np.random.default_rng(0),
    )
    grouped, started = list(themes(model.columns, shard.categories.shape[1]).values()), time.perf_counter()
    found = list(find_evidence(model.logits, alerts, grouped, model.reference))
    seconds, named, drawn = time.perf_counter() - started, [], []
    for node, (columns, neighbours) in zip(alerts.targets, found, strict=True):
        named.append(Removal(node, columns, [other for other, _ in neighbours]))
        others = np.unique(
            shard.senders[shard.offsets[node * shard.relations] : shard.offsets[(node + 1) * shard.relations]]
        )
        # Only a value that is not already the typical one can be taken away.
        unusual = np.flatnonzero(
            ~np.isclose(shard.numbers[node], np.array(model.reference.numbers, float), equal_nan=True)
        )
        drawn += [
            Removal(
                node,
                random.permutation(unusual)[: len(columns)],
                random.permutation(others)[: len(neighbours)],
            )
            for _ in range(DRAWS)
        ]
    ours, chance = (
        scores(alerts).mean() - scores(without(shard, removals, model.reference)).mean()
        for removals in (named, drawn)
    )
    print(
        f"== {name}, {len(found):,} alerts by {model.stack.name}: "
        f"scores fall by {ours:.3f} without the named evidence and "
        f"{chance:.3f} without random evidence, {ours / chance:.1f} times; "
        f"{1000 * seconds / len(found):.1f} ms an alert"
    )


def pairwise(name: str, members: pd.DataFrame) -> None:
    """Over pairs of rows with the same `night`. A row without a `ring_id` is alone."""
    members = members.reset_index(drop=True)
    truth, found = (
        pd.factorize(members.night + members[column].fillna(members.index.to_series()).astype(str))[0]
        for column in ("case", "ring_id")
    )
    (_, welded), (split, right) = pair_confusion_matrix(truth, found)
    print(
        f"== {name}, {len(members):,} alerted members: "
        f"pairwise F1 {2 * right / (2 * right + welded + split):.3f}, "
        f"precision {right / (right + welded):.3f}, recall {right / (right + split):.3f}"
    )


def alerted(config: ringwatch.Config, day: date) -> pd.DataFrame:
    workspace = Workspace(config.workspace)
    alerts, rings = (
        pd.read_parquet(workspace.scores(day)).query("alert"),
        pd.read_parquet(workspace.rings(day)),
    )
    return alerts[["id"]].merge(rings[["id", "ring_id"]], how="left").assign(night=f"{day} ")


def simulated(folder: Path, seed: int) -> None:
    config = ringwatch.load_config(write_demo(folder, Simulation(rows_per_day=3000, seed=seed)))
    changes = {"augment": {"use": "never"}, "alerts": {"budget": 50}, "detector": {"epochs": 8}}
    config = ringwatch.Config.model_validate(config.model_dump(mode="json") | changes)
    ringwatch.train(config, FIRST)
    faithfulness("simulator", config, FIRST, LAST)
    alerts = pd.concat(
        alerted(config, FIRST + timedelta(offset)) for offset in range((LAST - FIRST).days + 1)
    )
    truth = pd.read_parquet(folder / "data" / "truth").rename(columns={"tx_id": "id"})
    members = alerts.merge(truth.assign(case=truth.kind + truth.case.astype(str)), how="left")
    pairwise("mule rings", members[members.kind == "mule ring"])
    pairwise("all planted cases", members.dropna(subset="kind"))


def accounts(folder: Path, data: Path) -> None:
    """AMLSim does not say which cycle an account is in, so the components of its fraud accounts stand in."""
    import networkx as nx

    protocol = amlsim(data, folder, seed=0)
    config, day = (
        ringwatch.Config.model_validate(
            protocol.config | {"workspace": folder / "work", "augment": {"use": "never"}}
        ),
        protocol.first_day.date(),
    )
    ringwatch.train(config, day)
    faithfulness("amlsim", config, day, day)
    frauds = pd.read_parquet(data / "amlsim" / "nodes.parquet").query("isFraud == 1").nodeid
    graph = nx.from_pandas_edgelist(
        pd.read_parquet(config.payments.path), "sourceNodeId", "targetNodeId"
    ).subgraph(frauds)
    cases = {node: at for at, part in enumerate(nx.connected_components(graph)) for node in part}
    print(
        f"== amlsim has {len(set(cases.values()))} components of {len(cases)} frauds; "
        f"the largest holds {pd.Series(cases).value_counts().max()}"
    )
    pairwise(
        "amlsim", alerted(config, day).assign(case=lambda rows: rows.id.map(cases)).dropna(subset="case")
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    with TemporaryDirectory() as temporary:
        simulated(Path(temporary, "simulated"), seed=2)
        accounts(Path(temporary), parser.parse_args().data.resolve())
