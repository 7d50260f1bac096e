import re
import runpy
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from pfa_agents import evaluate
from pfa_agents.training.presets import SIMULATORS
from pfa_gym.wrappers.sb3 import load_agent
from scripts import demo
from scripts.benchmarks.learning import SUITES
from tests.agents.toys import TOY, stamps, tiny

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(line):
        script, *arguments = line.split()
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(SCRIPTS / script), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_a_saved_agent_earns_the_return_that_was_printed(run, tmp_path):
    shown = run(f"train_agent.py {TOY} --steps 1700 --exploration-steps 600 -o agent")
    envs = VecMonitor(DummyVecEnv([lambda: gym.make(TOY)] * 8))
    agent = load_agent(tmp_path / "agent.zip", envs)
    played = evaluate(lambda rows: agent.predict(rows, deterministic=True)[0], agent.get_env(), 24)
    assert f"Return {played.returns.mean():.1f} ± {played.returns.std():.1f}" in shown


def test_the_demo_reports_three_policies_and_leaves_its_pictures(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "ROADS", 8)
    monkeypatch.setitem(SIMULATORS, "lane", replace(SIMULATORS["lane"], exploration_steps=4000))
    demo.main(Namespace(steps=8200, seed=0, folder=tmp_path / "runs"))
    shown = capsys.readouterr().out
    random, _, agent = map(float, re.findall(r"return +([\d.]+), finished \d+ of 8", shown))
    assert agent > random
    assert Image.open(tmp_path / "runs/demo.gif").n_frames > 5
    assert Image.open(tmp_path / "runs/demo.png").width > 500


def test_the_comparison_script_shares_its_runs_with_the_benchmark(run, tmp_path, monkeypatch):
    assert [SUITES[name] for name in SIMULATORS] == [[each] for each in SIMULATORS.values()]
    monkeypatch.setitem(SIMULATORS, "lane", tiny(representations=["state", "raw", "pca", "pfa"]))
    table = run("compare_pfa_sfa.py --env lane --seeds 2 --jobs 1").split("Wrote")[0]
    before = stamps(tmp_path / "runs")
    shown = run("benchmarks/learning.py --suites lane --jobs 1")
    assert len(before) == 8
    assert stamps(tmp_path / "runs") == before
    assert shown.startswith("Trained 0 runs and reused 8 stored runs.")
    assert table.partition("\n\n")[2] in shown
    assert table.partition("\n\n")[2].strip() in (tmp_path / "runs/learning-lane.md").read_text(
        encoding="utf-8"
    )
