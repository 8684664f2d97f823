"""Runs that are stopped or broken in mid-shuffle leave no process, spill file or half report."""

import json
import os
import pty
import signal
import time
from contextlib import suppress

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dataspot

SPILLING = """
import signal
from dataspot.engine import schedulers
from dataspot.methods import routing

schedulers._MAX_SHUFFLE_IN_MEMORY, routing.BUCKET_BYTES = 0, 2000
# A shell leaves SIGINT ignored in its background jobs, and nohup does the same for SIGHUP.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
"""
# Tasks wait for a file named `resume`: by default those that start once rows are spilled.
PAUSING = (
    SPILLING
    + """
import dataclasses, functools, os, pathlib, time
from dataspot.engine import stopping

def after_a_pause(function, *arguments):
    pathlib.Path("paused", str(os.getpid())).touch()
    while not os.path.exists("resume"):
        stopping.check_stop()
        time.sleep(0.02)
    return function(*arguments)

PAUSE_AT = "dataspot-*/*"

def start(self, tasks, *arguments, real=schedulers.LocalScheduler.start, **options):
    if list(pathlib.Path("spill").glob(PAUSE_AT)):
        pause = lambda task: functools.partial(after_a_pause, task.function)
        tasks = [dataclasses.replace(task, function=pause(task)) for task in tasks]
    return real(self, tasks, *arguments, **options)

schedulers.LocalScheduler.start = start
"""
)
COMMAND = "from dataspot.cli import main; main()"
VALIDATE = ["validate", "checks.yaml", "--report=out/report.json"]
PATIENCE_SECONDS = 120


@pytest.fixture(autouse=True)
def scattered_keys(tmp_path):
    for name in ("t", "paused", "out"):
        (tmp_path / name).mkdir()
    for number in range(2):
        pq.write_table(pa.table({"id": range(number, 9000, 2)}), tmp_path / f"t/{number}.parquet")
    (tmp_path / "checks.yaml").write_text("datasets: {t: {path: t, rules: [unique: id]}}")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class PausedRun:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        wait_until(lambda: os.listdir(folder / "paused") or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        self.workers = psutil.Process(process.pid).children(recursive=True)

    def resume(self):
        (self.folder / "resume").touch()

    def end(self):
        """Its exit status and standard error, once nothing of it is left."""
        _, said = self.process.communicate(timeout=PATIENCE_SECONDS)
        assert all(map(has_ended, self.workers))
        assert os.listdir(self.folder / "spill") == []
        return self.process.returncode, said


@pytest.fixture
def paused(python, tmp_path):
    def start(*arguments, code=COMMAND, **options):
        process = python("-c", PAUSING + code, *arguments, start_new_session=True, **options)
        return PausedRun(process, tmp_path)

    return start


def reported(folder):
    assert os.listdir(folder / "out") == ["report.json"]
    (rule,) = json.loads((folder / "out/report.json").read_text())["rules"]
    return f"{rule['verdict']}: {rule['message']}"


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
@pytest.mark.parametrize(
    ("sent", "status", "said"),
    [
        (signal.SIGINT, 130, "interrupted\n"),
        (signal.SIGTERM, 143, "terminated\n"),
        (signal.SIGHUP, 129, "terminated\n"),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGHUP"],
)
def test_a_signal_stops_the_command(paused, tmp_path, scheduler, sent, status, said):
    run = paused(*VALIDATE, "--scheduler", scheduler)
    assert bool(run.workers) == (scheduler == "processes")
    os.killpg(run.process.pid, sent)  # To the whole group, as a terminal does.
    assert run.end() == (status, said)
    assert os.listdir(tmp_path / "out") == []


def test_a_closed_terminal_takes_no_message_and_the_status_still_tells(paused):
    ours, theirs = pty.openpty()
    run = paused(*VALIDATE, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    run.process.send_signal(signal.SIGHUP)
    assert run.end() == (129, None)


def test_under_nohup_the_run_goes_on(paused, tmp_path):
    run = paused(*VALIDATE, code="signal.signal(signal.SIGHUP, signal.SIG_IGN)\n" + COMMAND)
    run.process.send_signal(signal.SIGHUP)
    run.resume()
    assert run.end() == (0, "")
    assert reported(tmp_path).startswith("pass")


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_still_ends_a_script_but_after_cleaning_up(paused, sent):
    run = paused(code="import dataspot; dataspot.validate('checks.yaml')")
    run.process.send_signal(sent)
    assert run.end() == (-sent, "")


def test_a_killed_worker_is_an_error(paused, tmp_path):
    run = paused(*VALIDATE, "--scheduler=processes")
    next(w for w in run.workers if (tmp_path / "paused" / str(w.pid)).exists()).kill()
    assert run.end() == (2, "")
    assert "a worker process was killed" in reported(tmp_path)


def test_workers_end_with_a_killed_driver(paused):
    run = paused(*VALIDATE, "--scheduler=processes")
    assert run.workers
    run.process.kill()
    wait_until(lambda: all(map(has_ended, run.workers)))


def replace_a_file(folder):
    pq.write_table(pa.table({"id": [0, 0]}), folder / "new.parquet")
    os.replace(folder / "new.parquet", folder / "t/1.parquet")


def test_a_file_replaced_before_the_shuffle_reads_it_is_an_error(paused, tmp_path):
    run = paused(*VALIDATE, code="PAUSE_AT = 'dataspot-*'\n" + COMMAND)
    replace_a_file(tmp_path)
    run.resume()
    assert run.end() == (2, "")
    assert "1.parquet: the file changed during the run" in reported(tmp_path)


def test_a_file_replaced_after_it_was_read_keeps_the_result_but_fails_verify(paused, tmp_path):
    run = paused(*VALIDATE)
    replace_a_file(tmp_path)
    run.resume()
    assert run.end() == (0, "")
    with pytest.raises(dataspot.NotVerified, match=r"1\.parquet"):
        dataspot.verify(tmp_path / "out/report.json")


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_a_full_spill_disk_is_an_error(python, tmp_path, scheduler):
    # Writes then fail in mid-file, as on a full disk. The report is small enough.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))\n"
    no_cache = "import os; os.environ['PYTHONDONTWRITEBYTECODE'] = '1'\n"
    code = SPILLING + no_cache + limit + COMMAND
    process = python("-B", "-c", code, *VALIDATE, "--scheduler", scheduler)
    assert process.communicate()[1] == ""
    assert process.returncode == 2
    assert "cannot spill to disk" in reported(tmp_path)
    assert "TMPDIR" in reported(tmp_path)
    assert os.listdir(tmp_path / "spill") == []


def test_the_progress_bar_goes_to_the_terminal_and_gives_the_cursor_back(python):
    ours, theirs = pty.openpty()
    impatient = (
        "import os; os.environ['TERM'] = 'xterm'\n"
        "from dataspot.cli import progress; progress._PATIENCE_SECONDS = 0\n"
    )
    process = python("-c", impatient + COMMAND, "validate", "checks.yaml", stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert "PASS" in process.communicate()[0]
    assert b"comparing keys" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
