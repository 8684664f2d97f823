"""A folder of test data in which rules run, in this process.

lake.parts("a", [7, 8], [9, 7])
assert lake.check("unique: k").violations == 1
"""

import json
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dataspot.api import validate

_json = partial(json.dumps, ensure_ascii=False)


class Lake:
    """Each folder at the top is a dataset of that name. Rules belong to dataset `a`."""

    def __init__(self, root: Path):
        self.root = root
        self.keys = {}
        """By dataset, its keys in the config, such as {"a": {"timezone": "UTC"}}."""
        root.mkdir(exist_ok=True)

    def write(self, files, **parquet_options):
        """By path: text or bytes as they are; as Parquet a table, columns, or column `k`."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                columns = content if isinstance(content, dict | pa.Table) else {"k": content}
                pq.write_table(pa.table(columns), path, **parquet_options)
        return self

    def parts(self, folder, *files, **parquet_options):
        named = {f"{folder}/part.{number}.parquet": data for number, data in enumerate(files)}
        return self.write(named, **parquet_options)

    def configure(self, dataset="a", **keys):
        self.keys.setdefault(dataset, {}).update(keys)
        return self

    def run(self, *rules, seed=1, scheduler="sync", **options):
        """The options are those of `validate`."""
        return validate(self.config(*rules), seed=seed, scheduler=scheduler, **options)

    def config(self, *rules):
        """Writes the config, and gives its path. A rule is YAML, as within {...}, or a mapping."""
        folders = [path.name for path in self.root.iterdir() if path.is_dir()]
        lines = ["datasets:"]
        for name in sorted({"a", *self.keys, *folders} - {"__pycache__"}):
            keys = {"path": name} | self.keys.get(name, {})
            lines += [f"  {name}:", *(f"    {key}: {_json(v)}" for key, v in keys.items())]
            if name == "a":
                texts = (f"{{{r}}}" if isinstance(r, str) else _json(r) for r in rules)
                lines += ["    rules:", *(f"      - {text}" for text in texts)]
        config = self.root / "config.yaml"
        config.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return config

    def check(self, rule, **options):
        """The result of one rule."""
        return self.run(rule, **options).rules[0]
