"""Whatever happens to the files and the rules, `--since` agrees with a full exact run."""

import os
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import dataspot

# Each id has definitions that an edit moves between.
RULES = {
    "range": [{"range": "k", "min": 0}, {"range": "k", "min": "${LEAST}"}],
    "narrow": [{"not_null": "k", "where": "v = 1"}, {"range": "k", "min": 0, "where": "v = 1"}],
    "typed": [{"expression": "CAST(v AS VARCHAR) <> '1.0'"}, {"schema": {"v": "int"}}],
    "unique": [{"unique": "k"}, {"unique": "k", "nulls": "value"}, {"unique": "k", "per": "v"}],
    "parent": [{"references": "v", "to": "b"}, {"references": "v", "to": "b", "per": "v"}],
    "self": [{"references": "v", "to": "a", "to_columns": "k"}, {"references": "k", "to": "a"}],
    "apart": [{"disjoint": "k", "to": "b"}, {"disjoint": "k", "to": "b", "to_where": "v = 1"}],
    "counted": [{"range": "v", "max": 0, "max_violations": 2}, {"sorted": "k"}],
    "tolerant": [{"range": "v", "max": 0, "tolerance": 0.5}, {"unique": "v", "tolerance": 0.7}],
}
# Most rows are good, or else few rules would pass and leave something to build on.
KEYS = ["fresh"] * 8 + [None, -1, 0, 1, 11]
VALUES = [0, 0, 0, 0, 1, 1, None, 2]
TYPES = [pa.int64()] * 5 + [pa.int32(), pa.float64()]


class Lake(RuleBasedStateMachine):
    """Hypothesis picks the steps. Their contents come from a seed, which varies them more."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.root, self.next_key, self.reports = Path(self.folder.name), 10, []

    def teardown(self):
        self.folder.cleanup()

    @initialize(random=st.randoms(use_true_random=True))
    def start(self, random):
        self.random, self.least = random, 0
        self.chosen = {id: random.randrange(6) for id in RULES}
        self.write("a/1.parquet", [(0, 0), ("fresh", 0)])
        self.write("a/2.parquet", [(1, 1), ("fresh", 0)])
        self.write("a/3.parquet", [("fresh", 0)])
        self.write("b/1.parquet", [("fresh", 0)])
        self.write("b/2.parquet", [("fresh", 1)])
        self.compare()

    def write(self, name, rows, type=None):
        keys = [self.next_key + n if k == "fresh" else k for n, (k, _) in enumerate(rows)]
        self.next_key += len(rows)
        values = pa.array([v for _, v in rows], type or pa.int64())
        (self.root / name).parent.mkdir(exist_ok=True)
        table = pa.table({"k": pa.array(keys, pa.int64()), "v": values})
        pq.write_table(table, self.root / name, row_group_size=2, compression="none")

    def write_anything(self, name):
        pick = self.random.choice
        self.write(name, [(pick(KEYS), pick(VALUES)) for _ in range(pick(range(4)))], pick(TYPES))

    def files(self):
        return sorted(self.root.glob("*/*"))

    @rule(dataset=st.sampled_from("ab"))
    def append(self, dataset):
        for name in sorted({dataset, self.random.choice("ab")}):
            self.write_anything(f"{name}/load {len(self.reports)}.parquet")
        self.compare()

    @precondition(files)
    @rule(keep_time=st.booleans())
    def rewrite(self, keep_time):
        path = self.random.choice(self.files())
        before = path.stat()
        self.write_anything(path)
        if keep_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.compare()

    @precondition(files)
    @rule()
    def delete(self):
        self.random.choice(self.files()).unlink()
        self.compare()

    @rule()
    def edit(self):
        self.chosen[self.random.choice(list(RULES))] += 1
        self.least = self.random.choice([0, 1])

    @rule(
        age=st.sampled_from([1, 1, 1, 2, 3]),
        select=st.sampled_from([None, None, None, "range", "unique"]),
    )
    def compare(self, age=1, select=None):
        rules = [{**RULES[id][n % len(RULES[id])], "id": id} for id, n in self.chosen.items()]
        datasets = {"a": {"path": f"{self.root}/a", "rules": rules}, "b": f"{self.root}/b"}
        config = {"datasets": datasets}
        options = {"mode": "exact", "scheduler": "sync", "variables": {"LEAST": self.least}}
        full = dataspot.validate(config, select=select, **options)
        if not self.reports:
            self.reports.append(full)
            return
        earlier = self.reports[-min(age, len(self.reports))]
        report = dataspot.validate(config, select=select, since=earlier, **options)
        for ours, theirs in zip(report.rules, full.rules, strict=True):
            if ours.tolerance:  # A bad load fails even where the old rows would dilute it.
                assert ours.verdict != "pass" or theirs.verdict == "pass", ours.message
            else:
                assert (ours.verdict, ours.violations) == (theirs.verdict, theirs.violations), ours
        assert report.data_fingerprint == full.data_fingerprint
        self.reports.append(report)


TestLake = Lake.TestCase
TestLake.settings = settings(max_examples=40, stateful_step_count=7)
