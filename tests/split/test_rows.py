"""Which side each row lands on, and what the result says of it."""

import os
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dataspot
from tests.cli.commands import dataspot as command
from tests.reports import real_run
from tests.rules import brute_force
from tests.rules.lake import Lake
from tests.rules.worlds import TIGHT_LIMITS, World, patched

ROW_KINDS = [kind for kind in brute_force.KINDS if "order_consistent" not in kind.__name__]
SMALL_OUTPUT = {"ROW_GROUP_ROWS": 4, "FILE_BYTES": 1, "_FEW_GAPS": 0.3, "_MAX_LISTED": 2}
ORDERS = {"k": [1, 2, 2], "v": [5, -1, -1]}, {"k": [3, 1], "v": [7, 8]}


def blamed(bad):
    return [(row["_source_file"], row["_source_row"], row["_rules"]) for row in bad.to_pylist()]


def number_the_rows(folder, rows):
    """Adds a column that tells each row's place, so that a good row can be traced too."""
    for file in folder.rglob("*.parquet"):
        name, table = str(file.relative_to(folder)), pq.ParquetFile(file).read()
        places = pa.array([f"{name} {row}" for row in range(len(table))], pa.string())
        pq.write_table(table.append_column("place", places), file, row_group_size=4)
    return [{"place": f"{row['_file']} {row['row']}"} | {c: row[c] for c in "gvp"} for row in rows]


@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True), tight=st.booleans())
def test_both_sides_are_those_of_a_brute_force(tmp_path_factory, random, tight):
    import dataspot.engine.split.run  # It holds some of the limits that are patched.

    world = World(Lake(tmp_path_factory.mktemp("lake")), random, size=30)
    rules, truths = {}, {}
    for number, kind in enumerate(random.sample(ROW_KINDS, 3)):
        asked = brute_force.Question(world)
        truths[id := f"rule {number}"] = kind(asked)
        rules[id] = asked.rule | {"id": id, "severity": random.choice(["error", "error", "warn"])}
    inputs = {name: number_the_rows(world.lake.root / name, getattr(world, name)) for name in "ab"}
    out, exact = tmp_path_factory.mktemp("out"), world.lake.run(*rules.values(), mode="exact")
    with patched(TIGHT_LIMITS | SMALL_OUTPUT if tight else {}):
        config = world.lake.config(*rules.values())
        result = dataspot.split(config, bad=out / "bad", good=out / "good", scheduler="sync")

    totals = Counter()
    for at, (name, sides) in enumerate(sorted(result.items())):
        bad = pq.read_table(out / "bad" / name).drop_columns(["k", "j"]).to_pylist()
        good = pq.read_table(out / "good" / name).drop_columns(["k", "j"]).to_pylist()
        assert (sides.bad_rows, sides.good_rows) == (len(bad), len(good))
        by_place = {f"{r.pop('_source_file')} {r.pop('_source_row')}": r.pop("_rules") for r in bad}
        assert list(by_place) == [row["place"] for row in bad]
        assert bad == [row for row in inputs[name] if row["place"] in by_place]
        errors = {id for id, rule in rules.items() if rule["severity"] == "error"}
        assert good == [r for r in inputs[name] if errors.isdisjoint(by_place.get(r["place"], ()))]
        for id, truth in truths.items():
            places = {place for place, ids in by_place.items() if id in ids}
            own = truth.directions[at : at + 1]
            assert len(places) == sum(side.count for side in own), rules[id]
            assert places <= {f"{r['_file']} {r['row']}" for side in own for r in side.guilty}
            assert len(places) == sides.bad_rows_by_rule.get(id, 0)
            totals[id] += len(places)
    assert dict(totals) == {rule.id: rule.violations for rule in exact.rules}


def test_the_command_tells_what_it_wrote(lake, tmp_path_factory):
    rules = "unique: k, id: key", "range: v, min: 0, id: sign", "schema: {k: int64}, id: types"
    config, out = lake.parts("a", *ORDERS).config(*rules), tmp_path_factory.mktemp("out")
    run = command("split", config, "--bad", out / "bad", "--good", out / "good")
    assert (run.exit_code, run.stdout.splitlines()) == (
        0,
        ["a: 3 bad rows, 2 good", "  2  key", "  2  sign", "Skipped, as they count no rows: types"],
    )
    assert pq.read_table(out / "good/a").to_pydict() == {"k": [1, 3], "v": [5, 7]}
    assert blamed(pq.read_table(out / "bad/a")) == [
        ("part.0.parquet", 1, ["sign"]),
        ("part.0.parquet", 2, ["key", "sign"]),
        ("part.1.parquet", 1, ["key"]),
    ]


