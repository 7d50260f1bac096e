"""Write a model's step, or a saved agent from raw observation to action, as one ONNX graph."""

import argparse
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym

from pfa_agents.cli.values import new_file, user_path
from pfa_gym import FeatureModel
from pfa_gym.data import require_extra
from pfa_gym.data.agent_files import AGENT_DATA, ALGORITHM
from pfa_gym.data.storage import HEADER


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("model", type=user_path, help="a model, or an agent that you trust: its file holds pickles")
    add("-o", "--output", type=user_path, metavar="FILE", help="default: the model's name + .onnx")
    add("--force", action="store_true", help="replace the output file if it exists")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--features-only", action="store_true", help="leave out an agent's policy")
    add("--vec-normalize", type=user_path, metavar="FILE", help="statistics that were saved apart")


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    require_extra("onnx", "onnx", "Exporting")
    path = options.output or options.model.with_suffix(".onnx")
    if path.resolve() == options.model.resolve():
        raise ValueError(f"The graph would replace the model {path}. Give another --output.")
    new_file(path, options.force)
    members = _members(options.model)
    if ALGORITHM in members and options.vec_normalize:
        raise ValueError("--vec-normalize is for a plain agent.save(); this file needs none.")
    if AGENT_DATA in members and not options.features_only:
        is_raw = ALGORITHM in members and HEADER not in members
        model = None if is_raw else FeatureModel.load(options.model)
        _export_agent(options.model, model, options.vec_normalize, path)
        print(f"Wrote the agent on {model or 'raw observations'} to {path}")
        return
    model = FeatureModel.load(options.model)
    if options.vec_normalize:
        raise ValueError(f"--vec-normalize is for agents, and {options.model} holds none.")
    model.to_onnx(path)
    print(f"Wrote {model!r} to {path}")


def _members(source: Path) -> list[str]:
    """List an archive's files. `FeatureModel.load` says what is wrong with anything else."""
    if not zipfile.is_zipfile(source):
        return []
    with zipfile.ZipFile(source) as archive:
        return archive.namelist()


def _export_agent(
    source: Path, model: FeatureModel | None, statistics: Path | None, path: Path
) -> None:
    require_extra("stable_baselines3", "agents", "Exporting an agent")
    from stable_baselines3.common.save_util import load_from_zip_file
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

    from pfa_gym.wrappers.sb3 import load_agent
    from pfa_gym.wrappers.sb3.export import agent_to_onnx
    from pfa_gym.wrappers.sb3.stacks import with_features

    owner = model or SimpleNamespace(**load_from_zip_file(source, device="cpu")[0] or {})
    env: VecEnv = DummyVecEnv([lambda: _SpacesOnly(owner)])
    if statistics and model:
        env = VecNormalize.load(str(statistics), with_features(env, model))
    agent_to_onnx(load_agent(source, env, device="cpu"), path)


class _SpacesOnly(gym.Env[Any, Any]):
    """What an agent is loaded on. It is never stepped."""

    def __init__(self, owner: Any) -> None:
        self.observation_space, self.action_space = owner.observation_space, owner.action_space
