"""Where ids are shared: money that is passed on, paid back, or comes round in a time-ordered cycle."""

import numpy as np
import pyarrow as pa
from numba import njit

from ringwatch_jobs.batches import Array, arrays, count_before, lists_at, newest_positions
from ringwatch_jobs.durations import DAY, SECOND
from ringwatch_jobs.graph.layout import FLOWS
from ringwatch_jobs.graph.newest import NEWEST
from ringwatch_jobs.schemas import KEY, NO_KEY, TIME

PAYMENTS = pa.schema({"parties": pa.list_(KEY), "ages": pa.list_(TIME), "total": pa.float64()})
FLOW_FEATURES = len(FLOWS)


def newest_payments(members: pa.RecordBatch, queries: pa.RecordBatch, history: int) -> pa.RecordBatch:
    """The other party and the age of each query's newest payments, and their total within a day."""
    query_key, now = arrays(queries, "key", "time")
    key, time, amount, party = arrays(members.filter(members["real"]), "key", "time", "amount", "party")
    starts, ends = (count_before(key, time, query_key, now - back) for back in (history, 0))
    newest = newest_positions(starts, ends, NEWEST)
    ages = now[:, None] - np.append(time, 0)[newest]
    total = np.nansum(np.append(amount, 0)[newest], axis=1, where=ages <= DAY)
    parties = lists_at(party, newest)
    return pa.record_batch(
        [parties, pa.ListArray.from_arrays(parties.offsets, ages[newest >= 0]), total], PAYMENTS
    )


def describe_flows(
    sources: Array, targets: Array, amounts: Array, paid_in: pa.RecordBatch, paid_out: pa.RecordBatch
) -> Array:
    """The `FLOWS` of rows, from the `PAYMENTS` into each one's source and out of its target.

    A cycle is target -> x, then x -> source, then this row. Only its last payment counts it.
    """

    def listed(side: pa.RecordBatch) -> tuple[Array, ...]:
        return side["parties"].offsets.to_numpy(), *(
            side[name].values.to_numpy() for name in PAYMENTS.names[:2]
        )

    return _flows(sources, targets, amounts, *arrays(paid_in, "total"), listed(paid_in), listed(paid_out))


@njit(cache=True)
def _flows(
    sources: Array, targets: Array, amounts: Array, totals: Array, paid_in: tuple, paid_out: tuple
) -> Array:
    found = np.full((len(sources), FLOW_FEATURES), np.nan)
    (in_offsets, payers, received), (out_offsets, payees, sent) = paid_in, paid_out
    for row, features in enumerate(found):
        source, target, first, end = sources[row], targets[row], in_offsets[row], in_offsets[row + 1]
        features[3] = 0
        if first < end:
            features[0] = received[first] / SECOND
            features[1] = amounts[row] / totals[row] if totals[row] else np.nan
        for at in range(first, end if target != NO_KEY and target != source else first):
            # Lists are newest first, so a payer's first receipt is the likeliest to be late enough.
            if payers[at] in (source, NO_KEY) or payers[at] in payers[first:at]:
                continue
            if payers[at] == target:
                features[2] = received[at] / SECOND
                continue
            for out in range(out_offsets[row], out_offsets[row + 1]):
                if payees[out] == payers[at] and sent[out] > received[at]:
                    features[3] += 1
                    features[4] = np.fmin(features[4], sent[out] / SECOND)
                    break
    return found
