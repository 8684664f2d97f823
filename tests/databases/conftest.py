import os

import pytest

from tests.databases.shops import PostgresShop, SqliteShop
from tests.postgres import MISSING, programs, shared_server


@pytest.fixture
def sqlite(tmp_path):
    return SqliteShop(tmp_path)


@pytest.fixture
def postgres(tmp_path):
    if programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(MISSING)
    with shared_server().session() as session:
        yield PostgresShop(tmp_path, shared_server(), session)


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request):
    return request.getfixturevalue(request.param)
