"""Measure how much of the true state the default features hold, among distractors.

A linear probe from the features to the true state is fitted and scored on separate halves of
episodes that the wrapper never saw, played by a uniformly random policy.
"""

import argparse
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from pfa_agents.text import markdown_table
from pfa_envs import AddDistractors
from pfa_gym import FeatureModel, explore

ENVS = (
    "CartPole-v1",
    "Pendulum-v1",
    "Acrobot-v1",
    "InvertedDoublePendulum-v5",
    "Reacher-v5",
    "Hopper-v5",
    "HalfCheetah-v5",
)
EXPLORATION_STEPS, PROBE_STEPS = 20_000, 8000
Rows = NDArray[np.float64]


def unseen(env: gym.Env[Any, Any], seed: int) -> tuple[Rows, Rows]:
    """Return observations and true states from a random policy."""
    env.action_space.seed(seed)
    observation, info = env.reset(seed=seed)
    observations, states = [], []
    for _ in range(PROBE_STEPS):
        observations.append(observation)
        states.append(info["state"])
        observation, _, terminated, truncated, info = env.step(env.action_space.sample())
        if terminated or truncated:
            observation, info = env.reset()
    return np.array(observations), np.array(states)


def probe(features: Rows, states: Rows) -> float:
    """Return the mean R² over the state variables that vary."""
    states = states[:, np.ptp(states, axis=0) > 0]
    fitted = np.arange(len(states)) // 1000 % 2 == 0
    model = LinearRegression().fit(features[fitted].astype(float), states[fitted])
    return float(r2_score(states[~fitted], model.predict(features[~fitted])))


def measure(env_id: str, controlled: int, seed: int) -> list[float]:
    """Return the R² and the width of PFA's and SFA's unfiltered features, and the width allowed."""
    env = AddDistractors(gym.make(env_id), controlled=controlled, seed=seed)
    episodes = explore(env, EXPLORATION_STEPS, seed=seed, progress=False)
    observations, states = unseen(env, 1000 + seed)
    figures: list[float] = []
    for method in ("pfa", "sfa"):
        model = FeatureModel.fit(episodes, method, filter=False, predictions=())
        figures += [probe(model.transform(observations), states), model.n_features]
    return [*figures, int(1.5 * states.shape[1] + 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", default=ENVS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11, 12])
    arguments = parser.parse_args()
    rows = []
    for controlled in (0, 10):
        for env_id in arguments.envs:
            runs = np.array([measure(env_id, controlled, seed) for seed in arguments.seeds]).T
            row = {"Env": env_id, "Action-driven": str(controlled), "Allowed": f"{runs[4, 0]:.0f}"}
            for name, (scores, widths) in {"PFA": runs[:2], "SFA": runs[2:4]}.items():
                row[f"{name} features"] = ", ".join(f"{width:.0f}" for width in widths)
                row[f"{name} R²"] = f"{scores.min():.3f}"
            rows.append(row)
    print(markdown_table(rows))
    print("R² is the lowest of the seeds.")


if __name__ == "__main__":
    main()
