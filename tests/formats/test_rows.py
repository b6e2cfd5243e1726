"""`Rows` keeps each row's ids, mask and columns together, whatever is done to the rows."""

import pickle
import random

import numpy as np
import pyarrow as pa
import pytest

from tokenize_corpus.rows import Rows


def rows_of(table):
    """Each entry of `table` is a row's ids. Its mask and its columns follow from them."""
    ids = np.array([number for row in table for number in row], np.uint16)
    lengths = np.array(list(map(len, table)), np.int32)
    columns = {
        "sum": np.array(list(map(sum, table)), np.int64),
        "text": pa.array(map(str, table), pa.string()),
        "doubled": Rows(ids * 2, lengths),
    }
    return Rows(ids, lengths, ids % 3 == 0, columns)


def assert_holds(rows, table):
    assert (len(rows), rows.tokens) == (len(table), sum(map(len, table)))
    assert [rows[n : n + 1].ids.tolist() for n in range(len(rows))] == table
    assert rows.mask.tolist() == [number % 3 == 0 for row in table for number in row]
    assert rows.columns["sum"].tolist() == list(map(sum, table))
    assert rows.columns["text"].to_pylist() == list(map(str, table))
    assert rows.columns["doubled"].ids.tolist() == [2 * number for row in table for number in row]


@pytest.mark.parametrize("seed", range(20))
def test_rows_behave_like_a_list_of_lists(seed):
    draw = random.Random(seed)
    table = [draw.sample(range(999), draw.randrange(4)) for _ in range(draw.randrange(1, 9))]
    rows, (start, stop) = rows_of(table), draw.choices(range(-3, 12), k=2)
    assert_holds(rows[start:stop], table[start:stop])
    positions = draw.choices(range(len(table)), k=draw.randrange(9))
    assert_holds(rows.take(np.array(positions, int)), [table[n] for n in positions])
    assert_holds(rows.where(rows.lengths > 1), [row for row in table if len(row) > 1])
    assert_holds(Rows.joined(rows.cut(sorted(positions))), table)
    assert_holds(pickle.loads(pickle.dumps(rows.with_id_bytes(rows.id_bytes()))), table)


def test_rows_without_a_mask_are_trained_whole_beside_masked_ones():
    plain = Rows(np.array([1, 2]), np.array([2]))
    assert Rows.joined([plain, plain]).mask is None
    masked = plain.with_mask(np.array([False, True]))
    assert Rows.joined([masked, plain]).mask.tolist() == [False, True, True, True]
