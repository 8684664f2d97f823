"""`dataspot lint`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from dataspot.cli.plumbing import complain, config_options, load_suite, show
from dataspot.errors import ConfigError

if TYPE_CHECKING:
    from dataspot.engine.suite import Entry


@click.command()
@config_options
def lint(**config: Any) -> None:
    """Check CONFIG without touching its data, and list its rules' ids."""
    from dataspot.reports import phrases

    suite = load_suite(**config)
    for entry in suite.entries:
        suite.require_row_order(entry)
        # A run reports this only once it has found rows to sample.
        if entry.rule.mode == "sample":
            _refuse_scan(entry)
    used = {name for e in suite.entries for name in (e.dataset, *e.rule.other_datasets)}
    for name, place in suite.places.items():
        if name not in used and not config["select"]:
            complain(f"warning: {place}: no rule checks or uses dataset {name!r}")
    ids = [phrases.name(entry.id) for entry in suite.entries]
    totals = f"{phrases.count(len(ids), 'rule')} on {phrases.count(len(used), 'dataset')}"
    show("\n".join([*ids, "", f"The config is valid: {totals}."]))


def _refuse_scan(entry: Entry) -> None:
    from dataspot.rules.own_options import built_in

    for key in ("tolerance", "warn_tolerance"):
        if built_in(entry.rule, key) == 0:
            cause = "`mode: sample` cannot show that no row violates"
            raise ConfigError(cause, entry.place, f"Remove `{key}: 0`, or use `mode: auto`.")
    if built_in(entry.rule, "max_violations") is not None:
        cause = "`mode: sample` cannot count the violations"
        raise ConfigError(cause, entry.place, "Remove `max_violations`, or use `mode: auto`.")
