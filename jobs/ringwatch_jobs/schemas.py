"""The schema of every table that stages exchange. Importing this module does not import Spark."""

import pyarrow as pa

# Stands for whichever type the user's own column has.
OWN_TYPE = pa.null()
ROW = KEY = TIME = pa.int64()
LABEL = pa.int8()
FRAUD, GENUINE, UNKNOWN = 1, 0, -1
# A missing party or link value, in arrays that have no nulls.
NO_KEY = 0
LARGEST_FLOAT = 1e38

# `row` sorts by time, then id: the hour since 1970 above bit 32, the rank within that hour below it.
ROWS_PER_HOUR = 1 << 32

# `texts` and `link_texts` spell the hashes in `categories` and `links`, for people to read.
# Once `delay` has passed, a row has its `label` and neighbours take it for `seen_as`, unless it is `LISTED`.
# `dated` is its own table's record with a `known_at`.
TRANSACTIONS = pa.schema(
    {
        "row": ROW,
        "time": TIME,
        "source": KEY,
        "target": KEY,
        "links": pa.list_(KEY),
        "link_texts": pa.list_(pa.string()),
        "amount": pa.float64(),
        "type": pa.string(),
        "eligible": pa.bool_(),
        "numbers": pa.list_(pa.float32()),
        "categories": pa.list_(KEY),
        "texts": pa.list_(pa.string()),
        "label": LABEL,
        "seen_as": LABEL,
        "dated": pa.list_(pa.struct({"at": TIME, "label": LABEL})),
        "id": pa.string(),
        "own": OWN_TYPE,
    }
)

# The rows with a record in the label table or with a `known_at`: their `label` at the run's end, and the
# events that neighbours see.
LISTED = pa.schema(
    {"row": ROW, "label": LABEL, "label_times": pa.list_(TIME), "label_values": pa.list_(LABEL)}
)

# Something that rows are made from, by its hash. It bears on the rows of the hours `first` to `last`.
FACTS = pa.schema(dict.fromkeys(("first", "last", "hash"), pa.int64()))

# An account or a ready-made graph's node, in one snapshot. `time` is that snapshot's last microsecond.
# `label` is what to predict, and `known` is the label that other nodes may read.
NODES = pa.schema(
    {
        "row": ROW,
        "key": KEY,
        "time": TIME,
        "split": pa.string(),
        "label": LABEL,
        "known": LABEL,
        "numbers": pa.list_(pa.float32()),
        "categories": pa.list_(KEY),
        "texts": pa.list_(pa.string()),
        "own": OWN_TYPE,
    }
)

EDGES = pa.schema({"source": KEY, "target": KEY, "relation": pa.string()})

# In front of a relation's name: the same relation of accounts, after TGEditor's edits.
EDITED = "edited: "

# What the detector reads of a node. `history` is packed float32, which moves as one value and not a hundred.
DESCRIBED = pa.schema(
    {
        "row": ROW,
        "time": TIME,
        "numbers": pa.list_(pa.float32()),
        "categories": pa.list_(KEY),
        "history": pa.binary(),
        "neighbours": pa.list_(pa.list_(ROW)),
    }
)

# A node's place in a shard. `weight` is null if it is only a neighbour there, and on the `rim` it only sends.
# A shard's own files have the columns of both tables.
MEMBERS = pa.schema(
    {
        "shard": pa.int32(),
        "row": ROW,
        "split": pa.string(),
        "label": LABEL,
        "known": LABEL,
        "weight": pa.float32(),
        "rim": pa.bool_(),
    }
)

PARTY_EDGES = pa.schema({"row": ROW, "source": KEY, "target": KEY, "time": TIME, "label": LABEL})

# One row per step: the edge `row` that it crossed and the `vertex` that it reached.
WALKS = pa.schema(
    {
        "walk": pa.int64(),
        "label": LABEL,
        "step": pa.int32(),
        "row": ROW,
        "vertex": KEY,
        "time": TIME,
        "outgoing": pa.bool_(),
    }
)

# `row` is the pruned row, or the real row whose amount and features an added one copies.
EDITS = pa.schema(
    {"op": pa.string(), "source": KEY, "target": KEY, "time": TIME, "row": ROW, "probability": pa.float64()}
)

NAMED_EDITS = pa.schema(
    {
        "op": pa.string(),
        "source": OWN_TYPE,
        "target": OWN_TYPE,
        "time": pa.timestamp("us", "UTC"),
        "id": OWN_TYPE,
        "probability": pa.float64(),
    }
)

# `record` is the JSON of the columns that were read.
REJECTS = pa.schema(dict.fromkeys(("file", "reason", "value", "record"), pa.string()) | {"line": pa.int64()})

# A row that may join a ring in the nights `first` to `last` of a run. `role` is null if it is only
# remembered.
RISKY = pa.schema(
    {
        "row": ROW,
        "first": pa.int32(),
        "last": pa.int32(),
        "score": pa.float64(),
        "role": pa.string(),
        "lasting": pa.bool_(),
    }
)

REASONS = pa.list_(pa.struct(dict.fromkeys(("code", "value", "text"), pa.string())))
