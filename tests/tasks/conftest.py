import pytest
from nights import Nights


@pytest.fixture(params=[1, 3], ids=["in memory", "in parts"])
def night(request, tmp_path):
    return Nights(tmp_path, request.param)
