import csv
import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import pytest

from pfa_agents import Task, explore_in_parallel
from pfa_agents.cli.main import main, make_parser
from pfa_gym import Episodes, FeatureModel, PFAObservationWrapper, explore
from tests.agents.toys import TOY

FIT = f"fit {TOY} --exploration-steps 600"
COMPARE = f"compare {TOY} --jobs 1 --seeds 2 --steps 900 --exploration-steps 600"
COMPARE += " --learning-rates 1e-3"
COMPARE += " --agent-kwargs n_steps=16 batch_size=64 n_epochs=1"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def run(capsys):
    def run(line):
        main(shlex.split(line))
        return capsys.readouterr().out

    return run


@pytest.fixture
def refused(capsys):
    def refused(line):
        with pytest.raises(SystemExit) as exit_:
            main(shlex.split(line))
        assert exit_.value.code in (1, 2)
        return capsys.readouterr().err

    return refused


def test_fit_saves_the_wrappers_model_and_inspect_needs_only_that_file(run, tmp_path):
    run(f"{FIT} --seed 2 --env-kwargs 'label=<b> c' --fit-kwargs n_features=2 predictions=1,3")
    keywords = {"exploration_steps": 600, "seed": 2, "n_features": 2, "predictions": (1, 3)}
    with closing(PFAObservationWrapper(gym.make(TOY), **keywords)) as env:
        assert FeatureModel.load("toy-v0.pfa").fingerprint == env.feature_model.fingerprint
    shown = run("inspect toy-v0.pfa")
    assert "2 features and 4 predictions from 4 inputs" in shown
    assert f"600 fresh steps of {TOY} --env-kwargs 'label=<b> c'" in shown
    assert (tmp_path / "toy-v0.html").read_text(encoding="utf-8").count("<img") == 4


def test_inspect_finds_fresh_episodes_for_a_model_saved_from_python(run, monkeypatch):
    monkeypatch.setattr("pfa_agents.inspection.page.write_page", lambda *arguments: None)
    episodes = explore(gym.make(TOY), 600)
    FeatureModel.fit(episodes).save("toy.pfa")
    episodes.save("toy.episodes")
    assert "fresh steps of Toy-v0" in run("inspect toy.pfa")
    assert "fresh steps of toy.episodes" in run("inspect toy.pfa --episodes toy.episodes")

    run(f"{FIT} --hide 3 -o narrow.pfa")
    model = FeatureModel.load("narrow.pfa")
    del model.summary["trial"]
    model.save("narrow.pfa")
    assert "not been tried" in run("inspect narrow.pfa")
    assert f"fresh steps of {TOY} --hide 3" in run(f"inspect narrow.pfa --env {TOY} --hide 3")


def test_fit_explores_in_parts(run):
    run(f"{FIT} --parts 3 --jobs 1 --seed 2 --fit-kwargs exploration_policy=uniform order=2")
    episodes = explore_in_parallel(Task(TOY), 600, "uniform", 2, parts=3, jobs=1)
    expected = FeatureModel.fit(episodes, order=2, seed=2)
    assert FeatureModel.load("toy-v0.pfa").fingerprint == expected.fingerprint


def test_no_model_is_overwritten_unasked(run, refused, tmp_path):
    run(f"{FIT} -o new/toy.pfa")
    saved = (tmp_path / "new/toy.pfa").read_bytes()
    assert "--force" in refused(f"{FIT} -o new/toy.pfa --method sfa")
    assert "ends in .html" in refused("inspect new/toy.pfa -o new/toy.pfa")
    assert (tmp_path / "new/toy.pfa").read_bytes() == saved
    run(f"{FIT} -o new/toy.pfa --method sfa --force")
    assert FeatureModel.load("new/toy.pfa").method == "sfa"


