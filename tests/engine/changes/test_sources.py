"""`--since` on object storage, Delta and Iceberg."""

import pyarrow as pa

from tests.datasets.tables import delta_logs, iceberg_tables
from tests.datasets.tables.conftest import catalog, create  # noqa: F401

RULES = ["range: k, min: 0", "unique: k"]


def outcomes(report):
    return [(rule.verdict, rule.scope, rule.rows) for rule in report.rules]


def test_on_s3_only_the_new_object_is_fetched(lake, chain, s3):
    url = s3.upload(lake.parts("a", [1, 2], [3, 4]).root / "a")
    lake.configure(path=url, storage_options=s3.options)
    again = chain(*RULES)
    content = (lake.write({"new.parquet": [5]}).root / "new.parquet").read_bytes()
    s3.put(f"{url.removeprefix('s3://')}/part.2.parquet", content)
    s3.log.clear()
    assert outcomes(again()) == [("pass", "changes", 1)] * 2
    fetched = {path.rpartition("/")[2] for _, _, path in s3.log if path.endswith(".parquet")}
    assert fetched == {"part.2.parquet"}
    s3.put(f"{url.removeprefix('s3://')}/part.0.parquet", content)
    assert outcomes(again()) == [("pass", "changes", 1), ("fail", "changes", 1)]


def test_reports_on_s3(lake, s3, monkeypatch):
    variables = {"ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret", "REGION": "region"}
    for name, option in (variables | {"ENDPOINT_URL": "endpoint_url"}).items():
        monkeypatch.setenv(f"AWS_{name}", s3.options[option])
    folder = "s3://lake/since-reports"
    runs = [lake.parts("a", [1]).run(*RULES, since=folder, history=folder)]
    runs.append(lake.run(*RULES, since=folder))
    s3.put("lake/since.json", runs[0].render("json").encode())
    runs.append(lake.run(*RULES, since="s3://lake/since.json"))
    assert [run.rules[0].scope for run in runs] == ["all", "carried", "carried"]


def test_delta_appends_and_compaction(lake, chain):
    for key, day in enumerate([1, 1, 2]):
        delta_logs.write(lake, {"k": [key], "day": [day]}, partition_by="day")
    again = chain(*RULES)
    assert again().files_opened == 0
    delta_logs.write(lake, {"k": [100], "day": [3]})
    assert outcomes(again()) == [("pass", "changes", 1)] * 2
    delta_logs.deltalake.DeltaTable(lake.root / "a").optimize.compact()
    assert outcomes(again()) == [("pass", "changes", 2)] * 2
    delta_logs.write(lake, {"k": [100], "day": [4]})
    assert [rule.verdict for rule in again().rules] == ["pass", "fail"]


def test_a_changed_deletion_vector_is_a_changed_file(lake, chain):
    old, new = delta_logs.vector(lake, [0], "i"), delta_logs.vector(lake, [1], "i")
    lake.write({"a/f.parquet": [-1, 1], "a/g.parquet": [2]})
    table = delta_logs.describe([delta_logs.column("k")], ["deletionVectors"])
    files = delta_logs.add(lake, "f.parquet", deletionVector=old), delta_logs.add(lake, "g.parquet")
    delta_logs.log(lake, 0, *table, *files)
    again = chain(*RULES)
    removed = {"remove": {"path": "f.parquet", "deletionVector": old}}
    delta_logs.log(lake, 1, removed, delta_logs.add(lake, "f.parquet", deletionVector=new))
    assert outcomes(again()) == [("fail", "changes", 1), ("pass", "changes", 1)]


def test_iceberg_appends_and_renames(lake, chain, create):  # noqa: F811
    table = create({"k": [1, 2], "j": [-1, -1]})
    again = chain(*RULES, "sorted: j")
    table.append(pa.table({"k": [3], "j": [-1]}))
    assert outcomes(again())[:2] == [("pass", "changes", 1)] * 2
    for before, after in [("k", "was_k"), ("j", "k"), ("was_k", "j")]:
        table.update_schema().rename_column(before, after).commit()
    report = again()
    assert outcomes(report)[:2] == [("fail", "all", 3)] * 2
    assert "schema" in report.rules[0].full_run_reason


def test_an_iceberg_delete_file_orphans_old_rows(lake, chain, create):  # noqa: F811
    table = create({"k": [1, 2], "parent": [2, 2]})
    again = chain("references: parent, to: a, to_columns: k")
    deletes = iceberg_tables.manifest.DataFileContent.POSITION_DELETES
    iceberg_tables.add_deletes(lake, table, deletes)
    assert outcomes(again()) == [("fail", "all", 1)]
