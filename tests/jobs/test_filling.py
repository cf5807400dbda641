import pyarrow as pa

from ringwatch_jobs.graph.filling import fill_shards
from ringwatch_jobs.schemas import DESCRIBED
from ringwatch_jobs.storage import read_table, write_table


def test_a_late_attempt_that_finds_fewer_members_leaves_the_shard_whole(tmp_path):
    members, shards, nodes = (tmp_path / name for name in ("members", "shards", "nodes.parquet"))
    write_table(pa.Table.from_pylist([{"row": row, "neighbours": [[]]} for row in (1, 2)], DESCRIBED), nodes)
    marks = {"shard": 0, "rim": False, "split": "train", "label": 0, "known": 0, "weight": 1.0}
    for rows_left in ([1, 2], [1]):
        write_table(pa.Table.from_pylist([marks | {"row": row} for row in rows_left]), members)
        fill_shards(members, shards, nodes)
        assert read_table(shards)["row"].to_pylist() == [1, 2]
