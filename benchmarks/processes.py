"""Timing whole processes, and printing what was measured."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
SUITE = PROJECT / "benchmarks" / "suite.yaml"
DATASPOT = [sys.executable, "-m", "dataspot"]
_MOST_ROUNDS = 9
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str

    @property
    def report(self):
        return json.loads(self.output)

    @property
    def memory(self):
        return f"{self.peak_bytes / 1e9:.2f} GB"


def run_once(command, **environment):
    """Any status but 0 stops the benchmark: its data is clean."""
    # An installed package has its bytecode cached, so this one must too.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=PROJECT, env=env, stdout=subprocess.PIPE) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output[:2000]}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - started, peak, output)


def measure(*commands, rounds=3):
    """Each command's best time and highest peak. They take turns, so that they meet the same noise.

    After `rounds` rounds, quick commands go on for up to nine.
    """
    runs, started = [[] for _ in commands], time.perf_counter()
    for done in range(_MOST_ROUNDS):
        if done >= rounds and time.perf_counter() - started > _PATIENCE_SECONDS:
            break
        for command, own in zip(commands, runs, strict=True):
            own.append(run_once(command))
    return [
        Run(min(run.seconds for run in own), max(run.peak_bytes for run in own), own[-1].output)
        for own in runs
    ]


def validating(folder, work, *options, config=SUITE):
    chosen = ["--select", work, "--set", f"DATA={folder}", "--format", "json"]
    return [*DATASPOT, "validate", config, *chosen, *options]


def heading(*cells):
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
