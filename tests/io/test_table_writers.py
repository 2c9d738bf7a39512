import csv
import io

import numpy as np
import pytest

from humanprior.io import own_tables
from humanprior.io.table_writers import write_csv


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_text_is_quoted_as_by_the_csv_module_and_numbers_read_back(
    tmp_path, name, delimiter, dtype
):
    ids = np.array(["plain", "a,b", "a\tb", 'say "x"', "two\nlines", "", " é ", "x"])
    low = np.array([0, 1, 0.25, 1e-5, 3e-7, 1e-30, 1 / 3, 0.1], dtype)
    kind = own_tables.csv_kind(delimiter)
    write_csv(tmp_path / name, kind, [{"id": ids, "no": low, "yes": 1 - low}] * 2)
    text = (tmp_path / name).read_bytes().decode()
    heading, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    csv.writer(again := io.StringIO(), delimiter=delimiter).writerows([heading, *rows])
    assert again.getvalue() == text
    assert [row[0] for row in rows] == ids.tolist() * 2
    assert np.array([row[1] for row in rows], dtype).tolist() == low.tolist() * 2
    assert kind.is_ours(tmp_path / name)


def test_a_table_with_the_small_numbers_of_earlier_releases_is_still_ours(tmp_path):
    (tmp_path / "old.csv").write_bytes(b"no,yes\r\n1e-05,0.99999\r\n")
    assert own_tables.csv_kind(",").is_ours(tmp_path / "old.csv")
