import pytest

from dataspot import Report


@pytest.fixture
def chain(lake):
    """Runs some rules in full. The function that it returns runs again, since the last run."""

    def start(*rules, **first_options):
        saved = lake.root / "report.json"

        def again(*other_rules, **options):
            lake.run(*other_rules or rules, since=saved, **options).write(saved)
            return Report.load(saved)

        first = lake.run(*rules, **first_options)
        first.raise_for_status()
        first.write(saved)
        return again

    return start
