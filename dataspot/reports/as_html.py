"""One HTML page with no scripts, which fetches nothing; and a fragment for notebooks."""

from __future__ import annotations

import math
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dataspot.records import record
from dataspot.reports import explanations, phrases, pictures
from dataspot.reports.file_maps import STATE_WORDS, map_files
from dataspot.results import Findings, RuleResult

WITNESSES_IN_PAGE = 1000
WITNESSES_IN_RULE = (3, 50)
RULES_UNFOLDED = 3
PICTURES_IN_PAGE = 200
RULES_IN_NOTEBOOK = 50


@record
class Chart:
    """An interval and its threshold, in percent of a linear axis from 0 to the rate `end`."""

    end: float
    lower: float
    upper: float
    threshold: float | None


def render(findings: Findings) -> str:
    sheets = (files(__package__) / "templates" / name for name in ("report.css", "pictures.css"))
    style = "".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    maps, strips = map_files(findings)
    witnessed = sum(bool(rule.witnesses) for rule in findings.rules)
    fewest, most = WITNESSES_IN_RULE
    page = _environment().get_template("report.html")
    groups = explanations.by_cause(sorted(findings.rules, key=phrases.gravity))
    indices = {id(rule): index for index, rule in enumerate(findings.rules)}
    rules = [(indices[id(rule)], rule) for group in groups for rule in group]
    drawn = [index for index, rule in rules if pictures.has_picture(rule)][:PICTURES_IN_PAGE]
    telling = [i for i, rule in rules if rule.closes_gate and (rule.witnesses or i in drawn)]
    return page.render(
        run=findings,
        rules=rules,
        same_cause={indices[id(rule)] for group in groups for rule in group[1:]},
        unfolded=telling[:RULES_UNFOLDED],
        drawn=drawn,
        maps=maps,
        strips=strips,
        witness_limit=max(fewest, min(most, WITNESSES_IN_PAGE // max(witnessed, 1))),
        style=Markup(style),
        style_hash=Markup(b64encode(sha256(style.encode()).digest()).decode()),
    )


def notebook_view(findings: Findings) -> str:
    groups = explanations.by_cause(sorted(findings.rules, key=phrases.gravity))
    rules = [(rule, rule is group[0]) for group in groups for rule in group]
    fragment = _environment().get_template("notebook.html")
    return fragment.render(run=findings, rules=rules[:RULES_IN_NOTEBOOK])


def _chart(rule: RuleResult) -> Chart | None:
    if rule.lower is None or rule.upper is None or not phrases.rate(rule):
        return None
    threshold, _ = phrases.threshold(rule)
    end = _round_up(max(rule.upper, 2 * (threshold or 0)) or 0.01)

    def along(rate: float) -> float:
        return round(100 * min(rate / end, 1), 2)

    mark = None if threshold is None else along(threshold)
    return Chart(end, along(rule.lower), along(rule.upper), mark)


def _round_up(rate: float) -> float:
    """The least of 100%, 50%, 20%, 10%, 5% and so on that is at least `rate`."""
    ends = (float(f"{digit}e-{power}") for power in range(16, 0, -1) for digit in (1, 2, 5))
    return next((end for end in ends if end >= rate), 1.0)


def _rows_not_ruled_out(rule: RuleResult) -> int | None:
    # A rate with components may be a share of another dataset's rows.
    if rule.basis != "sampled" or rule.rate_of != "rows" or rule.components:
        return None
    return math.ceil(rule.upper * rule.rows) if rule.upper and rule.rows else None


def _tone(rule: RuleResult) -> str:
    return "warn" if phrases.is_warning(rule) else rule.verdict


def _finalize(item: Any) -> Any:
    """Spells out control characters and lone surrogates in all that a template prints."""
    return phrases.printable(item) if type(item) is str else item


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.globals.update(
        say=phrases,
        explain=explanations,
        draw=pictures,
        chart=_chart,
        tone=_tone,
        rows_not_ruled_out=_rows_not_ruled_out,
        STATE_WORDS=STATE_WORDS,
    )
    return environment
