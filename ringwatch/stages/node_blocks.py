"""Bring the blocks of transactions' nodes up to date: make only those whose history has changed."""

from functools import partial

from ringwatch.stages import reuse
from ringwatch.stages.ingested import census_of
from ringwatch.stages.job import Job
from ringwatch.stages.spreading import spread
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.graph.ledger import Ledger
from ringwatch_jobs.graph.nodes import NodeBuilder
from ringwatch_jobs.graph.plan import plan_nodes
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, read_table

# Starting Python on the executors takes as long as this many blocks do.
BLOCKS_WITHOUT_EXECUTORS = 2


def build_nodes(job: Job, wanted: Block, edited: Place | None = None) -> None:
    config, nodes = job.config, BlockTable(job.folder / "nodes")
    facts = reuse.input_facts(job, 1)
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
