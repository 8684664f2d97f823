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
# Most keys are fresh, or else few rules would pass and leave something to build on.
KEYS = st.sampled_from(["fresh", 1, "fresh", None, "fresh", 0, "fresh", -1, "fresh", 11])
ROWS = st.lists(
    st.tuples(KEYS, st.sampled_from([0, 0, 0, 0, 1, 1, None, 2])), min_size=1, max_size=3
)
TYPES = st.sampled_from([pa.int64(), pa.float64(), pa.int64(), pa.int32(), pa.int64()])


class Lake(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.root, self.next_key, self.reports = Path(self.folder.name), 10, []
        self.chosen, self.least = dict.fromkeys(RULES, 0), 0

    def teardown(self):
        self.folder.cleanup()

    @initialize(chosen=st.fixed_dictionaries(dict.fromkeys(RULES, st.integers(0, 2))))
    def start(self, chosen):
        self.chosen = chosen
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

    @rule(dataset=st.sampled_from("aba"), rows=ROWS, type=TYPES)
    def append(self, dataset, rows, type):
        self.write(f"{dataset}/load {len(self.reports)}.parquet", rows, type)
        self.compare()

    def files(self):
        return sorted(str(path.relative_to(self.root)) for path in self.root.glob("*/*"))

    @precondition(files)
    @rule(data=st.data(), rows=ROWS, type=TYPES, keep_time=st.booleans(), look=st.booleans())
    def rewrite(self, data, rows, type, keep_time, look):
        name = data.draw(st.sampled_from(self.files()))
        path = self.root / name
        before = path.stat()
        self.write(name, rows, type)
        if keep_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        if look:
            self.compare()

    @precondition(files)
    @rule(data=st.data())
    def delete(self, data):
        (self.root / data.draw(st.sampled_from(self.files()))).unlink()
        self.compare()

    @rule(id=st.sampled_from(list(RULES)), least=st.integers(0, 1))
    def edit(self, id, least):
        self.chosen[id] += 1
        self.least = least

    @precondition(lambda self: self.reports)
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
TestLake.settings = settings(max_examples=45, stateful_step_count=8)
