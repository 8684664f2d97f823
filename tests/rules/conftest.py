from itertools import count

import pytest

from tests.rules.lake import Lake


@pytest.fixture(scope="module")
def new_lake(tmp_path_factory):
    """Makes empty lakes: a property test needs one for each example."""
    folder, numbers = tmp_path_factory.mktemp("lakes"), count()
    return lambda: Lake(folder / str(next(numbers)))
