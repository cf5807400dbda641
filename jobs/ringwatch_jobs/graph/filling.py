"""Copy nodes into the shards that hold them. Spark's join would move every node, in a shard or not."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch_jobs.batches import running_total
from ringwatch_jobs.blocks import BULK
from ringwatch_jobs.schemas import DESCRIBED
from ringwatch_jobs.storage import Place, dataset, read_table, write_table


def fill_shards(members: Place, shards: Place, file: Place) -> None:
    """Write a file of nodes' part of every shard."""
    if not len(rows := read_table(file, ["row"])["row"]):
        return
    first, last = pc.min_max(rows).values()
    held = dataset(members).to_table(filter=(ds.field("row") >= first) & (ds.field("row") <= last))
    held = held.append_column("place", pc.index_in(held["row"], rows.combine_chunks()))
    if not len(held := held.filter(ds.field("place").is_valid())):
        return
    nodes = read_table(file, DESCRIBED.names).combine_chunks()
    for shard in pc.unique(held["shard"]).to_pylist():
        own = held.filter(ds.field("shard") == shard).sort_by("row")
        part = nodes.take(own["place"])
        edges = _without_rim(part["neighbours"].combine_chunks(), own["rim"].to_numpy())
        columns = {name: part[name] for name in part.column_names} | {"neighbours": edges}
        columns |= {name: own[name] for name in ("split", "label", "known", "weight")}
        (folder := shards / f"shard={shard}").mkdir(parents=True, exist_ok=True)
        # A second attempt can outlive its job, and find half of the members cleared away.
        if not (folder / file.name).exists():
            write_table(pa.table(columns), folder / file.name, **BULK)


def _without_rim(neighbours: pa.Array, rim: np.ndarray) -> pa.Array:
    """The neighbours of the outermost nodes are not in the shard."""
    by_relation = neighbours.flatten()
    counts, kept = by_relation.value_lengths().to_numpy(), np.repeat(~rim, len(by_relation) // len(rim))
    senders = by_relation.flatten().filter(np.repeat(kept, counts))
    return pa.ListArray.from_arrays(
        neighbours.offsets, pa.ListArray.from_arrays(running_total(counts * kept), senders)
    )
