"""A stored run is reused only while its env and the code behind it are unchanged."""

import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import pfa_agents
import pfa_gym
from pfa_agents import Task, explore_in_parallel
from pfa_agents.comparison.provenance import env_digest
from tests.agents.toys import Toy, serially, tiny

MODULE = """
import gymnasium as gym
from edited_rules import PRIZE

class Env(gym.Env):
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.prize = PRIZE if seed else 0
        return self.observation_space.low, {}

    def step(self, action):
        return self.observation_space.low, self.prize, True, False, {}
"""


def test_an_edit_that_the_probe_never_meets_shows_and_reaches_the_workers(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text(MODULE)
    task, digests = Task("edited:Env"), set()
    for prize in (1, 20):
        (tmp_path / "edited_rules.py").write_text(f"PRIZE = {prize}")
        digests.add(env_digest(task))
        episodes = explore_in_parallel(task, 2, parts=2, jobs=2, progress=False)
        assert episodes.rollouts[0].rewards[0] == prize
    assert len(digests) == 2


def test_a_change_in_memory_gives_new_runs_on_new_episodes(tmp_path, monkeypatch):
    level = tmp_path / "level.txt"

    def build():
        scale = np.float32(level.read_text())
        return gym.wrappers.TransformObservation(Toy(), lambda row: row * scale, None)

    experiment = tiny(task=Task(build), representations=["pfa"], seeds=[0])
    reports = []
    for scale in "112":
        level.write_text(scale)
        reports.append(serially(experiment, tmp_path))
    assert [each.reused for each in reports] == [0, 1, 0]
    assert reports[0].of("pfa")[0].fingerprint != reports[2].of("pfa")[0].fingerprint

    before = env_digest(experiment.task)
    monkeypatch.setattr(Toy, "render", lambda self: 1, raising=False)
    assert env_digest(experiment.task) != before


def test_an_env_that_ignores_its_seed_can_resume():
    noise = np.random.default_rng(0)
    task = Task(lambda: gym.wrappers.TransformReward(Toy(), lambda _: noise.normal()))
    assert env_digest(task) == env_digest(task)


def test_a_longer_time_limit_is_another_env():
    limit = [500]
    task = Task(lambda: gym.make("Pendulum-v1", max_episode_steps=limit[0]))
    before, limit[0] = env_digest(task), 600
    assert env_digest(task) != before


def test_raw_runs_outlive_a_change_to_the_fit_but_not_to_training(tmp_path):
    for package in (pfa_gym, pfa_agents):
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__)
    program = """
from pfa_agents.comparison.provenance import code_digest
for folder in ("pfa_gym/selection", "pfa_agents/training"):
    before = {name: code_digest(name) for name in ("raw", "pfa")}
    with open(f"{folder}/__init__.py", "a") as file:
        file.write("CHANGED = True")
    print([name for name in before if code_digest(name) != before[name]])
"""
    shown = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert shown.splitlines() == ["['pfa']", "['raw', 'pfa']"]
