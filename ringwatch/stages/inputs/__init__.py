"""The three kinds of input. Each module has the functions of `Input`, and the Spark stages do the rest."""

from ringwatch.stages.inputs import accounts, ready_made, transactions
from ringwatch.stages.inputs.interface import Input

INPUTS: dict[str, Input] = {"transaction": transactions, "account": accounts, "graph": ready_made}
