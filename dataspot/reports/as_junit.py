"""JUnit XML: a suite for each dataset and a case for each rule. It fails if the gate is closed."""

from __future__ import annotations

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dataspot.reports import explanations, phrases
from dataspot.results import Findings, RuleResult

WITNESSES_SHOWN = 10
CHECKS_SHOWN = 50


def render(findings: Findings) -> str:
    by_dataset = defaultdict(list)
    for rule in findings.rules:
        by_dataset[rule.dataset].append(rule)
    root = Element("testsuites", {"name": "dataspot", **_counts(findings.rules)})
    root.set("time", f"{findings.seconds:.3f}")
    for dataset, rules in by_dataset.items():
        suite = SubElement(root, "testsuite", {"name": _whole(dataset), **_counts(rules)})
        suite.set("skipped", str(sum(_outcome(rule) == "skipped" for rule in rules)))
        # Rules share reads, so none has a time of its own; even shares keep the sum true.
        seconds_each = findings.seconds / len(findings.rules)
        suite.set("time", f"{seconds_each * len(rules):.3f}")
        properties = SubElement(suite, "properties")
        for key in (
            "verdict",
            "seed",
            "started_at",
            "as_of",
            "config_fingerprint",
            "data_fingerprint",
        ):
            SubElement(properties, "property", name=key, value=_whole(getattr(findings, key)))
        suite.extend(_case(findings, rule, seconds_each) for rule in rules)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _whole(text: str) -> str:
    # Viewers merge cases of the same name, so names are never cut.
    return phrases.printable(text, len(text))


def _outcome(rule: RuleResult) -> str | None:
    if rule.closes_gate:
        return "error" if rule.verdict == "error" else "failure"
    return "skipped" if phrases.is_warning(rule) else None


def _counts(rules: list[RuleResult]) -> dict[str, str]:
    outcomes = [_outcome(rule) for rule in rules]
    return {
        "tests": str(len(rules)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
    }


def _case(findings: Findings, rule: RuleResult, seconds: float) -> Element:
    case = Element(
        "testcase", classname=_whole(rule.dataset), name=_whole(rule.id), time=f"{seconds:.3f}"
    )
    marks = "".join(f" [{mark}]" for mark in phrases.marks(rule))
    message = f"{rule.verdict}{marks}: {phrases.prose(rule.message)}"
    outcome = _outcome(rule)
    element = SubElement(case, outcome or "system-out")
    if outcome:
        element.set("message", message)
    if rule.closes_gate:
        element.set("type", rule.verdict)
    # Some viewers show only the text, so it repeats the message.
    lines = [message, phrases.prose(rule.description or ""), phrases.rate(rule)]
    if definition := explanations.definition(rule, phrases.MAX_TEXT):
        lines.append(f"Rule: {definition}")
    named = (rule.dataset, (rule.definition or {}).get("to"))
    datasets = (d for d in findings.datasets if d.name in named and (d.path or d.where))
    lines += [f"Data of {explanations.data_checked(dataset)}" for dataset in datasets]
    lines += phrases.check_lines(rule, CHECKS_SHOWN)
    lines += explanations.evidence(rule, WITNESSES_SHOWN)
    if step := explanations.split_step(findings, [rule]):
        lines += [step.advice, f"  {step.command}"]
    element.text = "\n".join(filter(None, lines))
    return case
