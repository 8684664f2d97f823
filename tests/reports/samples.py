"""Made-up findings for the report tests."""

import random
from dataclasses import replace

from dataspot.results import (
    Component,
    Cost,
    DatasetRecord,
    Distributions,
    FileRecord,
    Findings,
    Invocation,
    PastVerdict,
    RuleResult,
    SeriesPoint,
    TopValue,
    ValueShare,
    Witness,
    gate_verdict,
)

MARKUP = (
    "<script>document.title='ran'</script><img src=x onerror=alert(1)></style></svg>\"'&amp; "
    "]]> <!-- [link](http://127.0.0.1:9/) **bold** `tick` ``` a|b\\|c @someone :tada: $x$ {{ 7*7 }}"
)
CONTROLS = "\x1b[2J\x00\x07\r\n\x9b\u202e\u2028\ufffe\udcff"


def rule(verdict="pass", id="orders.unique.order_id", **fields):
    return RuleResult(**{"kind": "unique", "dataset": "orders", **fields}, id=id, verdict=verdict)


def dataset(names, name="orders"):
    return DatasetRecord(
        name, "parquet", [FileRecord(n, 95_000_000, "1", 5_000_000) for n in names]
    )


def run(*rules, **fields):
    defaults = {
        "verdict": gate_verdict(list(rules)),
        "seed": "811",
        "version": "0.1.0",
        "started_at": "2026-03-01T06:00:12+00:00",
        "as_of": "2026-03-01T06:00:12+00:00",
        "seconds": 2.84,
    }
    return Findings(rules=list(rules), **defaults | fields)


def retried_load():
    """A month of orders, of which one part was written twice."""
    names = [f"day={day}/part.{part}.parquet" for day in range(1, 29) for part in range(7)]
    retry, first = "day=19/retry.parquet", "day=19/part.6.parquet"
    names.insert(names.index(first) + 1, retry)
    spot_check = {
        "basis": "sampled",
        "rows": 985_000_000,
        "trials": 368,
        "failures": 0,
        "alpha": 0.05,
        "lower": 0.0,
        "upper": 0.009974,
        "detect": 0.01,
        "share_read": 0.008,
        "files_read": [(0, len(names))],
        "cost": Cost(7_880_000, 31_000_000, 610),
        "message": "no violation seen; under 1% of rows, at 95% confidence; read 0.8%",
    }
    repeats = {
        "failures": 2,
        "lower": 0.000659,
        "upper": 0.019493,
        "share_read": 0.009,
        "message": f"at least 60,000 rows repeat a key; {retry} repeats keys of {first}; read 0.9%",
        "violations_by_file": {retry: 60_000},
        "witnesses": [
            Witness(retry, row, {"order_id": 660_000_000 + row}, Witness(first, row))
            for row in range(20_000, 20_005)
        ],
    }
    orphans = {
        "trials": 1472,
        "failures": 31,
        "alpha": 0.00625,
        "lower": 0.01218,
        "upper": 0.03356,
        "detect": None,
        "tolerance": 0.005,
        "share_read": 0.024,
        "message": "over 1.2% of rows have no match in customers, at 95% confidence; read 2.4%",
        "violations_by_file": {"day=27/part.5.parquet": 412, "day=27/part.6.parquet": 388},
        "witnesses": [Witness("day=27/part.5.parquet", 88, {"customer_id": 10_000_417})],
    }
    return run(
        rule("pass", "orders.range.total", kind="range", method="draws", **spot_check),
        rule("fail", method="lookup", **spot_check | repeats),
        rule(
            "fail",
            "orders.references.customer_id",
            kind="references",
            method="lookup",
            severity="warn",
            **spot_check | orphans,
        ),
        rule(
            "pass",
            "orders.partitions.day",
            kind="partitions",
            basis="metadata",
            message="all 28 partitions are present",
        ),
        rows_decoded=40_380_000,
        bytes_read=181_000_000,
        requests=2140,
        files_opened=len(names),
        invocation=Invocation(config="/srv/etl/orders.yaml"),
        config_fingerprint="3f" * 32,
        data_fingerprint="a9" * 32,
        datasets=[dataset(names)],
    )


