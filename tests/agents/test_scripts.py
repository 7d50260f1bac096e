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

from pfa_agents import Report, evaluate
from pfa_agents.training.presets import SIMULATORS
from pfa_gym.wrappers.sb3 import load_agent
from scripts import demo
from scripts.benchmarks.learning import SUITES, target_table
from tests.agents.toys import TOY, result, stamps, tiny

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
    assert "Target for PFA" in (tmp_path / "runs/learning-lane.md").read_text(encoding="utf-8")


def verdicts(suite, **results):
    """Judge equal seeds. Random is -100, and the true-state agent ends at 100."""
    results = {"state": result(100, random=-100, jump=20), **results}
    reports = [
        Report(
            each,
            {name.replace("_", "-"): dict.fromkeys(each.seeds, r) for name, r in results.items()},
        )
        for each in SUITES[suite]
    ]
    lines = target_table(suite, reports).splitlines()
    return [line.split("|")[-2].strip() for line in lines[2:]]


def test_each_target_is_judged_on_both_sides_of_its_limit():
    def final(normalised):
        return result(200 * normalised - 100, jump=50)

    rivals = {"raw": final(0.1), "pca": final(0.45), "sklearn_sfa": final(0)}
    assert verdicts("mixed", pfa=final(0.86), **rivals) == ["yes", "yes"]
    assert verdicts("mixed", pfa=final(0.84), **rivals) == ["no", "no"]
    assert verdicts("clean", pfa=final(0.96)) == ["yes", "yes"]
    assert verdicts("clean", pfa=final(0.9)) == ["no", "yes"]
    assert verdicts("clean", pfa=final(0.8)) == ["no", "no"]
    histories = {"frame_stack": final(0.9), "differences": final(0.5)}
    assert verdicts("hidden", pfa=final(0.9), **histories) == ["yes"] * 2 + ["no", "yes"] * 2

    rivals = {"raw": result(0, jump=100), "pca": result(0, jump=40)}
    assert verdicts("lane", pfa=result(0, jump=30), **rivals) == ["yes", "yes"]
    assert verdicts("lane", pfa=result(0, jump=35), **rivals) == ["no", "yes"]
    assert verdicts("lane", pfa=result(0, jump=100), raw=rivals["raw"], pca=rivals["raw"]) == [
        "no",
        "no",
    ]