@pytest.mark.parametrize("options", ["-o notes.txt/toy.pfa", "-o .", "--fit-kwargs n_features=5"])
def test_what_would_fail_later_is_refused_before_any_step(options, refused, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    steps = []
    monkeypatch.setattr("tests.agents.toys.Toy.step", steps.append)
    assert refused(f"{FIT} {options}")
    assert not steps


def test_an_env_module_in_the_current_folder_is_found(run, tmp_path):
    source = "import gymnasium\ngymnasium.register('Mine-v0', 'tests.agents.toys:Toy')\n"
    (tmp_path / "my_own_env.py").write_text(source)
    assert "PFA of Mine-v0" in run("fit my_own_env:Mine-v0 --exploration-steps 600")


def test_fit_and_inspect_take_a_function_and_wrappers(run, tmp_path):
    (tmp_path / "my_builder.py").write_text("from tests.agents.toys import build")
    env = "my_builder:build --env-kwargs label=20"
    env += " --wrapper gymnasium.wrappers.TimeLimit max_episode_steps=9"
    env += " --wrapper gymnasium.wrappers.TimeAwareObservation"
    run(f"fit {env} --exploration-steps 600")
    assert FeatureModel.load("build.pfa").observation_space.shape == (5,)
    assert f"fresh steps of {env}" in run(f"inspect build.pfa --env {env}")


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_the_command_says_where_rescued_episodes_are(capsys, monkeypatch, error):
    def fit(*arguments, **keywords):
        raise error

    monkeypatch.setattr(FeatureModel, "fit", fit)
    with pytest.raises(SystemExit):
        main(shlex.split(FIT))
    (line,) = capsys.readouterr().err.splitlines()
    assert Episodes.load(re.search(r"load\('(.*)'\)", line)[1]).n_steps == 600


def test_compare_takes_a_list_of_seeds_and_counts_reused_runs(capsys, tmp_path):
    line = f"compare {TOY} --representations raw --steps 128 --jobs 1"
    line += " --agent-kwargs n_steps=16 batch_size=64 n_epochs=1"
    main(shlex.split(f"{line} --seeds 1,3"))
    (sheet,) = tmp_path.glob("runs/*.csv")
    assert [row["seed"] for row in csv.DictReader(sheet.read_text().splitlines())] == ["1", "3"]
    shown = capsys.readouterr()
    assert "Trained 5 runs and reused 0" in shown.out
    assert "best of 3 learning rates. A random policy's return is" in shown.out
    assert not shown.err
    main(shlex.split(f"{line} --seeds 2"))
    assert "Trained 1 runs and reused 4" in capsys.readouterr().out


def test_compare_prints_a_table_and_writes_a_csv_and_a_plot(run, tmp_path):
    rows = [line.split("|")[1].strip() for line in run(COMPARE).splitlines() if "| 2 " in line]
    assert rows == ["True state", "Raw", "PCA", "SFA", "PFA"]
    (sheet,) = tmp_path.glob("runs/*.csv")
    assert len(sheet.read_text().splitlines()) == 1 + 10
    assert sheet.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_compare_reports_the_rest_and_exits_non_zero_if_a_run_fails(refused, tmp_path):
    error = refused(f"{COMPARE} --representations raw --env-kwargs fault=error")
    assert "1 of the runs failed" in error
    assert len(next(tmp_path.glob("runs/*.csv")).read_text().splitlines()) == 1 + 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: command"),
        ("fitt x", "invalid choice"),
        ("fit CartPol-v1", "Did you mean: `CartPole`"),
        ("fit no_such_module:Env-v0", "No module named 'no_such_module'"),
        ("fit CartPole-v1 --sed 1", "unrecognized arguments: --sed"),
        ("fit CartPole-v1 --env-kwargs gravity=1", "gravity"),
        ("fit CartPole-v1 --env-kwargs gravity", "write name=value"),
        ("fit CartPole-v1 --fit-kwargs n_feature=2", "Did you mean 'n_features'"),
        ("fit CartPole-v1 --distractors pink=2", "The kinds are white"),
        ("fit CartPole-v1 --jobs 2 --fit-kwargs oder=2", "Did you mean 'order'"),
        ("fit CartPole-v1 --hide 4", "channels 0 to 3"),
        ("fit CartPole-v1 --sensor-noise -1", "sensor_noise"),
        ("fit CartPole-v1 --exploration-steps many", "such as 5 or 80k"),
        ("fit CartPole-v1 -o .", "is a folder"),
        ("fit CartPole-v1 -o notes.txt/model.pfa", "notes.txt"),
        ("fit CartPole-v1 --exploration-steps 1,2", "such as 5 or 80k"),
        ("fit os:nothing", "Cannot find os:nothing"),
        ("fit os:getcwd", "must return a single gymnasium.Env"),
        ("fit CartPole-v1 --wrapper gymnasium.wrappers", "must be a function or a class"),
        ("fit CartPole-v1 --wrapper a.B c.D", "a --wrapper of its own"),
        ("compare Pendulum-v1 --algorithm dqn", "discrete action"),
        ("compare CartPole-v1 --representations cnn", "needs an image"),
        ("inspect missing.pfa", "missing.pfa"),
        ("inspect notes.txt", "notes.txt"),
        ("compare CartPol-v1 --representations raw", "Did you mean: `CartPole`"),
        ("compare CartPole-v1 --representations pfaa", "invalid choice"),
        ("compare CartPole-v1 --algorithm sac", "continuous actions"),
        ("compare CartPole-v1 --steps 2k", "leave none for training"),
        ("compare CartPole-v1 --agent-kwargs gama=1", "Did you mean 'gamma'"),
        ("compare CartPole-v1 --fit-kwargs order=0", "order must be"),
        ("compare CartPole-v1 --folder notes.txt", "notes.txt"),
    ],
)
def test_a_mistake_gets_one_line(refused, tmp_path, line, message):
    (tmp_path / "notes.txt").write_text("not a model")
    (error,) = refused(line).splitlines()
    assert message in error


def test_the_manuals_commands_parse_and_it_names_every_option(capsys):
    docs, names = Path(__file__).parents[2] / "docs", ("command", "logs", "inspect", "deployment")
    page = "\n".join((docs / f"{name}.md").read_text(encoding="utf-8") for name in names)
    lines = re.findall(r"^pfa-gym (.*)", page, re.MULTILINE)
    commands = {make_parser().parse_args(shlex.split(line, True)).command for line in lines}
    assert commands == {"fit", "inspect", "compare", "export"}
    for command in commands:
        with pytest.raises(SystemExit):
            main([command, "--help"])
        options = set(
            re.findall(r"^  (?:-\w(?: \w+)?, )?(--[\w-]+)", capsys.readouterr().out, re.M)
        )
        assert options <= set(re.findall(r"--[\w-]+", page))


def test_without_the_agents_extra_fit_and_inspect_work_and_compare_says_what_to_install(tmp_path):
    program = """
import sys
from importlib.machinery import PathFinder
import pfa_agents
assert not {"torch", "matplotlib"} & set(sys.modules)
find, absent = PathFinder.find_spec, ("torch", "stable_baselines3", "pygame", "distributed")
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
from pfa_agents.cli.main import main, make_parser
main("fit Pendulum-v1 --exploration-steps 600".split())
main("inspect pendulum-v1.pfa".split())
main("compare Pendulum-v1".split())
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (tmp_path / "pendulum-v1.html").exists()
    assert ended.returncode == 1
    assert 'pip install ".[agents]"' in ended.stderr.splitlines()[-1]
    assert "Traceback" not in ended.stderr