def saying(text):
    """A run with every field set, and `text` wherever a user's text can be."""
    witness = Witness(
        text, 1, {text: text}, Witness(text, 2, {text: [text]}, None, text), None, text
    )
    failed = rule(
        "fail",
        text,
        kind=text,
        dataset=text,
        basis="sampled",
        method=text,
        assumes_statistics=True,
        rows=100,
        trials=10,
        failures=1,
        alpha=0.05,
        violations=1,
        lower=0.01,
        upper=0.4,
        tolerance=0.005,
        message=text,
        witnesses=[witness],
        tags=[text],
        description=text,
        definition={text: [text], "where": text},
        top_values=[TopValue(text, 3), TopValue({text: text}, 2)],
        has_bad_rows=True,
        rate_of=text,
        components=[Component(text, "exact", text, 0.1, 0.1, 10, 1, 0.05, 1)],
        violations_by_file={text: 1},
        violations_by_check={text: 1},
        files_read=[(0, 1)],
        files_untouched=1,
        share_read=0.5,
        linear_passes=1,
        cost=Cost(1, 2, 3),
    )
    files = dataset([text, f"{text}/2"], text)
    return run(
        failed,
        seed=text,
        version=text,
        started_at=text,
        as_of=text,
        invocation=Invocation(config=text, variables={text: text}, select=[text], mode=text),
        config_fingerprint=text,
        data_fingerprint=text,
        datasets=[replace(files, format=text, snapshot=text, path=[text], where=text)],
    )


def pictured(text="a long label, " * 4):
    """One rule with each kind of picture, whose labels are this text."""
    shares = [ValueShare(text, 0.2, 0.7), ValueShare(text, 0.8, 0.3)]
    drifts = [
        rule("fail", distance, distributions=Distributions(distance, text, 10, 20, shares))
        for distance in ("ks", "tv")
    ]
    series = [
        SeriesPoint(label=text, value=value, min=5e8, verdict=verdict)
        for value, verdict in [(1e9, None), (9e8, "pass"), (None, "inconclusive"), (2e8, "fail")]
    ]
    past = [PastVerdict(f"2026 {text}", verdict) for verdict in ("inconclusive", "pass", "pass")]
    volume = rule("fail", value_of=text, series=series, series_of="groups", past_verdicts=past)
    return run(*drifts, volume)


def every_verdict():
    exact = {"basis": "exact", "method": "scan", "violations": 0, "lower": 0.0, "upper": 0.0}
    unsure = {"basis": "sampled", "lower": 0.004, "upper": 0.007, "tolerance": 0.005}
    return run(
        rule("pass", "held", tolerance=0.0, assumes_statistics=True, message="none", **exact),
        rule("fail", "warned", severity="warn", message="3 rows are null"),
        rule("inconclusive", "unsure", message="stopped at max_draws", **unsure),
        rule("inconclusive", "unsure-warned", severity="warn", message="no rows in scope"),
        rule("fail", "broke", message="1 row repeats a key", witnesses=[Witness("a.parquet", 0)]),
        rule("error", "crashed", severity="warn", message="no column 'idd'. Did you mean 'id'?"),
    )


def large(rules=200, files=10_000):
    """Many rules, each of which read scattered files. Every tenth fails."""
    generator = random.Random(1)
    names = [f"day={at // 8}/part.{at % 8}.parquet" for at in range(files)]
    passed, failed = retried_load().rules[:2]
    results = []
    for index in range(rules):
        read = sorted(generator.sample(range(files * 9 // 10), files // 100))
        result = replace(passed, files_untouched=files - len(read))
        if index % 10 == 9:
            result = replace(
                failed,
                violations_by_file={names[read[0 if index % 20 == 9 else -1]]: index},
                witnesses=failed.witnesses * 4,
            )
        ranges = [(at, at + 1) for at in read]
        results.append(replace(result, id=f"orders.rule.{index}", files_read=ranges))
    return run(*results, datasets=[dataset(names)], files_opened=files)
