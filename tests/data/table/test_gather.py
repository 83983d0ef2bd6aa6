from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.data.table import gather
from clusterflow.data.table.gather import Gather

TEXTS = [None if number % 4 == 0 else "long text " * (number % 3) + str(number) for number in range(30)]


def chunk(start, stop, levels):
    codes = pa.array([number % levels for number in range(start, stop)], pa.int8())
    category = pa.DictionaryArray.from_arrays(codes, [f"{start}:{level}" for level in range(levels)])
    return pa.table({"view": pa.array(TEXTS, pa.string_view())[start:stop], "category": category})


@given(
    st.lists(st.integers(0, 29)) | st.permutations(range(30)),
    st.sampled_from([[0, 30], [0, 7, 7, 19, 30]]),
    st.sampled_from([3, 100]),  # a hundred levels in each chunk are more than one int8 dictionary holds
)
def test_rows_are_those_that_indexing_a_list_gives(positions, cuts, levels):
    rows = pa.concat_tables(chunk(start, stop, levels) for start, stop in pairwise(cuts))
    expected = rows.to_pylist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gather, "_FEW_ROWS", 1)
        found = Gather(rows).anywhere(np.array(positions, np.uint32))
    found.validate(full=True)
    assert found.schema == rows.schema
    assert found.to_pylist() == [expected[position] for position in positions]


@pytest.mark.parametrize("positions", [[5], [5, 6, 7], [4, 5, 9_001], [0, 15_001]])
@pytest.mark.parametrize("text_type", [pa.string(), pa.string_view()])
def test_a_sample_does_not_keep_the_other_rows_in_memory(positions, text_type):
    texts = pa.array([None if number % 4 == 0 else f"too long to be inlined {number}" for number in range(20_000)])
    whole = pa.table({"number": np.arange(20_000), "text": texts.cast(text_type)})
    found = Gather(pa.concat_tables([whole[:10_000], whole[10_000:]])).detached(np.array(positions))
    found.validate(full=True)
    assert found.schema == whole.schema
    assert found.to_pylist() == [whole[position : position + 1].to_pylist()[0] for position in positions]
    assert found.get_total_buffer_size() < 1000
