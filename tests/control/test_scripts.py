import json
import re

from PIL import Image

from pfa_agents import GoalNavigator, ModelController
from scripts.benchmarks import control
from tests.control.toys import HALL


def test_keep_lane(run, tmp_path):
    assert "Finished 2 of 2" in run("keep_lane.py --sensor state --steps 2k --roads 2")
    assert Image.open(tmp_path / "runs/keep_lane.gif").n_frames > 90
    assert ModelController.load(tmp_path / "runs/keep_lane.controller").planner == "LQR"


def test_reach_goals_on_a_map_that_notepad_saved(run, tmp_path):
    (tmp_path / "hall.txt").write_text(HALL, encoding="utf-8-sig", newline="\r\n")
    assert "Reached 2 of 2" in run("reach_goals.py --map hall.txt --steps 5k --goals 2")
    assert Image.open(tmp_path / "runs/reach_goals.gif").n_frames > 4
    assert len(Image.open(tmp_path / "runs/reach_goals.png").getcolors(10**6)) > 300
    assert "100 places" in repr(GoalNavigator.load(tmp_path / "runs/reach_goals.controller"))


def test_the_benchmark_stores_rows_and_keeps_them(run, tmp_path):
    command = "benchmarks/control.py --rows open*straight --folder ."
    assert re.search(r"open .* straight .* 100\.0% +\| 1\.0\d", run(command))
    (stored,) = tmp_path.glob("*.json")
    stored.write_text(json.dumps({"success": 0.5}))
    assert "50.0%" in run(command)


def test_the_table_gives_the_mean_and_the_worst_seed(tmp_path):
    for seed, (success, path) in enumerate([(1.0, 1.1), (0.9, 1.3)]):
        figures = json.dumps({"success": success, "path": path})
        (tmp_path / f"open-walls-pfa.{seed}.json").write_text(figures)
    assert re.search(r"95\.0% \(90\.0%\) +\| 1\.20 \(1\.30\)", control.tables(tmp_path))
