import csv

import numpy as np
import pytest

from humanprior.io.ownership import Kind
from humanprior.io.tables import write_table


@pytest.mark.parametrize("dtype", ["<f4", "<f8", ">f8"])
def test_every_size_of_number_is_read_back_exactly(tmp_path, dtype):
    powers = 10.0 ** -np.arange(45)
    drawn = powers * np.random.default_rng(0).random((6, 45))
    values = np.concatenate([[0], powers, *drawn]).astype(dtype)[::-1]
    names = np.resize(['é, "x"', "", "a\nb"], len(values))
    columns = {"name": names, "row": np.arange(len(values), dtype=">i8"), "share": values}
    write_table(path := tmp_path / "out.csv", Kind("items"), [columns])
    with path.open(encoding="utf-8", newline="") as file:
        found, rows, shares = zip(*list(csv.reader(file))[1:], strict=True)
    assert list(found) == names.tolist()
    assert list(map(int, rows)) == list(range(len(values)))
    np.testing.assert_array_equal(np.array(shares).astype(dtype), values)
