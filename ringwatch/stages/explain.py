"""The reasons for any one exported score."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch import registry
from ringwatch.errors import InputError
from ringwatch.publishing import damaged_files, read_published
from ringwatch.reasons.writing import find_facts, write_reasons
from ringwatch.runs import Run
from ringwatch.stages.ingested import rows_during
from ringwatch.stages.job import Job, scored_name
from ringwatch.stages.predictions import Logits
from ringwatch.stages.shard_scores import ShardScorer
from ringwatch.stages.stars import Stars
from ringwatch.workspace import Output, Workspace

SAME_SCORE = 1e-5


def explain_row(run: Run, made: dict[str, Output], wanted: str) -> dict[str, Any]:
    """Its row of the export, with `reasons`, and its row of the rings."""
    workspace, (day,), period = Workspace(run.config.workspace), run.days, run.splits["score"]
    if damaged := damaged_files(workspace, day):
        raise InputError(f"{damaged[0]} is missing or damaged; run `ringwatch score --date {day}` first.")
    if not (exported := _with_id(read_published(workspace.scores(day)), wanted)):
        raise InputError(f"The export of {day} has no id {wanted!r}; check --id and --date.")
    exported["ring"] = (
        _with_id(read_published(workspace.rings(day)), wanted) if workspace.rings(day).exists() else None
    )
    if exported.get("reasons"):
        return exported

    ingested = rows_during(made["ingest"].folder / scored_name(run.config), period, ["own"])
    found = _with_id(pa.table({"row": ingested["row"], "id": pc.struct_field(ingested["own"], "id")}), wanted)
    with workspace.attempt(run.name, "explain") as folder:
        scorer = ShardScorer(
            Stars(workspace, registry.models_for_days(run)[day], made["graph"], folder), [period]
        )
        model = scorer.model
        scorer.stars.prepare(Job(run, made, folder, folder, print, folder), period, remembering=False)
        for loaded in map(scorer.load, scorer.parts() if found else ()):
            targets = loaded.shard.targets[np.isin(loaded.rows[loaded.shard.targets], found["row"])]
            if not len(targets):
                continue
            alone = loaded._replace(shard=replace(loaded.shard, targets=targets))
            if abs(model.scores(Logits.of(model.scorers, alone).logits)[0] - exported["score"]) < SAME_SCORE:
                facts = find_facts(model, loaded, targets)
                (reasons,) = write_reasons(facts, model, run.config, made["ingest"].folder, period)
                return exported | {"reasons": reasons}
    raise InputError(
        f"The input has changed since {day} was scored; run `ringwatch score --date {day}` first."
    )


def _with_id(table: pa.Table, wanted: str) -> dict[str, Any]:
    """Empty if there is no such row."""
    ids = table["id"].to_pylist()
    at = next(
        (at for at, name in enumerate(ids) if wanted in (str(name), str(name).removesuffix(".0"))), None
    )
    return {} if at is None else table.slice(at, 1).to_pylist()[0]
