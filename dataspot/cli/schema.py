"""`dataspot schema`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from dataspot.cli.plumbing import show
from dataspot.cli.streams import prints_to_stderr


@click.command()
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="MODULE",
    help="Import this module, and describe its rule kinds too. Repeatable.",
)
def schema(plugins: tuple[str, ...]) -> None:
    """Print the JSON Schema of configs, for editors."""
    from dataspot.config.json_schema import config_schema
    from dataspot.config.plugins import import_plugins
    from dataspot.yaml_tree import Node

    with prints_to_stderr():
        import_plugins([(Node(name, "--plugin"), Path.cwd()) for name in plugins])
    show(json.dumps(config_schema(), indent=2))
