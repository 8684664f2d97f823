import pytest

from dataspot.formats.text import lines
from dataspot.rules.not_null import NotNull
from tests.config.command import as_json, config_of, run, save

PASSES, FAILS, BREAKS = "not_null: id", "unique: id", "unique: absent"
UNDECIDED = "{sorted: id, where: id > 9}"


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "data/day=2026-03-01/a.parquet", {"id": [1, 2]})
    save(tmp_path / "data/day=2026-03-02/a.parquet", {"id": [3, 3]})
    return tmp_path


@pytest.mark.parametrize(
    ("rules", "status"),
    [
        ([PASSES], 0),
        ([PASSES, UNDECIDED], 3),
        ([PASSES, UNDECIDED, FAILS], 1),
        ([PASSES, UNDECIDED, FAILS, BREAKS], 2),
        (["{unique: id, severity: warn}", "{sorted: id, where: id > 9, severity: warn}"], 0),
        (["{unique: absent, severity: warn}"], 2),
    ],
)
def test_exit_status(folder, rules, status):
    assert run("validate", config_of(folder, *rules)).exit_code == status


def test_select_as_of_and_set(folder, monkeypatch):
    monkeypatch.setenv("COLUMN", "absent")
    daily = "unique: ${COLUMN}\n        where: day = '${YESTERDAY}'\n        tags: daily"
    flags = config_of(folder, daily, BREAKS), "--select", "daily", "--set", "COLUMN=id", "--as-of"
    assert run("validate", *flags, "2026-03-02").exit_code == 0
    assert run("validate", *flags, "2026-03-03T06:00Z").exit_code == 1
    assert run("validate", *flags, "2026-03-04").exit_code == 3


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--select", "nothing"], "Known ids, tags and datasets: d.not_null.id"),
        (["--select", ""], "no rule has the id, tag or dataset ''"),
        (["--as-of", "yesterday"], "like 2026-03-01"),
        (["--set", "NAME"], "NAME=VALUE"),
        (["--mode", "fast"], "'exact'"),
        (["--scheduler", "thread"], "threads"),
        (["--formt", "json"], "--format"),
    ],
)
def test_a_wrong_flag(folder, flags, words):
    result = run("validate", config_of(folder, PASSES), *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_path_that_matches_nothing_names_its_line(folder):
    result = run("validate", config := config_of(folder, PASSES, path="dta"))
    assert result.exit_code == 2
    assert f"{config}, line 2: no data file matches" in result.stdout


def test_ten_times_the_csv_is_ten_times_the_reading_in_batches_no_larger(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "PIECE_BYTES", 1 << 16)
    batches, violates = [], NotNull.violates
    monkeypatch.setattr(
        NotNull, "violates", lambda rule, table: batches.append(len(table)) or violates(rule, table)
    )
    config, measured = config_of(tmp_path, "not_null: id", path="a.csv"), []
    for rows in (20_000, 200_000):
        save(tmp_path / "a.csv", "id,name\n" + "1234567,abcdefg\n" * rows)
        measured.append((as_json("validate", config)["bytes_read"], max(batches)))
    (read, largest), (read_tenfold, largest_tenfold) = measured
    assert read_tenfold == pytest.approx(10 * read, rel=0.01)
    assert largest_tenfold == largest < 10_000


CSV = """\
id,customer,country,total,day
1,"Müller, Zoë",NO,1250.50,2026-03-01
2,Ann Lee,NA,19.99,2026-03-02
2,José Díaz,ES,-4.25,2026-04-13
"""
CSV_RULES = (
    "unique: id",
    "{range: total, min: 0, max: 1000}",
    "{range: day, max: 2026-03-31}",
    "{accepted_values: country, values: [NO, NA, ES]}",
    "{accepted_values: customer, values: ['Müller, Zoë', José Díaz]}",
)
SEMICOLONS = CSV.replace(",", ";").replace("; ", ", ")
DAY_FIRST = CSV.replace("2026-03-01", "01/03/2026").replace("2026-03-02", "02/03/2026")


def csv_report(folder, content, options="{}"):
    save(folder / "a.csv", content)
    config = config_of(folder, *CSV_RULES, path="a.csv", keys=f"    csv: {options}\n")
    return as_json("validate", config)["rules"]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", ",,\n") + ",,,,,,\n\n",
        CSV.rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Orders\n\n" + CSV,
    ],
)
def test_a_csv_as_people_save_it(tmp_path, content):
    assert [rule["violations"] for rule in csv_report(tmp_path, content)] == [1, 2, 1, 0, 1]


@pytest.mark.parametrize(
    ("content", "key", "value"),
    [
        (CSV.encode("cp1252"), "encoding", "cp1252"),
        (CSV.encode("utf-16-le"), "encoding", "utf-16-le"),
        (SEMICOLONS.replace(".", ","), "decimal_mark", "','"),
        (CSV.replace("1250.50", '"1,250.50"'), "thousands", "','"),
        (CSV.replace("19.99", "n/a"), "null_values", "n/a"),
        (DAY_FIRST, "date_formats", "'%d/%m/%Y'"),
    ],
)
def test_an_ambiguous_csv_names_the_key_that_settles_it(tmp_path, content, key, value):
    errors = [r["message"] for r in csv_report(tmp_path, content) if r["verdict"] == "error"]
    assert errors
    assert all("a.csv, line " in message and key in message for message in errors)
    settled = csv_report(tmp_path, content, f"{{{key}: {value}}}")
    assert [rule["violations"] for rule in settled] == [1, 2, 1, 0, 1]
