import re

from tests.cli.commands import dataspot


def test_init_and_lint_count_the_same_rules(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,x,2\n2,y,1\n")
    written = dataspot("init", tmp_path / "t.csv", "-o", tmp_path / "gate.yaml").stderr
    linted = dataspot("lint", tmp_path / "gate.yaml").stdout
    assert (
        re.findall(r"with (\d+) rules", written) == re.findall(r"valid: (\d+) rules", linted) != []
    )
