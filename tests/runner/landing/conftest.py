import pytest

from support.levels import LEVELS, need_level
from support.team import Team


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path / "shop").begin()


@pytest.fixture(params=LEVELS[:2], ids=lambda level: level.shadow)
def each_team(request, tmp_path):
    need_level(request.param)
    return Team(tmp_path / "shop", request.param).begin()
