"""Which files each rule checks under `--since`, and what the report says of them."""

import json
import os

import numpy as np
import pyarrow as pa
import pytest

import dataspot
from dataspot.methods import new_rows

RULES = ["range: k, min: 0", "unique: k", "references: k, to: b", "disjoint: k, to: c"]
PAGES = {"data_page_size": 1, "write_batch_size": 100, "use_dictionary": False}


@pytest.fixture
def lake(lake):
    return lake.parts("a", [1, 2], [3, 4]).parts("b", [1, 2, 3], [4, 5, 6]).parts("c", [6], [9])


def outcomes(report):
    return [f"{rule.verdict} {rule.scope}" for rule in report.rules]


def test_with_nothing_changed_no_file_is_opened(lake, chain):
    again = chain(*RULES, "schema: {k: int}")
    first = dataspot.Report.load(lake.root / "report.json")
    for report in (again(), again()):
        assert outcomes(report) == ["pass carried"] * 5
        assert (report.files_opened, report.bytes_read, report.rows_decoded) == (0, 0, 0)
        assert (report.datasets, report.receipts) == (first.datasets, first.receipts)
        assert {rule.last_full_run for rule in report.rules} == {first.started_at}
    assert (report.rules[0].rows, report.rules[0].upper, report.rules[0].violations) == (4, 0, 0)
    dataspot.verify(report)


def test_a_good_load_is_checked_alone_and_verifies(lake, chain):
    again = chain(*RULES)
    lake.write({"a/part.2.parquet": [5]})
    report = again()
    assert outcomes(report) == ["pass changes"] * 4
    assert {(r.rows, r.files_accepted, *r.files_checked) for r in report.rules} == {(1, 2, (2, 3))}
    assert "checked only 1 new or changed file; earlier runs accepted 2" in report.rules[0].message
    dataspot.verify(report)
    lake.write({"a/part.0.parquet": [1]})
    with pytest.raises(dataspot.NotVerified, match=r"part\.0"):
        dataspot.verify(report)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a/part.2.parquet": [1]}, ["pass changes", "fail changes", *["pass changes"] * 2]),
        ({"a/part.2.parquet": [6]}, [*["pass changes"] * 3, "fail changes"]),
        ({"a/part.0.parquet": [-1]}, ["fail changes", "pass changes"] * 2),
        ({"a/part.0.parquet": None}, ["pass changes"] * 4),
        ({"b/part.1.parquet": None}, [*["pass carried"] * 2, "fail all", "pass carried"]),
        ({"b/part.1.parquet": [5]}, [*["pass carried"] * 2, "fail all", "pass carried"]),
        ({"b/part.2.parquet": [7]}, [*["pass carried"] * 2, "pass changes", "pass carried"]),
        ({"c/part.2.parquet": [1]}, [*["pass carried"] * 3, "fail all"]),
        ({"c/part.1.parquet": None}, [*["pass carried"] * 3, "pass changes"]),
    ],
)
def test_each_change_reaches_the_rules_that_it_can_break(lake, chain, files, expected):
    again = chain(*RULES)
    for name, keys in files.items():
        lake.write({name: keys}) if keys else (lake.root / name).unlink()
    assert outcomes(again()) == expected


def test_a_rewrite_that_keeps_the_size_and_the_time_is_seen(lake, chain):
    path, options = lake.root / "a/part.0.parquet", {"compression": "none"}
    lake.write({"a/part.0.parquet": [1, 2]}, **options)
    again, before = chain("range: k, min: 0"), path.stat()
    lake.write({"a/part.0.parquet": [1, -2]}, **options)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert outcomes(again()) == ["fail changes"]


def test_a_late_file_is_blamed_for_the_keys_that_it_repeats(lake, chain):
    again = chain("unique: k")
    lake.write({"a/late.parquet": [4, 7, 7, 4]})
    (result,) = again().rules
    assert (result.violations, result.rows, result.upper) == (3, 4, 0.75)
    assert "late.parquet repeats keys of part.1.parquet" in result.message


def test_a_copy_that_is_older_than_its_original_is_still_the_one_to_blame(lake, chain):
    again = chain("unique: k")
    os.utime(lake.write({"a/copy.parquet": [3, 4]}).root / "a/copy.parquet", (1, 1))
    assert again().rules[0].violations_by_file == {"copy.parquet": 2}


def test_a_bad_load_fails_a_tolerance_that_the_old_rows_would_keep(lake, chain):
    again = chain("range: k, min: 0, tolerance: 30%")
    lake.write({"a/part.2.parquet": [-1, 5]})
    assert (outcomes(again()), outcomes(again())) == (["fail changes"], ["pass all"])


def test_a_load_with_no_row_in_scope_passes_unless_no_other_has_one(lake, chain):
    again = chain("range: k, min: 0, where: k < 3")
    lake.write({"a/part.2.parquet": [5]})
    assert outcomes(again()) == ["pass changes"]
    lake.write({"a/part.0.parquet": [6]})
    (result,) = again().rules
    assert (result.verdict, result.scope, result.rows) == ("inconclusive", "all", 4)


def test_a_new_file_without_rows_passes(lake, chain):
    again = chain(*RULES)
    lake.write({"a/part.2.parquet": {"k": pa.array([], pa.int64())}})
    assert outcomes(again()) == ["pass changes"] * 4


def test_pruned_partitions_are_no_changes(lake, chain):
    lake.write({"d/day=1/f.parquet": [1], "d/day=2/f.parquet": [2]}).configure(path="d")
    again = chain("unique: k, where: day > 1")
    lake.write({"d/day=0/f.parquet": [2]})
    assert outcomes(again()) == ["pass carried"]