def test_every_kind_is_split_or_skipped(tmp_path):
    lake = real_run.write(tmp_path)
    rules = [rule for rule in real_run.RULES if rule != "not_null: missing"]
    exact = lake.run(*rules, mode="exact", as_of="2026-03-05")
    result = dataspot.split(lake.config(*rules), as_of="2026-03-05", scheduler="sync")
    counts = Counter(
        id for sides in result.values() for ids in sides.bad["_rules"] for id in ids.as_py()
    )
    assert len(result.skipped) < len(rules) / 2
    for rule in exact.rules:
        if rule.id in result.skipped:
            assert rule.rate_of != "rows" or rule.violations is None, rule.id
        elif rule.kind != "sort_of" and rule.violations is not None:
            assert counts[rule.id] == rule.violations, rule.id


@pytest.mark.parametrize(
    "option",
    [
        "tolerance: 90%",
        "tolerance: 90%, warn_tolerance: 1%",
        "max_violations: 9",
        "per: k",
        "mode: sample",
        "max_bytes: 1",
    ],
)
def test_options_of_the_verdict_spare_no_row(lake, split, option):
    lake.parts("a", *ORDERS)
    good, bad = split(f"range: v, min: 0, {option}")
    assert (good["v"].to_pylist(), bad["v"].to_pylist()) == ([5, 7, 8], [-1, -1])


def test_a_datasets_where_decides_its_rows_but_a_rules_does_not(lake):
    lake.write({"a/day=1/x.parquet": [-1, 1], "a/day=2/x.parquet": [-2, -3, 2, 99]})
    lake.configure(where="day = 2 AND k < 99")
    result = dataspot.split(lake.config("range: k, min: 0, where: k <> -3"))
    assert result["a"].good.to_pydict() == {"k": [-3, 2], "day": [2, 2]}
    assert result["a"].bad["k"].to_pylist() == [-2]
    assert result.notes == ["Rows of a outside its `where: day = 2 AND k < 99` are on no side."]


def test_bad_rows_alone_need_no_file_outside_the_rules(lake, tmp_path_factory):
    lake.write({"a/day=1/x.parquet": b"damaged", "a/day=2/x.parquet": [-2, 2]})
    out = tmp_path_factory.mktemp("out")
    result = dataspot.split(lake.config("range: k, min: 0, where: day = 2"), bad=out)
    assert (str(result).splitlines()[0], result["a"].bad) == ("a: 1 bad row", None)
    assert pq.read_table(out / "a")["k"].to_pylist() == [-2]


def test_a_side_without_rows_still_has_the_columns(lake, split):
    lake.parts("a", *ORDERS)
    good, bad = split("not_null: k")
    assert (len(good), len(bad), bad.column_names[:3]) == (5, 0, ["k", "v", "_source_file"])
    good, bad = split("range: k, max: 0")
    assert (len(good), len(bad), good.column_names) == (0, 5, ["k", "v"])


def test_a_day_without_files_still_has_the_columns(lake, split):
    lake.write({"a/day=1/x.parquet": [-1, 1]}).configure(where="day = 2")
    good, bad = split("range: k, min: 0")
    assert (good.to_pydict(), len(bad)) == ({"k": [], "day": []}, 0)


def test_only_datasets_with_rules_or_counted_rows_are_written(lake):
    lake.parts("a", [1, 2]).parts("b", [2, 3]).parts("c", [1, 2])
    result = dataspot.split(lake.config("references: k, to: c", "set_equal: k, to: b"))
    assert {name: sides.bad["k"].to_pylist() for name, sides in result.items()} == {
        "a": [1],
        "b": [3],
    }
    result = dataspot.split(lake.config("row_count: {min: 9}", "freshness: gone, max_age: 1d"))
    assert (result["a"].good_rows, len(result.skipped)) == (2, 2)


