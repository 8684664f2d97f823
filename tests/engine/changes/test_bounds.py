"""What the bounds of `--since` rest on, where new rows are compared with other rows."""

import numpy as np
import pyarrow as pa

from tests.calibration.files import write_dataset


def test_a_drawn_new_row_with_an_old_key_is_a_failed_trial(lake, chain):
    lake.parts("a", np.arange(1000))
    again = chain("unique: k, tolerance: 5%")
    lake.write({"a/part.1.parquet": np.arange(1000)})
    (result,) = again(mode="sample").rules
    assert (result.scope, result.basis, result.verdict) == ("changes", "sampled", "fail")
    assert result.failures == result.trials > 0


def test_a_match_that_false_statistics_hide_is_found_before_a_fail(lake, chain):
    keys = np.arange(1000)
    claimed = pa.table({"k": np.where(keys < 500, keys, keys + 5000)})
    write_dataset(lake.root / "b", pa.table({"k": keys}), [[[500], [500]]], claimed=claimed)
    lake.parts("a", [1])
    again = chain("references: k, to: b")
    lake.write({"a/part.1.parquet": [700]})
    (result,) = again().rules
    assert (result.scope, result.verdict, result.violations) == ("changes", "pass", 0)
