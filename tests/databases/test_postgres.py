"""Kinds of tables, and what makes a run safe on a production server."""

import threading

import pytest
from distributed import Client, LocalCluster

from dataspot.config.loader import load
from dataspot.engine.run import run_suite, session
from dataspot.errors import DataError
from dataspot.formats.databases.postgres_server import Server
from tests.engine.test_cluster import QUIET
from tests.postgres import PASSWORD
from tests.rules.worlds import patched

PARTITIONED = """
    CREATE TABLE a (id int PRIMARY KEY, k int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF a FOR VALUES FROM (0) TO (10);
    CREATE TABLE none PARTITION OF a FOR VALUES FROM (10) TO (20);
    CREATE TABLE rest PARTITION OF a DEFAULT PARTITION BY HASH (id);
    CREATE TABLE high (k int, id int NOT NULL);
    ALTER TABLE rest ATTACH PARTITION high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO a VALUES (1, 5), (2, 6), (21, 5), (22, -1)
"""
ACTIVITY = "FROM pg_stat_activity WHERE application_name = 'dataspot'"


def fill(shop, rows=10):
    shop.sql(f"CREATE TABLE a AS SELECT n AS k FROM {shop.numbers(rows)}")


@pytest.mark.parametrize("mode", ["exact", "sample"])
def test_partitions_are_one_table_though_their_ctids_repeat(postgres, mode):
    postgres.sql(PARTITIONED)
    twins, negative, keys = postgres.run(
        "unique: k", "range: k, min: 0", "unique: id", mode=mode
    ).rules
    assert [(w.values["id"], w.other.values["id"]) for w in twins.witnesses] == [(21, 1)]
    assert [(w.file, w.values) for w in negative.witnesses] == [("a", {"id": 22, "k": -1})]
    assert (keys.verdict, keys.method == "index lookup") == ("pass", mode == "sample")


def test_a_table_includes_its_heirs(postgres):
    fill(postgres)
    postgres.sql("CREATE TABLE heir (more int) INHERITS (a); INSERT INTO heir VALUES (1, 0)")
    assert postgres.violations("unique: k") == [1]


def test_a_materialized_view_is_sampled(postgres):
    postgres.sql(f"CREATE MATERIALIZED VIEW a AS SELECT n AS k FROM {postgres.numbers(9)}")
    assert postgres.check("range: k, min: 1", mode="sample").verdict == "pass"


@pytest.mark.parametrize("grant", ["SELECT", "SELECT (id, k)"])
def test_a_user_who_may_not_read_partitions_scans_the_parent(postgres, grant):
    postgres.sql(PARTITIONED)
    postgres.as_reader(f"GRANT {grant} ON a TO reader")
    result = postgres.check("range: k, min: 0")
    assert (result.violations, result.witnesses[0].values["id"]) == (1, 22)
    assert "no addresses" in postgres.check("range: k, min: 0", mode="sample").message


