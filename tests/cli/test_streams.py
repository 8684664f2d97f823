import json
import os
import subprocess
import sys

import pytest

MODULE = "print('imported')\ndef same(table):\n    print('called', flush=True)\n    return table\n"
RULE = "{recompute: v, to: a, key: k, oracle: 'chatty:same'}"


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_what_an_oracle_prints_stays_out_of_the_report(tmp_path, scheduler):
    (tmp_path / "chatty.py").write_text(MODULE)
    (tmp_path / "a.csv").write_text("k,v\n1,2\n")
    (tmp_path / "c.yaml").write_text(f"datasets: {{a: {{path: a.csv, rules: [{RULE}]}}}}")
    command = [sys.executable, "-m", "dataspot", "validate", tmp_path / "c.yaml"]
    flags = ["--format", "json", "--scheduler", scheduler]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert json.loads(done.stdout)["verdict"] == "pass"
    assert {"imported", "called"} <= set(done.stderr.split())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("k\n1\n")
    (tmp_path / "c.yaml").write_text("datasets: {a: {path: a.csv, rules: [unique: k]}}")
    command = [sys.executable, "-m", "dataspot", "validate", tmp_path / "c.yaml"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: standard output: cannot write: No space left")
