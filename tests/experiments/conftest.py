import pytest

from tests.experiments.small_study import small_study


@pytest.fixture(scope="session")
def tuned(data):
    return small_study(data)
