"""How the stored files were written, by release 0.1.0. They are never to be written again.

With that release first on the path and this tree last: ``python tests/stored/write.py``.
``version_1.pfa`` is older than this script, which only records its outputs.
"""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from pfa_agents import GoalNavigator, ModelController
from pfa_gym import FeatureModel, Fourier, Legendre, RadialBasis, explore
from pfa_gym.wrappers.sb3 import VecPFA, save_agent
from tests.stored.replay import EPISODE_STEPS, FILES, OUTPUTS

MIXING = np.random.default_rng(0).normal(size=(2, 6))
ROWS = 2 * (EPISODE_STEPS + 1)


def box(*shape):
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


class Point(gym.Env):
    """A point that actions push about, shown by ``show(place, rng)`` and paid by ``pay(place)``."""

    def __init__(self, space=None, show=None, actions=None, pay=lambda place: -place @ place):
        self.observation_space, self.show, self.pay = space or box(6), show or mixed, pay
        self.action_space = actions or spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.left = self.np_random.normal(size=2), self.np_random.integers(20, 40)
        return self.show(self.place, self.np_random), {}

    def step(self, action):
        push = np.resize(spaces.flatten(self.action_space, action), 2)
        self.place = 0.95 * self.place + 0.3 * push + self.np_random.normal(0, 0.02, 2)
        self.left -= 1
        ends = bool(self.left == 0 and self.place[0] > 0), bool(self.left == 0)
        return self.show(self.place, self.np_random), float(self.pay(self.place)), *ends, {}


class Coasting(Point):
    """Its speed is hidden, so a noisy position is best predicted by its own trend."""

    def reset(self, **keywords):
        shown = super().reset(**keywords)
        self.speed = self.np_random.normal(0, 0.15, 2)
        return shown

    def step(self, action):
        self.place = self.place / 0.95 + self.speed
        return super().step(0.05 * action)


def mixed(place, rng):
    return np.float32(place @ MIXING + 0.1 * rng.normal(size=6))


def with_goals(place, rng):
    goals = {"achieved_goal": np.float32(place), "desired_goal": np.float32([0.5, -0.5])}
    return goals | {"observation": mixed(place, rng)}


def in_parts(place, rng):
    signs = np.int8(place > 0)
    parts = int(signs.sum()) + 1, signs, np.int64(signs) + 2
    return {"sensors": mixed(place, rng), "extra": parts, "still": np.float32([3])}


def pictured(place, rng):
    axis = np.linspace(-3, 3, 48)
    frame = 200 * np.exp(-((axis[:, None] - place[0]) ** 2 + (axis - place[1]) ** 2))
    return {"before": mixed(place, rng), "camera": np.uint8(frame), "then": np.float32(place[:1])}


def peaks(place):
    return np.cos(place[0]) * np.sin(place[1])


GOALS = spaces.Dict(observation=box(6), achieved_goal=box(2), desired_goal=box(2))
EXTRA = (
    spaces.Discrete(3, start=1),
    spaces.MultiBinary(2),
    spaces.MultiDiscrete([2, 2], start=[2, 2]),
)
PARTS = spaces.Dict([("sensors", box(6)), ("extra", spaces.Tuple(EXTRA)), ("still", box(1))])
CAMERA = spaces.Dict(before=box(6), camera=spaces.Box(0, 255, (48, 48), np.uint8), then=box(1))
IN_PARTS = Point(PARTS, in_parts, spaces.MultiDiscrete([2, 3]))
TWO = {"n_features": 2}
MODELS = {
    "default": (Point(), {}),
    "sfa_white": (Point(actions=spaces.Discrete(3)), {"method": "sfa", "basis": "white"}),
    "lagged": (Point(), {"lag": 2, "order": 3, "predictions": (1, 4), "passthrough": [5, 0]}),
    "no_predictions": (Point(), {"predictions": ()}),
    "no_actions": (Point(), {"use_actions": False}),
    "trends": (Coasting(), {}),
    "beside_bumps": (Point(pay=peaks), {}),
    "cubic": (Point(), TWO | {"expansion": "cubic"}),
    "legendre": (Point(), TWO | {"expansion": Legendre(3, max_inputs=2)}),
    "fourier": (Point(), TWO | {"expansion": Fourier(12)}),
    "rbf": (Point(), TWO | {"expansion": RadialBasis(12)}),
    "goals": (Point(GOALS, with_goals), {}),
    "parts": (IN_PARTS, {"passthrough": "extra"}),
    "camera": (Point(CAMERA, pictured), {}),
}


def main():
    expected = {}

    def record(name, **inputs):
        outputs = OUTPUTS[(FILES / name).suffix](FILES / name, **inputs)
        for group, values in {"in": inputs, "out": outputs}.items():
            expected.update({f"{name}/{group}/{key}": value for key, value in values.items()})

    def fresh(env):
        episodes = explore(env, ROWS, seed=1, progress=False)
        return np.concatenate(episodes.observations)[:ROWS], episodes.actions[0][: ROWS - 2]

    for name, (env, keywords) in MODELS.items():
        model = FeatureModel.fit(explore(env, 1500, progress=False), **keywords)
        model.save(FILES / f"{name}.pfa")
        observations, actions = fresh(env)
        if isinstance(env.observation_space, spaces.Box):
            observations[10] *= 200  # far beyond every limit
        record(f"{name}.pfa", observations=observations, actions=actions)
    observations, actions = fresh(Point())
    record("version_1.pfa", observations=observations, actions=actions)

    explore(IN_PARTS, 70, progress=False).save(FILES / "parts.episodes")
    record("parts.episodes")

    goal_env = Point(GOALS, with_goals)
    for name, env, kind, steps, keywords in [
        ("lqr.controller", Point(), ModelController, 1500, {}),
        ("mpc.controller", gym.make("Pendulum-v1"), ModelController, 3000, {}),
        ("plain.navigator", goal_env, GoalNavigator, 1500, {"n_places": 20}),
    ]:
        kind.from_env(env, steps, progress=False, **keywords).save(FILES / name)
        record(name, observations=fresh(env)[0])

    for name in ("plain", "normalised"):
        venv = VecPFA(make_vec_env(Point, 2, seed=0), feature_model=FILES / "default.pfa")
        venv = VecNormalize(venv) if name == "normalised" else venv
        agent = PPO("MlpPolicy", venv, n_steps=32, policy_kwargs={"net_arch": [4]}, seed=0)
        save_agent(agent.learn(128), FILES / f"{name}.zip")
        record(f"{name}.zip", observations=observations)
    venv.save(FILES / "normalised.pkl")
    np.savez_compressed(FILES.parent / "expected.npz", **expected)


if __name__ == "__main__":
    main()
