import tempfile

import gymnasium as gym
import pytest

from pfa_agents import GoalNavigator, ModelController
from pfa_gym import explore
from tests.agents.test_scripts import run as run
from tests.control.toys import hall


@pytest.fixture(autouse=True)
def rescue_into_tmp_path(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture(scope="session")
def driver():
    return ModelController.from_env(gym.make("pfa_envs:LaneKeeping-v0"), progress=False)


@pytest.fixture(scope="session")
def swinger():
    return ModelController.from_env(gym.make("Pendulum-v1"), 5000, progress=False)


@pytest.fixture(scope="session")
def hall_episodes():
    return explore(hall(), 8000, progress=False)


@pytest.fixture(scope="session")
def navigator(hall_episodes):
    return GoalNavigator.fit(hall_episodes)
