"""Follows the tutorial: saves its files, runs its commands and compares what they print."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.cli.commands import dataspot

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def run(command):
    """The exit status, and all that was printed."""
    program, *arguments = shlex.split(command)
    if program == "dataspot":
        result = dataspot(*arguments)
        return result.exit_code, result.output
    program = sys.executable if program == "python" else program
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, commands_run = 0, 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.DOTALL):
        if language != "console":
            Path(re.match(r"# (\S+)\n", block)[1]).write_text(block, encoding="utf-8")
            continue
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
            if command == "echo $?":
                status, printed = 0, f"{status}\n"
            else:
                assert status == 0, "the tutorial must show the status of a command that fails"
                status, printed = run(command)
            matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
            assert matches, f"$ {command}\n{printed}"
            commands_run += 1
    assert (status, commands_run) == (0, TUTORIAL.count("\n$ "))
