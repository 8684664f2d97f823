"""`dataspot plan`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from dataspot.cli.plumbing import ERROR_STATUS, config_options, load_suite, scheduler_option, show
from dataspot.cli.progress import progress_bar
from dataspot.cli.since import load_since, since_option
from dataspot.cli.streams import prints_to_stderr
from dataspot.cli.version import reader_line

if TYPE_CHECKING:
    from dataspot.engine.forecast import CheckForecast, Forecast

FORMAT_VERSION = 1


@click.command()
@config_options
@click.option(
    "--format", type=click.Choice(["text", "json"]), default="text", help="Default: text."
)
@since_option
@scheduler_option
def plan(format: str, since: str | None, scheduler: str | None, **config: Any) -> None:
    """Show each rule's method and expected reading, from metadata alone."""
    suite, earlier = load_suite(**config), load_since(since)
    from dataspot.engine.forecast import forecast, look_at_heads_only
    from dataspot.engine.run import session

    with (
        prints_to_stderr(),
        progress_bar() as progress,
        session(suite, scheduler, progress=progress) as current,
    ):
        look_at_heads_only(current)
        rules = forecast(current, earlier)
    render = _as_json if format == "json" else _as_text
    show(render(rules, current.cost.bytes_read))
    sys.exit(ERROR_STATUS if any(rule.error for rule in rules) else 0)


def _as_json(rules: list[Forecast], bytes_read: int) -> str:
    from dataspot.formats.parquet.choice import reader_name

    entries = [asdict(rule) for rule in rules]
    for check in (check for entry in entries for check in entry["checks"]):
        del check["work"]  # The planner's own unit, which may change.
    content = {
        "format_version": FORMAT_VERSION,
        "reader": reader_name(),
        "bytes_read": bytes_read,
        "rules": entries,
    }
    return json.dumps(content, indent=2)


def _as_text(rules: list[Forecast], bytes_read: int) -> str:
    from dataspot.reports import phrases

    lines = []
    for rule in rules:
        scope = [
            phrases.count(n, noun)
            for n, noun in [(rule.rows, "row"), (rule.files, "file")]
            if n is not None
        ]
        about = "about " if rule.rows_estimated else ""
        lines.append(phrases.name(rule.id) + (f"  ({about}{' in '.join(scope)})" if scope else ""))
        lines += [f"  {phrases.prose(line)}" for line in _details(rule)]
    if errors := sum(rule.error is not None for rule in rules):
        lines += ["", f"{errors:,} of {phrases.count(len(rules), 'rule')} cannot run."]
    closing = f"Estimates are for data that passes. Planning read {phrases.size(bytes_read)}."
    return "\n".join([*lines, "", reader_line(), closing])


def _details(rule: Forecast) -> Iterator[str]:
    from dataspot.reports.phrases import count, size

    if rule.error:
        yield f"error: {rule.error}"
        return
    if rule.full_run_reason:
        yield f"in full, as {rule.full_run_reason}"
    elif rule.scope != "all":
        work = "only new and changed files" if rule.checks else "nothing to read"
        yield f"{work}; earlier runs accepted {count(rule.files_accepted, 'file')}"
    for check in rule.checks:
        name = f"{check.name}: " if check.name else ""
        yield name + _method(check)
        if check.basis != "metadata":
            yield f"why: {check.reason}"
    if rule.text_bytes:
        yield f"also: a shared pass over {size(rule.text_bytes)} of text, to find its types"
    if rule.note:
        yield f"note: {rule.note}"


def _method(check: CheckForecast) -> str:
    from dataspot.reports.phrases import count, size

    if check.basis == "metadata":
        return "metadata only"
    share = f" of {size(check.scan_bytes)}" if check.basis == "sampled" else ""
    values = "" if check.values is None else f", decodes {count(check.values, 'value')}"
    return f"{check.basis} ({check.method}): reads about {size(check.bytes)}{share}{values}"
