import json
import os
import signal
import socket
import sys
import time
from operator import itemgetter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import dataspot
from dataspot.cli import main
from dataspot.engine import exchange
from dataspot.engine.cluster import ClusterScheduler
from dataspot.engine.connecting import open_scheduler
from dataspot.engine.parcels import pack, unpack
from dataspot.engine.schedulers import Task
from dataspot.rules import NotNull, Range, Sorted, Unique

LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
QUIET = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": 50, **LOOPBACK}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **QUIET) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def rules_on(*rules):
    return {"datasets": {"t": {"rules": list(rules)}}}


def tasks_on(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_results_equal_local_ones_and_nothing_stays(client, config, findings, many_buckets):
    local = dataspot.validate(config, seed=3, scheduler="sync")
    assert findings(dataspot.validate(config, seed=3, scheduler=client)) == findings(local)
    while tasks_on(client):
        time.sleep(0.05)


def test_a_split_equals_a_local_one(client, config, tmp_path):
    local = dataspot.split(config, scheduler="sync")["orders"]
    dataspot.split(config, bad=tmp_path / "bad", good=tmp_path / "good", scheduler=client)
    assert pq.read_table(tmp_path / "good/orders") == local.good
    assert pq.read_table(tmp_path / "bad/orders") == local.bad
    frames = {"t": dd.from_pandas(pd.DataFrame({"k": [1, 2, 1], "v": [4, 5, 6]}), npartitions=2)}
    sides = dataspot.split(rules_on(Unique("k")), datasets=frames, scheduler=client)["t"]
    assert (sides.good["v"].to_pylist(), sides.bad["v"].to_pylist()) == ([4, 5], [6])


def test_the_command_takes_an_address(client, config, tmp_path):
    spec = {"path": str(config["datasets"]["orders"]["path"]), "rules": [{"unique": "id"}]}
    (path := tmp_path / "checks.yaml").write_text(json.dumps({"datasets": {"t": spec}}))
    command = ["validate", str(path), "--format=json", "--scheduler", client.scheduler.address]
    (rule,) = json.loads(CliRunner().invoke(main, command).stdout)["rules"]
    assert rule["violations"] == dataspot.validate(path).results[0].violations > 0


def test_a_dask_frame_stays_on_the_ambient_cluster(client, findings, tmp_path):
    def partition(number):
        with (tmp_path / "calls").open("a") as log:
            print(os.getpid(), file=log)
        return pd.DataFrame({"id": np.random.default_rng(number).integers(10**6, size=5000)})

    frame = dd.from_map(partition, range(12), meta={"id": int})
    config = rules_on(
        Unique("id"),
        Sorted("id", mode="exact"),
        Range("id", min=10_000, tolerance="2%", mode="sample"),
        NotNull("id", mode="sample", max_bytes="1GB"),
    )
    with client.as_current():
        report = dataspot.validate(config, datasets={"t": frame}, seed=1)
    pids = (tmp_path / "calls").read_text().split()
    assert len(pids) == 12
    assert str(os.getpid()) not in pids
    assert findings(report) == findings(dataspot.validate(config, datasets={"t": frame}, seed=1))


def test_persisted_and_shuffled_frames_beside_one_in_memory(client):
    persisted = client.persist(dd.from_pandas(pd.DataFrame({"id": range(100)}), npartitions=4))
    datasets = {"t": persisted.shuffle("id"), "known": pa.table({"id": range(93)})}
    config = rules_on({"references": "id", "to": "known"})
    (result,) = dataspot.validate(config, datasets=datasets, scheduler=client).results
    assert (result.rows, result.violations) == (100, 7)
    assert client.compute(persisted["id"].sum()).result() == 4950


def test_a_killed_worker_changes_nothing(client, config, findings, many_buckets, monkeypatch):
    frame = dd.from_pandas(pd.DataFrame({"customer": map(str, range(1000))}), npartitions=2)
    options = {"datasets": {"customers": frame}, "seed": 5}
    local, deliver, killed = dataspot.validate(config, **options), exchange.deliver, []

    def kill_between_the_stages_of_a_shuffle(inputs, submit):
        if not killed and inputs and inputs[0]:
            future = inputs[0][0].future
            (holder, *_) = client.who_has([future])[future.key]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return deliver(inputs, submit)

    monkeypatch.setattr("dataspot.engine.cluster.deliver", kill_between_the_stages_of_a_shuffle)
    assert findings(dataspot.validate(config, scheduler=client, **options)) == findings(local)
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()


def test_ctrl_c_frees_the_cluster_and_leaves_the_client_usable(
    client, config, many_buckets, monkeypatch
):
    start = ClusterScheduler.start

    def interrupt_a_shuffle(self, tasks, *options):
        handles = start(self, tasks, *options)
        if tasks and tasks[0].inputs:
            raise KeyboardInterrupt
        return handles

    monkeypatch.setattr(ClusterScheduler, "start", interrupt_a_shuffle)
    datasets = {"t": config["datasets"]["orders"]["path"]}
    # Holding on to the traceback, as a notebook does, must not hold on to the tasks.
    with pytest.raises(KeyboardInterrupt) as _kept:
        dataspot.validate(rules_on(Unique("id")), datasets=datasets, scheduler=client)
    while tasks_on(client):
        time.sleep(0.05)
    assert client.submit(abs, -1).result() == 1


def test_a_users_rule_runs_on_workers(client):
    class Elsewhere(dataspot.RowRule):
        kind = "elsewhere"
        driver: int

        def violates(self, table):
            return pc.equal(table["id"], 0 if os.getpid() != self.driver else -1)

    config, datasets = rules_on(Elsewhere("id", driver=os.getpid())), {"t": pa.table({"id": [0]})}
    assert dataspot.validate(config, datasets=datasets, scheduler=client).verdict == "fail"
    with client.as_current():  # A frame in memory is not worth sending.
        assert dataspot.validate(config, datasets=datasets).verdict == "pass"


def test_a_module_that_workers_lack_is_named(client, tmp_path, monkeypatch):
    source = "import dataspot\nclass Mine(dataspot.RowRule):\n    kind = 'mine'\n"
    (tmp_path / "only_here.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    config = rules_on(__import__("only_here").Mine("id"))
    report = dataspot.validate(config, datasets={"t": pa.table({"id": [0]})}, scheduler=client)
    assert "a worker cannot load" in report.results[0].message
    assert "only_here" in report.results[0].message


def test_a_large_shuffle_takes_far_fewer_tasks_than_pieces(client, monkeypatch):
    monkeypatch.setattr(exchange, "_MOST_DIRECT_PIECES", 0)
    scheduler, sources, buckets = open_scheduler(client), 9, 37
    rows = [[(source, bucket) for bucket in range(buckets)] for source in range(sources)]
    handles = scheduler.start([Task(row.copy) for row in rows], "")
    tasks = [
        Task(lambda *pieces: pieces, scheduler.derive(itemgetter(bucket), handles))
        for bucket in range(buckets)
    ]
    submitted, submit = [], scheduler._submit
    monkeypatch.setattr(
        scheduler, "_submit", lambda *a, **k: submitted.extend(a[1]) or submit(*a, **k)
    )
    assert scheduler.run(tasks, "") == list(zip(*rows, strict=True))
    assert len(submitted) - buckets < sources * buckets / 2
    scheduler.close()


def test_a_piece_travels_without_the_rest_of_its_table():
    piece = pa.table({"id": np.arange(10**6)})[500:510]
    assert sys.getsizeof(pack([piece])) < 2000
    assert unpack(pack([piece])) == [piece]


def test_a_file_that_a_worker_cannot_see(client):
    with pytest.raises(dataspot.DataError, match="does not see this file"):
        open_scheduler(client).require_visible("/only/on/the/driver.parquet")


def test_workers_without_this_dataspot(client, config):
    client.run(exec, "import dataspot.version as v; v.real, v.__version__ = v.__version__, '0'", {})
    try:
        with pytest.raises(dataspot.ConfigError, match=r"worker .* has dataspot 0\."):
            dataspot.validate(config, scheduler=client)
        client.run(exec, "import dataspot.version as v; del v.__version__", {})
        with pytest.raises(dataspot.ConfigError, match=r"worker .* has no dataspot"):
            dataspot.validate(config, scheduler=client)
    finally:
        client.run(exec, "import dataspot.version as v; v.__version__ = v.real", {})


def test_an_unreachable_scheduler(config, monkeypatch):
    monkeypatch.setenv("DATASPOT_CLUSTER_TIMEOUT", "0.5s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(dataspot.ConfigError, match="cannot reach the Dask scheduler"):
            dataspot.validate(config, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_cluster_without_workers(config, monkeypatch):
    monkeypatch.setenv("DATASPOT_CLUSTER_TIMEOUT", "1s")
    with (
        LocalCluster(n_workers=0, **QUIET) as empty,
        pytest.raises(dataspot.ConfigError, match="has no workers"),
    ):
        dataspot.validate(config, scheduler=empty)


def test_a_cluster_that_loses_every_worker(monkeypatch):
    monkeypatch.setattr("dataspot.engine.cluster._RESTART_PATIENCE", 0.01)
    with LocalCluster(n_workers=1, processes=False, protocol="tcp://", **QUIET) as cluster:
        scheduler = open_scheduler(cluster)
        cluster.scale(0)
        while cluster.scheduler.workers:
            time.sleep(0.05)
        with pytest.raises(dataspot.DataError, match="lost all its workers"):
            scheduler.run([Task(int)], "")
        scheduler.close()