def test_row_level_security_is_not_bypassed_through_partitions(postgres):
    postgres.sql(PARTITIONED)
    postgres.sql("ALTER TABLE a ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON a USING (id < 22)")
    postgres.as_reader("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
    result = postgres.check("range: k, min: 0")
    assert (result.verdict, result.rows) == ("pass", 3)


def test_a_missing_privilege_is_an_error_for_that_table_alone(postgres):
    fill(postgres)
    postgres.sql("CREATE TABLE b (k int)")
    postgres.as_reader("GRANT SELECT ON a TO reader")
    refused, allowed = postgres.run("disjoint: k, to: b", "unique: k").rules
    assert (refused.verdict, allowed.verdict) == ("error", "pass")
    assert "permission denied for table b" in refused.message


@pytest.mark.parametrize("name", ["public.Big.one", 'public."Big.one"', '"Big.one"', "Big.one"])
def test_a_table_is_named_with_or_without_its_schema_and_quotes(postgres, name):
    postgres.sql('CREATE TABLE "Big.one" AS SELECT 1 AS k')
    assert postgres.violations("unique: k", table=name) == [0]


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_every_connection_reads_the_snapshot_of_the_runs_start(postgres, scheduler):
    fill(postgres, 3000)
    postgres.sql("CREATE TABLE b AS TABLE a")
    config = postgres.config("set_equal: k, to: b", "row_count: {min: 3000, max: 3000}")
    with (
        patched({"FEW_ADDRESSES": 500, "_SMALLEST_TASK": 1}),
        session(load(config, mode="exact"), scheduler) as current,
    ):
        current.catalog.source("a")
        postgres.sql("UPDATE a SET k = -k; DELETE FROM b WHERE k > 9; INSERT INTO a VALUES (0)")
        postgres.sql("VACUUM a, b")
        assert run_suite(current, "1").verdict == "pass"


def test_tables_are_locked_against_rewrites_before_they_are_first_read(postgres):
    fill(postgres)
    postgres.sql("CREATE TABLE b (k int); SET lock_timeout = 10")
    with session(load(postgres.config("disjoint: k, to: b")), "sync") as current:
        current.catalog.source("a")
        with pytest.raises(Exception, match="lock timeout"):
            postgres.sql("TRUNCATE b")


def test_a_view_that_is_refreshed_before_it_is_locked_is_an_error(postgres):
    fill(postgres)
    postgres.sql("CREATE MATERIALIZED VIEW b AS TABLE a")
    with session(load(postgres.config("disjoint: k, to: b")), "sync") as current:
        current.catalog.source("a")
        postgres.sql("REFRESH MATERIALIZED VIEW b")
        assert "replaced as the run began" in run_suite(current, "1").rules[0].message


def test_a_view_cannot_write(postgres):
    postgres.sql("CREATE SEQUENCE s; CREATE VIEW a AS SELECT nextval('s') AS k")
    assert "read-only transaction" in postgres.check("unique: k").message


def test_a_view_whose_rows_keep_changing_is_an_error(postgres):
    postgres.sql(
        f"CREATE VIEW a AS SELECT n AS k FROM {postgres.numbers(50_000)} WHERE random() < 0.5"
    )
    messages = [postgres.check("range: k, min: 0").message for _ in range(4)]
    assert any("differ from one query to the next" in message for message in messages)


def test_a_failed_statement_costs_other_rules_nothing(postgres):
    postgres.sql(f"CREATE VIEW a AS SELECT n AS k, 1 / (n - 500) AS x FROM {postgres.numbers(900)}")
    broken, sound = postgres.run("not_null: x", "not_null: k").rules
    assert (broken.verdict, sound.verdict) == ("error", "pass")
    assert "division by zero" in broken.message


def test_slow_statements_and_locks_time_out(postgres):
    postgres.sql("CREATE VIEW slow AS SELECT 1 AS k FROM pg_sleep(60)")
    slow = postgres.check("unique: k", table="slow", timeout="0.5s")
    assert "raise the dataset's `timeout`" in slow.message
    fill(postgres)
    postgres.sql("BEGIN; LOCK a")
    with patched({"_LOCK_SECONDS": 0.05}):
        assert "exclusive lock" in postgres.check("unique: k").message


def test_a_lost_connection_is_an_error(postgres):
    fill(postgres)
    with session(load(postgres.config("unique: k")), "sync") as current:
        current.catalog.source("a")
        assert postgres.sql(f"SELECT pg_terminate_backend(pid, 9000) {ACTIVITY}") == [(True,)]
        assert run_suite(current, "1").verdict == "error"


def test_losing_the_connection_that_holds_the_locks_is_noticed(postgres):
    server = Server(postgres.url, 2, 60)
    server.take_snapshot([])
    with server.connect() as first, server.connect() as second:
        postgres.sql(
            f"SELECT pg_terminate_backend({first.rows('SELECT pg_backend_pid()')[0][0]}, 9000)"
        )
        assert second.rows("SELECT 1") == [(1,)]
    with pytest.raises(DataError):
        server.check_snapshot()
    server.close()


def test_connections_are_bounded_and_closed(postgres):
    server, seen = Server(postgres.url, 2, 60), []
    server.take_snapshot([])

    def read():
        with server.connect() as connection:
            seen.append(connection.rows("SELECT pg_backend_pid() FROM pg_sleep(0.2)")[0])

    threads = [threading.Thread(target=read) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(seen), len(set(seen))) == (5, 2)
    server.close()
    postgres.wait_for_no_connection()


@pytest.mark.parametrize(
    "change",
    [
        lambda url: url,
        lambda url: url.replace("owner", "stranger"),
        lambda url: f"{url}_elsewhere",
        lambda url: url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}",
        lambda url: url.replace(f":{PASSWORD}", "") + f"?password=a&{PASSWORD}",
    ],
)
def test_the_password_is_in_no_report(postgres, monkeypatch, change):
    fill(postgres)
    monkeypatch.setenv("DATABASE_URL", change(postgres.url))
    for url in ("${DATABASE_URL}", change(postgres.url)):
        report = postgres.run("unique: k", "not_null: absent", database=url)
        rendered = [report.render(form) for form in ("text", "json", "markdown", "junit", "html")]
        assert PASSWORD not in "".join(
            [*rendered, repr(load(postgres.folder / "gate.yaml").datasets)]
        )


def test_a_cluster_reads_the_snapshot_and_keeps_no_password_in_its_logs(postgres, caplog):
    fill(postgres, 3000)
    postgres.sql("INSERT INTO a VALUES (1)")
    caplog.set_level("DEBUG", "distributed")
    with (
        patched({"FEW_ADDRESSES": 500, "_SMALLEST_TASK": 1}),
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **QUIET) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert postgres.violations("unique: k", scheduler=client) == [1]
        story = str(list(cluster.scheduler.transition_log))
    assert "dataspot_run" in story
    assert PASSWORD not in story + caplog.text
