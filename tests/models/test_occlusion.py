import numpy as np

from ringwatch_models.occlusion import find_evidence
from ringwatch_models.reference import Reference
from ringwatch_models.shard import Shard


def test_evidence_is_what_the_model_really_reads():
    """Node 0 hears from 1 and 2 in one relation, and from 3 in the other."""
    numbers = np.float32([[5, 9, 9, 2], [0, 0, 0, 0], [3, 0, 0, 0], [1, 0, 0, 0]])
    offsets, senders = np.array([0, 2, 3, 3, 3, 3, 3, 3, 3]), np.int32([1, 2, 3])
    shard = Shard(
        numbers, np.empty((4, 0), int), offsets, senders, 2, np.zeros(4, np.int8), np.array([0]), np.ones(1)
    )

    def logits(shard):
        heard = [
            shard.numbers[shard.senders[shard.offsets[2 * v] : shard.offsets[2 * v + 2]], 0].sum()
            for v in shard.targets
        ]
        return shard.numbers[shard.targets] @ [0.1, 0, 1, -1] + heard

    (evidence,) = find_evidence(logits, shard, [[0], [1, 2], [3]], Reference([0, 0, 0, 0], [], []))
    assert evidence == ([2, 0], [(2, 0), (3, 1)])