def test_it_says_which_rules_the_removal_can_break(tmp_path):
    parent = [{"range": "id", "min": 1, "id": "sign"}, {"unique": "id"}, {"row_count": {"min": 2}}]
    child = [
        {"references": "id", "to": "parents", "id": "link"},
        {"disjoint": "x", "to": "parents", "to_columns": "id"},
    ]
    config = {"datasets": {"parents": {"rules": parent}, "children": {"rules": child}}}
    frames = {
        "parents": pa.table({"id": [0, 1]}),
        "children": pa.table({"id": [0, 7], "x": [5, 6]}),
    }
    for select in ((), "sign"):
        (note,) = dataspot.split(config, datasets=frames, select=select).notes
        assert note.startswith("Removing rows of parents can break parents.row_count, link. ")
    assert dataspot.split(config, datasets=frames, select="link").notes == []
    assert dataspot.split(config, datasets=frames, bad=tmp_path / "bad").notes == []


@pytest.mark.parametrize("later", [0, 1])
def test_the_first_key_is_good_even_if_its_file_was_written_later(lake, later):
    lake.parts("a", [1, 2], [1, 2])
    os.utime(lake.root / f"a/part.{1 - later}.parquet", (10**9, 10**9))
    result = dataspot.split(lake.config("unique: k"))
    assert result["a"].bad["_source_file"].to_pylist() == ["part.1.parquet"] * 2
    assert ("though part.0.parquet was written later" in str(result)) == (later == 0)


def test_it_says_when_rows_are_not_the_whole_failure(lake):
    lake.parts("a", [1, 2]).parts("b", [1, 2, 3])
    notes = dataspot.split(lake.config("sort_of: k, to: b", "not_null: k, where: k > 5")).notes
    assert notes[0].startswith("a.sort_of.k fails for more than single rows: the row counts differ")
    assert notes[1].startswith("a.not_null.k is inconclusive: ")


@pytest.mark.parametrize(
    ("second", "bad"),
    [({"k": [-1, 3]}, [-1]), ({"k": [5, 6], "extra": [0, 0]}, [5, 6]), ({"k": [2, 3]}, [2])],
    ids=["a check", "a misshapen file", "a repeat"],
)
def test_a_pandera_schema(lake, split, second, bad):
    schema = "columns: {k: {dtype: int64, greater_than: 0, unique: true}}\nstrict: true"
    lake.parts("a", [1, 2], second).write({"schema.yaml": schema})
    assert split("pandera: schema.yaml")[1]["k"].to_pylist() == bad
    assert lake.check("pandera: schema.yaml", mode="exact").violations == len(bad)


def test_it_says_when_a_report_counts_a_row_twice(lake):
    lake.write({"schema.yaml": "columns: {k: {dtype: int64, greater_than: 0, unique: true}}"})
    config = lake.parts("a", [-1, -1, 1]).config("pandera: schema.yaml")
    (note,) = dataspot.split(config).notes
    assert note.startswith("a.pandera has 2 bad rows, but a report gives it 3 violations")


def test_rows_that_a_schema_left_unchecked_are_never_good(lake, split):
    lake.write({"schema.yaml": "columns: {v: {dtype: int64, greater_than: 0}}"})
    lake.parts("a", {"k": [1]})
    assert [len(side) for side in split("pandera: schema.yaml")] == [0, 1]
    lake.parts("a", {"k": [1]}, {"k": [2], "v": [-1]})
    with pytest.raises(dataspot.DataError, match=r"part\.0\.parquet.*could be bad too"):
        split("pandera: schema.yaml")


def test_a_check_on_the_whole_frame_can_be_broken_by_the_removal():
    import pandera.pandas as pdr

    from dataspot.rules import Pandera

    near_mean = pdr.Check(lambda k: (k - k.mean()).abs() < 50)
    rules = [Pandera(pdr.DataFrameSchema({"k": pdr.Column(checks=near_mean)}))]
    result = dataspot.split(
        {"datasets": {"t": {"rules": rules}}}, datasets={"t": pa.table({"k": [0, 0, 99]})}
    )
    assert result["t"].bad["k"].to_pylist() == [99]
    assert "can break t.pandera" in str(result)
