from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared_nets():
    """Networks made by others, which are kept beside the checkout and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "data" / "nets"
    if not folder.is_dir():
        pytest.skip("the folder of others' networks is absent")
    return folder
