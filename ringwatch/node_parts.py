"""With undated labels: which nodes a stored model was trained on."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch.model_folder import Card, check_files, damaged
from ringwatch_jobs.batches import Array
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.storage import Place, read_table

TRAINING_IDS = "training_ids.parquet"


def not_trained_on(model: Place, card: Card, ids: pa.ChunkedArray) -> Array:
    """Releases up to 0.4.0 stored only the held-out ids, so any other node may have been trained on."""
    if TRAINING_IDS in card.get("checksums", ()):
        return ~_is_listed(ids, model, card, TRAINING_IDS)
    return _is_listed(ids, model, card, "predictions.parquet")


def split_was_dealt(card: Card) -> bool:
    """Releases up to 0.4.0 dealt the labelled nodes to the parts in turn, where a hash now decides."""
    return isinstance(card["inputs"].get("split"), dict) and "split.by" not in card["inputs"]


def fair_labels(model: Place, card: Card, nodes: pa.Table) -> Array:
    """The `label` of each ingested node, unless the model was trained on it or has it as an input."""
    fair = not_trained_on(model, card, pc.struct_field(nodes["own"], "id"))
    if not split_was_dealt(card):
        fair &= nodes["known"].to_numpy() == UNKNOWN
    return np.where(fair, nodes["label"].to_numpy(), UNKNOWN)


def known_as_dealt(model: Place, card: Card, ingested: Place) -> pa.Table:
    """(row, known): the labels that such a model reads, which are those of its own training part.

    Nodes without a label record were always split by the hash.
    """
    nodes = read_table(ingested / "nodes", ["row", "key", "own", "label", "known"]).sort_by("row")
    recorded = pc.is_in(nodes["key"], read_table(ingested / "labels", ["key"])["key"].combine_chunks())
    known = pc.if_else(recorded, nodes["label"], nodes["known"]).to_numpy()
    held_out = not_trained_on(model, card, pc.struct_field(nodes["own"], "id"))
    return pa.table({"row": nodes["row"], "known": np.where(held_out, UNKNOWN, known)})


def _is_listed(ids: pa.ChunkedArray, model: Place, card: Card, name: str) -> Array:
    check_files(model, card, [name])
    try:
        listed = read_table(model / name, ["id"])["id"]
    except (pa.ArrowException, OSError) as error:
        raise damaged(model / name) from error
    return pc.is_in(ids.cast(pa.string()), listed.cast(pa.string()).combine_chunks()).to_numpy()
