"""Bring the blocks of transactions' nodes up to date: make only those whose history has changed."""

from functools import partial

import pyarrow as pa

from ringwatch.model_inputs import model_inputs
from ringwatch.stages import reuse
from ringwatch.stages.ingested import RECORD_FACTS, ROW_FACTS, census_of
from ringwatch.stages.job import Job
from ringwatch.stages.spreading import spread
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.graph.ledger import Ledger
from ringwatch_jobs.graph.nodes import NodeBuilder, plan_nodes
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, read_table

# Starting Python on the executors takes as long as this many blocks do.
BLOCKS_WITHOUT_EXECUTORS = 2


def input_facts(job: Job, steps: int) -> pa.Table:
    """What a result depends on, if it looks back over `history` so many times."""
    read = reuse.joined(*(read_table(job.table("ingest", name)) for name in (ROW_FACTS, RECORD_FACTS)))
    settings = reuse.fact([model_inputs(job.config), job.config.labels.model_dump(mode="json")])
    return reuse.joined(reuse.lasting(read, steps * job.run.step), settings)


def build_nodes(job: Job, wanted: Block, edited: Place | None = None) -> None:
    config, nodes = job.config, BlockTable(job.folder / "nodes")
    facts = input_facts(job, 1)
    if edited and len(times := read_table(edited, ["time"])["time"].to_numpy()):
        facts = reuse.joined(facts, reuse.fact("edits", Period(int(times.min()), job.run.end)))
    missing = reuse.carry_over(job, ["graph"], nodes, wanted, facts)
    transactions, census = (
        BlockTable(job.table("ingest", "transactions")),
        census_of(job.inputs["ingest"].folder),
    )
    ledger = Ledger(transactions, transactions.blocks(), job.table("ingest", "listed"), edited)
    plan = plan_nodes(ledger, census, config.graph_settings, missing, config.limits.block_rows)
    is_large = plan.rows > BLOCKS_WITHOUT_EXECUTORS * config.limits.block_rows
    builder = NodeBuilder(ledger, config.graph_settings, plan, nodes, job.scratch / "exchange")
    builder.build(partial(spread, config, is_large))
