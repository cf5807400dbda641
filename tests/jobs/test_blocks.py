import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringwatch_jobs.blocks import Block, BlockTable, Census
from ringwatch_jobs.schemas import ROWS_PER_HOUR
from ringwatch_jobs.storage import read_table, writing


@given(st.dictionaries(st.integers(-5, 5), st.integers(1, 9)), st.integers(1, 12), st.booleans(), st.data())
def test_a_cut_tiles_the_stretch_and_leaves_no_block_empty(counts, most, whole_hours, data):
    hours = sorted(counts)
    census = Census(np.array(hours, np.int64), np.array([counts[hour] for hour in hours], np.int64))
    rows = np.array(
        [hour * ROWS_PER_HOUR + rank + 1 for hour in hours for rank in range(counts[hour])], np.int64
    )
    start = data.draw(st.integers(-6, 5)) * ROWS_PER_HOUR + (
        0 if whole_hours else data.draw(st.integers(0, 10))
    )
    stretch = Block(start, 6 * ROWS_PER_HOUR)
    blocks = census.cut(stretch, most, whole_hours)
    sizes = [block.holds(rows).sum() for block in blocks]
    assert sizes == list(map(census.count, blocks))
    assert sum(sizes) == stretch.holds(rows).sum()
    assert stretch.gaps(blocks) == ([] if blocks else [stretch])
    assert all(0 < size <= most + 9 * whole_hours for size in sizes)
    assert not whole_hours or all(block == Block.of(block.period) for block in blocks)


def test_a_second_attempt_that_dies_leaves_the_first_ones_block_whole(tmp_path):
    table, block, rows = BlockTable(tmp_path), Block(0, 9), pa.table({"row": [1, 2]})
    table.write(block, rows)
    with pytest.raises(KeyboardInterrupt), writing(table.file(block)) as file:
        file.write(b"PAR1")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [table.file(block)]
    assert read_table(tmp_path) == rows