@pytest.mark.parametrize("mode", ["exact", "sample"])
def test_ascending_keys_open_no_old_file(lake, chain, mode):
    again = chain("unique: k", "range: k, min: 0")
    for number in (2, 3):
        lake.write({f"a/part.{number}.parquet": [10 * number, 10 * number + 1]})
        report = again(mode=mode)
        assert (outcomes(report), report.files_opened) == (["pass changes"] * 2, 1)
        assert [rule.assumes_statistics for rule in report.rules] == [True, False]
    assert again(mode=mode).rules[0].assumes_statistics
    lake.write({"a/part.4.parquet": [20]})
    assert outcomes(again(mode=mode))[0] == "fail changes"


def test_a_receipt_with_the_range_of_another_column_is_not_used(lake):
    saved = lake.root / "report.json"
    lake.run("unique: k").write(saved)
    report = json.loads(saved.read_text())
    report["receipts"]["a.unique.k"]["key_ranges"] = {"q": [7, 8]}
    saved.write_text(json.dumps(report))
    for key, outcome in ((5, "pass changes"), (2, "fail changes")):
        lake.write({"a/new.parquet": [key]})
        assert outcomes(lake.run("unique: k", since=saved)) == [outcome]


def test_the_passes_of_a_failed_report_object_carry(lake):
    rules = "unique: k", "range: k, max: 3"
    assert outcomes(lake.run(*rules, since=lake.run(*rules))) == ["pass carried", "fail all"]


def test_hidden_values_stay_out_of_the_receipts(lake, chain):
    lake.write({"a/part.2.parquet": [987654321]})
    assert "987654321" in chain("unique: k")().render("json")
    assert "987654321" not in chain("unique: k, witnesses: locations")().render("json")


@pytest.mark.parametrize("type_", [pa.int64(), pa.float64(), pa.timestamp("s"), pa.string()])
@pytest.mark.parametrize(
    ("rule", "clean", "bad"),
    [("unique: k", 1, 0), ("disjoint: k, to: old", 1, 0), ("references: k, to: old", 0, 1)],
)
def test_statistics_skip_old_pages(lake, chain, type_, rule, clean, bad):
    def keys(numbers):
        return {"k": pa.array(np.asarray(numbers) + 10**8).cast(type_)}

    old = [keys(np.arange(n * 10_000, n * 10_000 + 10_000) * 200) for n in range(4)]
    lake.parts("old", *old, **PAGES)
    lake.parts("a", *(old if "unique" in rule else [keys([clean]), keys([200 + clean])]), **PAGES)
    again = chain(rule)
    near = np.arange(20_000, 20_300) * 200 + clean
    lake.write({"a/new.parquet": keys(near)})
    (result,) = again(mode="exact").rules
    assert (result.verdict, result.assumes_statistics) == ("pass", "references" not in rule)
    assert result.cost.rows_decoded < 2000
    lake.write({"a/stray.parquet": keys([*(near + 200_000), 4000 + bad])})
    (result,) = again(mode="exact").rules
    assert (result.scope, result.violations, result.witnesses[0].row) == ("changes", 1, 300)


def test_keys_that_do_not_fit_in_memory_are_sought_in_portions(lake, chain, monkeypatch):
    lake.parts("a", [0, 1000], [1, 999])
    again = chain("unique: k")
    monkeypatch.setattr(new_rows, "MAX_BROADCAST_BYTES", 50)
    lake.write({"a/new.parquet": [5, 1, 1, 6, 999, 5]}, row_group_size=2)
    saved = dataspot.Report.load(lake.root / "report.json")
    assert [(r.scope, r.violations) for r in again().rules] == [("changes", 4)]
    lake.write({"a/new.parquet": [5, 1, 1, 6, 999, 5]})
    (result,) = lake.run("unique: k", since=saved).rules
    assert (result.scope, result.violations, result.rows) == ("all", 4, 10)
    assert "too many keys" in result.full_run_reason


def test_text_files_are_checked_alone_until_one_changes_a_type(lake, chain):
    lake.write({"t/0.csv": "k\n1\n", "t/1.csv": "k\n2\n"}).configure(path="t")
    again = chain("expression: CAST(k AS VARCHAR) <> '1.0'", "unique: k")
    lake.write({"t/2.csv": "k\n2\n"})
    report = again()
    assert outcomes(report) == ["pass changes", "fail changes"]
    lake.write({"t/2.csv": "k\n2.5\n"})
    assert outcomes(again()) == ["fail all", "pass all"]


def test_a_retry_looks_at_the_witnesses_of_a_bad_load(lake, chain):
    lake.parts("a", np.arange(50_000), **PAGES)
    again = chain("expression: k + 1 > 0, detect: 50%", mode="sample")
    lake.write({"a/new.parquet": [*range(20_000), -5]}, **PAGES)
    report = dataspot.Report.load(lake.root / "report.json")
    found = lake.run("expression: k + 1 > 0, detect: 50%", since=report, mode="exact")
    found.write(lake.root / "report.json")
    assert outcomes(again(mode="sample")) == ["fail all"]


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_other_schedulers_agree(lake, chain, scheduler):
    again = chain(*RULES)
    lake.write({"a/part.2.parquet": [1, 6, 8]})
    assert [rule.violations for rule in again(scheduler=scheduler).rules] == [0, 1, 1, 1]
