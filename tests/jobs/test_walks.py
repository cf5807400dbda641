"""Sampled walks against a brute-force statement of M1."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from scipy.stats import chi2

from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.storage import read_table
from ringwatch_jobs.walks import sampling
from ringwatch_jobs.walks.sampling import editor_context, sample_walks

SETTINGS = WalkSettings(count=40_000, length=5, alpha=0.3, window="4s", bias=3, horizon=4)
SECOND = 1_000_000


@pytest.fixture(scope="module")
def edges():
    """(row, source, target, time, label), with repeated pairs, tied times and unknown labels."""
    random = np.random.default_rng(0)
    sources = random.integers(9, size=60)
    targets = (sources + random.integers(1, 4, 60)) % 9
    times, labels = np.sort(random.integers(25, size=60)) * SECOND, random.choice([-1, 0, 0, 1], 60)
    return [
        tuple(edge) for edge in np.stack([np.arange(60), sources - 4, targets - 4, times, labels], 1).tolist()
    ]


def frame(spark, edges):
    return spark.createDataFrame(edges, "row long, source long, target long, time long, label byte")


def sample(spark, edges, settings, seed=0, partitions=1):
    walks = defaultdict(list)
    with TemporaryDirectory() as folder:
        steps = sample_walks(frame(spark, edges), settings, seed, partitions, Path(folder, "walks")).toArrow()
    for step in steps.sort_by("step").to_pylist():
        walks[step["walk"]].append(step)
    return dict(walks)


@pytest.fixture(scope="module")
def walks(shared_spark, edges, tmp_path_factory):
    shared_spark.sparkContext.setCheckpointDir(str(tmp_path_factory.mktemp("checkpoints")))
    return sample(shared_spark, edges, SETTINGS)


class Oracle:
    def __init__(self, edges):
        self.around = defaultdict(list)
        for row, source, target, time, label in edges:
            self.around[source].append((row, target, time, label))
            self.around[target].append((row, source, time, label))

    def weight(self, vertex, wanted, near=None):
        known = [
            label == wanted
            for _, _, time, label in self.around[vertex]
            if label >= 0 and (near is None or abs(time - near) <= SETTINGS.window)
        ]
        return np.mean(known) if known else 0

    def starts(self, wanted):
        temporal, spatial = {}, {}
        for vertex, around in self.around.items():
            for row, other, time, label in around:
                if label == wanted:
                    temporal[row, other] = self.weight(vertex, wanted, near=time)
                    spatial[row, other] = np.mean([self.weight(edge[1], wanted) for edge in around])
        return {
            start: SETTINGS.alpha * temporal[start] / sum(temporal.values())
            + (1 - SETTINGS.alpha) * spatial[start] / sum(spatial.values())
            for start in temporal
        }

    def next_steps(self, came_by, vertex, now, wanted):
        later = [edge for edge in self.around[vertex] if edge[2] >= now]
        horizon = later[: SETTINGS.horizon][-1][2]
        weights = {
            row: 1 + SETTINGS.bias * ((label == wanted) + self.weight(other, wanted))
            for row, other, time, label in later
            if time <= horizon and row != came_by
        }
        return {row: weight / sum(weights.values()) for row, weight in weights.items()}


def state(step):
    return step["row"], step["vertex"], step["time"], step["label"]


def test_walks_follow_real_edges_forward_in_time_until_they_cannot(walks, edges):
    oracle = Oracle(edges)
    for steps in walks.values():
        assert [step["step"] for step in steps] == list(range(len(steps)))
        departures = []
        for step in steps:
            _, source, target, time, _ = edges[step["row"]]
            assert (step["vertex"], step["time"]) == (target if step["outgoing"] else source, time)
            departures.append(source if step["outgoing"] else target)
        assert departures[1:] == [step["vertex"] for step in steps[:-1]]
        assert all(a["time"] <= b["time"] and a["row"] != b["row"] for a, b in pairwise(steps))
    dead_ends = {state(steps[-1]) for steps in walks.values() if len(steps) < SETTINGS.length}
    assert dead_ends
    assert not any(oracle.next_steps(*end) for end in dead_ends)
    assert max(map(len, walks.values())) == SETTINGS.length


@pytest.mark.parametrize("label", [0, 1])
def test_starts_follow_importance(walks, edges, label):
    found = Counter(
        (steps[0]["row"], steps[0]["vertex"]) for steps in walks.values() if steps[0]["label"] == label
    )
    expected = {start: chance * SETTINGS.count / 2 for start, chance in Oracle(edges).starts(label).items()}
    assert found == pytest.approx(expected, abs=1.01)


def test_steps_follow_their_weights(walks, edges):
    taken, oracle = defaultdict(Counter), Oracle(edges)
    for steps in walks.values():
        for step, following in pairwise(steps):
            taken[state(step)][following["row"]] += 1
    statistic = freedom = 0
    for origin, counts in taken.items():
        chances = oracle.next_steps(*origin)
        assert set(counts) <= set(chances)
        if counts.total() >= 100:
            statistic += sum(
                (counts[row] - p * counts.total()) ** 2 / (p * counts.total()) for row, p in chances.items()
            )
            freedom += len(chances) - 1
    assert freedom > 200
    assert chi2.sf(statistic, freedom) > 0.001


def test_walks_depend_on_the_seed_and_not_on_partitions_or_row_order(spark, edges):
    few = SETTINGS.model_copy(update={"count": 300})
    whole = sample(spark, edges, few)
    assert sample(spark, edges[::-1], few, partitions=3) == whole
    assert sample(spark, edges, few, seed=1) != whole


def test_copies_of_a_partition_give_the_same_walks(spark, edges, walks, monkeypatch):
    monkeypatch.setattr(sampling, "WALKS_PER_COPY", 1)
    assert sample(spark, edges, SETTINGS) == walks


def test_an_attempt_whose_input_is_cut_short_leaves_no_steps(spark, edges, walks, tmp_path, monkeypatch):
    """A cancelled attempt sees its input end early, and no error. Here one follows each whole attempt."""
    map_in_arrow = type(frame(spark, edges)).mapInArrow

    def with_a_cancelled_attempt(rows, task, schema):
        def twice(batches):
            batches = list(batches)
            yield from task(iter(batches))
            list(task(batch[: len(batch) // 2] for batch in batches[:1]))

        return map_in_arrow(rows, twice, schema)

    monkeypatch.setattr(type(frame(spark, edges)), "mapInArrow", with_a_cancelled_attempt)
    steps = sample_walks(frame(spark, edges), SETTINGS, 0, 1, tmp_path / "walks")
    assert steps.count() == len(read_table(tmp_path / "walks")) == sum(map(len, walks.values()))


@pytest.mark.parametrize("partitions", [1, 2])
def test_no_labels_give_no_walks(spark, edges, partitions):
    assert sample(spark, [(*edge[:4], -1) for edge in edges], SETTINGS, partitions=partitions) == {}


def test_the_editor_gets_every_crossed_edge_and_a_share_of_the_rest(spark, edges):
    crossed = spark.createDataFrame([(row,) for row in [*range(20), 3]], "row long")
    kept = [edge.row for edge in editor_context(frame(spark, edges), crossed, rate=0.25, seed=0).collect()]
    assert sorted(kept)[:20] == list(range(20))
    assert 22 < len(kept) < 40
