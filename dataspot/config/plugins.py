"""`plugins`: modules that a config imports, so that they register their rule kinds."""

from __future__ import annotations

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dataspot.errors import ConfigError
from dataspot.records import record
from dataspot.rules.base import Rule
from dataspot.rules.registry import kinds, register
from dataspot.usercode import UserCode, is_reference
from dataspot.yaml_tree import Node


@record
class Plugin:
    folder: Path
    sources: dict[str, Path]
    """By module name: its own file, and those that it imports from beside it."""
    digest: str
    rules: list[type[Rule]]


_imported: dict[str, Plugin] = {}
"""By name. A process that loads several configs must not run one's plugin for another's."""


def import_plugins(named: Sequence[tuple[Node, Path]]) -> list[Plugin]:
    """Each is a module's name, with the folder of the file that gives it."""
    plugins: dict[str, Plugin] = {}
    owners: dict[str, tuple[str, type[Rule]]] = {}
    for node, folder in named:
        name = node.value
        try:
            if name not in plugins:
                plugins[name] = _import(name, folder)
            _require_local(name, folder)
            for rule in plugins[name].rules:
                owner, first = owners.setdefault(rule.kind, (name, rule))
                if first is not rule:
                    cause = f"the plugins {owner} and {name} both register the kind {rule.kind!r}"
                    raise ConfigError(cause, hint="Rename one.")
        except ConfigError as error:
            raise ConfigError(error.cause, node.place, error.hint) from None
    return list(plugins.values())


def _import(name: str, folder: Path) -> Plugin:
    if name.endswith(".py") or not is_reference(f"{name}:object"):
        hint = "For my_rules.py beside this file, write my_rules; for a/b.py, write a.b."
        raise ConfigError(f"{name!r} is no module name", hint=hint)
    sources = _sources(name, folder)
    if earlier := _imported.get(name):
        if (sources, _digest(sources)) == (earlier.sources, earlier.digest):
            for rule in earlier.rules:
                register(rule)  # type: ignore[type-var]
            return earlier
        _forget(earlier, folder)
    before = kinds()
    UserCode(name, str(folder)).load()
    rules = [rule for kind, rule in kinds().items() if before.get(kind) is not rule]
    sources = _sources(name, folder)
    for module in sources.keys() & sys.modules.keys():
        _require_local(module, folder)
    _imported[name] = Plugin(folder, sources, _digest(sources), rules)
    return _imported[name]


def _forget(plugin: Plugin, folder_now: Path) -> None:
    for module in plugin.sources:
        sys.modules.pop(module, None)
    if plugin.folder != folder_now and str(plugin.folder) in sys.path:
        sys.path.remove(str(plugin.folder))
    importlib.invalidate_caches()


def _require_local(name: str, folder: Path) -> None:
    """Python takes the first module of a name, which may not be the one beside the config."""
    local, found = UserCode(name, str(folder)).files(), _imported_file(name)
    if local and not (found and found.samefile(local[0])):
        cause = f"{local[0]} cannot be imported, as {found or 'another module'} has the same name"
        raise ConfigError(cause, hint="Rename it.")


def _imported_file(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def _sources(name: str, folder: Path) -> dict[str, Path]:
    """Of an installed plugin, the modules of its own package count as beside it."""
    package, file = name.partition(".")[0], _imported_file(name)
    earlier = _imported.get(name)
    was_local = earlier is not None and UserCode(name, str(earlier.folder)).files()
    installed = file is not None and not was_local and not UserCode(name, str(folder)).files()
    if file and installed:
        folder = file.parents[name.count(".") + (file.name == "__init__.py")]
    sources: dict[str, Path] = {}
    pending = [name]
    while pending:
        module = pending.pop()
        if module in sources or not module or (installed and module.partition(".")[0] != package):
            continue
        pending.append(module.rpartition(".")[0])
        for path in UserCode(module, str(folder)).files()[:1]:
            sources[module] = path
            pending += _imports(module, path)
    return sources


def _imports(module: str, path: Path) -> Iterator[str]:
    """Every name in the file's import statements that could be a module."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    with suppress(SyntaxError, ValueError, ImportError):  # Importing it says what is wrong.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _digest(sources: dict[str, Path]) -> str:
    hashes = (hashlib.sha256(sources[name].read_bytes()).digest() for name in sorted(sources))
    return hashlib.sha256(b"".join(hashes)).hexdigest()
