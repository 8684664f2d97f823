"""The command that hands over every bad row of a run's failed rules."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

from dataspot.results import SECRET_NAME, Findings, RuleResult

_FOLDER = "bad-rows"
_MAX_SELECTION_CHARACTERS = 2000


def split_command(run: Findings, rules: Sequence[RuleResult]) -> str | None:
    """One line for a POSIX shell, or for Python if only Python can name the run's config or data.

    None if no rule among these failed on rows.
    """
    select = [rule.id for rule in rules if rule.verdict == "fail" and rule.has_bad_rows]
    if not select:
        return None
    if len(select) > 1 and sum(map(len, select)) > _MAX_SELECTION_CHARACTERS:
        select = run.invocation.select
    config, variables = run.invocation.config, _variables(run)
    datasets = {name: repr(paths) for name, paths in run.invocation.paths.items()}
    datasets |= {dataset.name: "..." for dataset in run.datasets if dataset.format == "frame"}
    if config is not None and not datasets:
        words = ["dataspot", "split", config, "--bad", _FOLDER, "--as-of", run.as_of]
        words += [word for name in variables for word in ("--set", f"{name}={variables[name]}")]
        words += [word for name in select for word in ("--select", name)]
        return " ".join(map(_for_shell, words))
    arguments = ["..." if config is None else repr(config), f"bad={_FOLDER!r}"]
    if datasets:
        given = ", ".join(f"{name!r}: {value}" for name, value in datasets.items())
        arguments.append(f"datasets={{{given}}}")
    options = {"as_of": run.as_of, "variables": variables, "select": select}
    arguments += [f"{name}={value!r}" for name, value in options.items() if value]
    return f"dataspot.split({', '.join(arguments)})"


def _variables(run: Findings) -> dict[str, str]:
    """Without secrets, and without the dates that follow from the run's time."""
    implied = {}
    with suppress(ValueError, OverflowError):
        today = date.fromisoformat(run.as_of[:10])
        implied = {"TODAY": str(today), "YESTERDAY": str(today - timedelta(days=1))}
    return {
        name: value
        for name, value in run.invocation.variables.items()
        if implied.get(name) != value and not SECRET_NAME.search(name)
    }


def _for_shell(word: str) -> str:
    """Control characters are spelled out, so that the command is one line and safe to print."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(map(_escaped, word)) + "'"


def _escaped(character: str) -> str:
    if character.isprintable() and character not in "\\'":
        return character
    try:
        encoded = os.fsencode(character)
    except UnicodeEncodeError:
        encoded = character.encode(errors="surrogatepass")
    return "".join(f"\\{byte:03o}" for byte in encoded)
