import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_bss.meeting.spool import Spools


@settings(deadline=None, derandomize=True, max_examples=40)
@given(sizes=st.lists(st.integers(0, 9), max_size=4), start=st.integers(-20, 40), length=st.integers(0, 30))
def test_a_spool_reads_as_its_rows_with_zeros_round_them(sizes, start, length):
    rows = 1 + np.arange(3 * sum(sizes), dtype=np.float32).reshape(-1, 3)
    with Spools(None) as spools:
        spool = spools.new(np.float32, 3)
        for piece in np.split(rows, np.cumsum(sizes, dtype=int)):
            spool.append(piece)
        assert len(spool) == len(rows)
        padded = np.pad(rows, ((20, 70), (0, 0)))
        np.testing.assert_array_equal(spool.read(start, start + length), padded[20 + start :][:length])
