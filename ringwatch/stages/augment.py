"""Train TGEditor on the walks and write its edits."""

import numpy as np
import pyarrow as pa

from ringwatch.stages.job import Job, Summary
from ringwatch_jobs.batches import Array, arrays
from ringwatch_jobs.durations import SECOND
from ringwatch_jobs.schemas import EDITS
from ringwatch_jobs.storage import read_table, write_table
from ringwatch_models.errors import DataError
from ringwatch_models.tgeditor import PartyGraph, Walks, edit_graph, train_editor
from ringwatch_models.tgeditor.training import require_learnable


def augment(job: Job) -> Summary:
    config, steps = job.config, read_table(job.table("walks", "walks"))
    try:
        require_learnable(steps.filter(np.asarray(steps["step"]) > 0)["label"].to_numpy())
    except DataError as reason:
        if config.augment.use == "always":
            raise DataError(f"{reason} Set augment.use to auto or never.") from reason
        return _write(job, EDITS.empty_table(), f"no edits. {reason}")

    edges = read_table(job.table("walks", "edges")).sort_by("row")
    rows, sources, targets, times = arrays(edges, "row", "source", "target", "time")
    graph, walks, parties = editor_input(edges, steps, config.payments.shared_ids)
    editor = train_editor(graph, walks, config.augment, config.seed, job.report)
    job.report("editing")
    adds, prunes = edit_graph(editor, graph, config.augment, config.seed)

    added_at = np.minimum(times[0] + np.ceil(adds.time * SECOND).astype(np.int64), times[-1])
    added = (
        ["add"] * len(added_at),
        parties[adds.source],
        parties[adds.target],
        added_at,
        rows[adds.template],
    )
    pruned = (
        ["prune"] * len(prunes.edge),
        *(column[prunes.edge] for column in (sources, targets, times, rows)),
    )
    edits = [[*added, adds.probability], [*pruned, prunes.probability]]
    table = pa.concat_tables(pa.table(columns, schema=EDITS) for columns in edits)
    return _write(job, table, f"{len(added_at):,} edges added and {len(prunes.edge):,} pruned")


def editor_input(edges: pa.Table, steps: pa.Table, shared_ids: bool) -> tuple[PartyGraph, Walks, Array]:
    """From edges in row order and the steps of walks. Also gives the party that each vertex stands for."""
    rows, sources, targets, times, labels = arrays(edges, "row", "source", "target", "time", "label")
    parties, (payers, payees) = np.unique([sources, targets], return_inverse=True)
    graph = PartyGraph.build(payers, payees, (times - times[0]) / SECOND, labels, shared_ids)
    ids, label, step, row, vertex, time = arrays(steps, "walk", "label", "step", "row", "vertex", "time")
    _, first, walk = np.unique(ids, return_index=True, return_inverse=True)
    shape = (len(first), step.max() + 1)
    walks = Walks(np.full(shape, -1), np.zeros(shape, np.int64), np.zeros(shape), label[first])
    walks.edges[walk, step] = np.searchsorted(rows, row)
    walks.vertices[walk, step] = np.searchsorted(parties, vertex)
    walks.times[walk, step] = (time - times[0]) / SECOND
    return graph, walks, parties


def _write(job: Job, edits: pa.Table, headline: str) -> Summary:
    write_table(edits, job.folder / "edits")
    operations = edits["op"].to_pylist()
    return {
        "headline": headline,
        "edits": len(edits),
        "added": operations.count("add"),
        "pruned": operations.count("prune"),
    }
