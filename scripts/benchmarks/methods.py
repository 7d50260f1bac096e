"""Find where PFA's features hold more of the state than SFA's, at equal width.

Each env's state is mixed with white and slowly drifting channels. Both methods are fitted on the
same exploration, and a linear probe from their features to the true state is scored on unseen
episodes: with the defaults, and as the paper has them, cut to the state's size by their own order.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from filtering import record
from sklearn.linear_model import LinearRegression

from pfa_agents import Task
from pfa_agents.comparison.statistics import Estimate
from pfa_agents.text import markdown_table
from pfa_gym import FeatureModel

ENVS = ("Pendulum-v1", "CartPole-v1", "Swimmer-v5", "Hopper-v5", "HalfCheetah-v5")
DISTRACTORS = {"white": 30, "drifting": 10}
NOISES = (0.02, 0.5)
SEEDS, STEPS, TEST_STEPS = range(10), 4000, 1500


def scores(task: Task, seed: int) -> Any:
    """Return R² and width, by setting and by method."""
    env: gym.Env[Any, Any] = task.make()
    (train, known), (test, unseen) = record(env, STEPS, seed), record(env, TEST_STEPS, 1000 + seed)
    paper = {"n_features": known.shape[1], "relevance": False, "basis": "white", "filter": False}
    found = []
    for keywords in ({}, paper):
        for method in ("pfa", "sfa"):
            model = FeatureModel.fit(train, method, seed=seed, **keywords)
            fitted, fresh = (
                np.concatenate(model.outputs(each))[:, : model.n_features] for each in (train, test)
            )
            r2 = LinearRegression().fit(fitted, known).score(fresh, unseen)
            found.append((max(r2, 0), model.n_features))
    return np.reshape(found, (2, 2, 2))


def main() -> None:
    rows = []
    for env_id in ENVS:
        for noise in NOISES:
            task = Task(env_id, distractors=DISTRACTORS, sensor_noise=noise)
            found = np.array([scores(task, seed) for seed in SEEDS])
            row = {"Env": env_id, "Noise": f"{noise:.0%}"}
            for name, each in zip(("Defaults", "Paper's"), found.swapaxes(0, 1), strict=True):
                gain = Estimate.of(each[:, 0, 0] - each[:, 1, 0])
                row[f"{name}: R²"] = "{:.2f}, {:.2f}".format(*each[..., 0].mean(axis=0))
                row[f"{name}: gain"] = f"{gain:+.2f}"
            widths = "{:.0f}, {:.0f}".format(*found[:, 0, :, 1].mean(axis=0))
            rows.append(row | {"Defaults: features": widths})
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
