import pytest

from tests.support.pipeline import Pipeline


@pytest.fixture
def pipeline(tmp_path):
    made = Pipeline(tmp_path)
    yield made
    made.close()
