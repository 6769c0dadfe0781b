import pytest

from tests.platforms.broad import Broad


@pytest.fixture
def broad(ingot):
    return Broad(ingot.folder)
