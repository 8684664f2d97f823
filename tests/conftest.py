import os

import pytest
from hypothesis import HealthCheck, settings

from tests.rules.lake import Lake
from tests.s3 import S3

# No test may look for cloud credentials at a metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def s3():
    server = S3()
    yield server
    server.stop()


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path)
