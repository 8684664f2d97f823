import ast
import inspect

from dataspot import rules
from dataspot.rules.registry import kinds


def test_a_star_import_gives_every_built_in_kind():
    built_in = [cls for cls in kinds().values() if cls.__module__.startswith("dataspot.")]
    imported = {}
    exec("from dataspot.rules import *", imported)
    del imported["__builtins__"]
    assert imported == {cls.__name__: cls for cls in [*built_in, rules.Rule, rules.RowRule]}


def test_editors_see_each_export_in_its_own_module():
    nodes = ast.walk(ast.parse(inspect.getsource(rules)))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    seen = {alias.name: node.module for node in imports for alias in node.names}
    assert {name: getattr(rules, name).__module__ for name in rules.__all__}.items() <= seen.items()


def test_the_kinds_that_can_run_code_are_listed():
    overriding = {k for k, cls in kinds().items() if cls.runs_code is not rules.Rule.runs_code}
    assert overriding == set(rules.KINDS_THAT_RUN_CODE)
