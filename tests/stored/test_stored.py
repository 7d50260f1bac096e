"""Files that a release has written open for ever, and give the same outputs."""

import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from pfa_gym import FeatureModel
from pfa_gym.wrappers.sb3 import VecPFA
from tests.stored.replay import FILES, OUTPUTS, Replay, played

NAMES = sorted(path.name for path in FILES.iterdir() if path.suffix in OUTPUTS)


def recorded(name, group):
    prefix = f"{name}/{group}/"
    with np.load(FILES.parent / "expected.npz") as arrays:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def assert_as_recorded(name, outputs):
    expected = recorded(name, "out")
    assert outputs.keys() == expected.keys()
    for key, value in expected.items():
        if value.dtype.kind == "f":
            assert_allclose(outputs[key], value, rtol=1e-5, atol=1e-5, err_msg=key)
        else:
            assert_array_equal(outputs[key], value, err_msg=key)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_file_gives_its_outputs(name):
    path = FILES / name
    assert_as_recorded(name, OUTPUTS[path.suffix](path, **recorded(name, "in")))


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith(".pfa")])
def test_a_stored_model_is_the_same_once_saved_again(name, tmp_path):
    FeatureModel.load(FILES / name).save(tmp_path / name)
    assert_as_recorded(name, OUTPUTS[".pfa"](tmp_path / name, **recorded(name, "in")))


def test_stable_baselines3_itself_loads_a_stored_agent_and_its_statistics():
    path = FILES / "normalised.zip"
    env = Replay(FeatureModel.load(path), recorded(path.name, "in")["observations"])
    features = VecPFA(DummyVecEnv([lambda: env]), feature_model=path)
    venv = VecNormalize.load(FILES / "normalised.pkl", features)
    venv.training = False
    assert_as_recorded(path.name, played(PPO.load(path, venv)))


def test_the_files_hold_every_released_stage_and_planner():
    contents = {}
    for name in NAMES:
        with zipfile.ZipFile(FILES / name) as archive:
            contents[name] = json.loads(archive.read("header.json"))["content"]
    kinds = {stage["kind"] for each in contents.values() for stage in each.get("stages", [])}
    expansions = {"monomials", "legendre", "cosines", "radial_bumps", "beside_bumps"}
    assert kinds == expansions | {"linear", "clip", "bound", "patch_layer", "ramps"}
    assert {each.get("planner") for each in contents.values()} == {None, "LQR", "MPC"}
    assert contents["trends.pfa"]["summary"]["trends"]
