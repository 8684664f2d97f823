import gzip

import numpy as np
import pytest

from dataspot.storage.files import Meter
from tests.config.command import as_json, config_of, run, save

ROWS = 1_500_000
FEW_DRAWS = "defaults: {detect: 20%}\n"
RULES = (
    "{range: id, min: 0}",
    "unique: id",
    "sorted: id",
    "{references: shop, to: shops}",
    "{not_null: id, tolerance: 0}",
    "{order_consistent: [id, shop], tolerance: 90%}",
    "row_count: {min: 1}\n  shops: shops.csv",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    for day in range(4):
        ids = np.arange(day * ROWS, (day + 1) * ROWS)
        path = folder / f"data/day={day}/a.parquet"
        options = {"max_rows_per_page": 1000, "use_dictionary": False, "compression": "zstd"}
        save(path, {"id": ids.astype("int32"), "shop": (ids % 7).astype("int8")}, **options)
    save(folder / "shops.csv", "shop\n" + "".join(f"{shop}\n" for shop in range(7)))
    return folder


def test_it_foretells_the_run(folder):
    config = config_of(folder, *RULES, head=FEW_DRAWS)
    planned, done = as_json("plan", config)["rules"], as_json("validate", config)["rules"]
    assert {rule["basis"] for rule in done} == {"sampled", "exact", "metadata"}
    for plan, rule in zip(planned, done, strict=True):
        (check,) = plan["checks"]
        assert (plan["id"], plan["rows"], plan["files"]) == (rule["id"], 4 * ROWS, 4)
        assert (check["basis"], check["method"]) == (rule["basis"], rule["method"])
        decoded = rule["cost"]["rows_decoded"]
        if rule["kind"] == "references":  # Nobody knows how many values its CSV holds.
            assert check["values"] is None
        elif rule["basis"] == "sampled":  # The run also hunts, and pages vary in size.
            assert check["values"] / 4 <= decoded <= ROWS / 2
        else:
            assert check["values"] == decoded


def test_it_decodes_nothing_even_for_a_rule_that_needs_a_pass_to_choose(folder, monkeypatch):
    decoded = []
    monkeypatch.setattr(Meter, "count_decoded", lambda self, values: decoded.append(values))
    rules = *RULES[:3], "{set_equal: id, across: shop}", "{references: id, to: d}"
    plan = as_json("plan", config_of(folder, *rules, head=FEW_DRAWS))
    assert sum(decoded) == 0
    assert [bool(rule["checks"]) for rule in plan["rules"]] == [True, True, True, False, True]
    assert "first pass" in plan["rules"][3]["note"]


def test_it_follows_filters_and_the_mode(folder):
    config = config_of(folder, "{unique: id, where: day = 2}")
    (rule,) = as_json("plan", config, "--mode", "exact")["rules"]
    assert (rule["files"], rule["rows"], rule["checks"][0]["basis"]) == (1, ROWS, "exact")


def test_the_text_says_why(folder):
    result = run(
        "plan",
        config_of(folder, RULES[0], "{unique: id, tolerance: 0, max_bytes: 1kB}", head=FEW_DRAWS),
    )
    assert result.exit_code == 0
    for words in (
        "d.range.id  (6,000,000 rows in 4 files)\n  sampled (rows): reads about",
        "times cheaper than a scan",
        "why: only a scan can show",
        "note: likely to stop at `max_bytes`",
    ):
        assert words in result.stdout


def test_a_rule_that_cannot_run_gives_status_2_and_spares_the_others(folder):
    result = run("plan", config_of(folder, "unique: idd", "row_count: {min: 1}"))
    assert result.exit_code == 2
    assert "Did you mean 'id'?" in result.stdout
    assert "metadata only" in result.stdout


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl"])
def test_it_reads_only_the_head_of_a_text_file(tmp_path, name):
    numbers = np.random.default_rng(0).integers(10**15, size=150_000).tolist()
    if name == "a.jsonl":
        text = "".join(f'{{"id": {n}}}\n' for n in numbers) + '{"id": 1, "late": 1}\n'
    else:
        text = "id,late\n" + "".join(f'{n},"two\nlines"\n' for n in numbers)
    content = gzip.compress(text.encode(), 1) if name.endswith("gz") else text.encode()
    save(tmp_path / name, content)
    plan = as_json("plan", config_of(tmp_path, "not_null: [id, late]", path=name))
    (rule,) = plan["rules"]
    assert plan["bytes_read"] < 200_000 < len(content) / 5
    assert (rule["error"], rule["rows"], rule["text_bytes"]) == (None, None, len(content))
    assert (rule["checks"][0]["method"], rule["checks"][0]["bytes"]) == ("scan", len(content))
