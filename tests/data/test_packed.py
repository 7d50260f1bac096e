"""Frames beside floats keep one byte a value, and behave as the full array does."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, flatten
from gymnasium.wrappers import TransformObservation

from pfa_gym import Episodes, explore
from pfa_gym.data.spaces import Flattener
from pfa_gym.wrappers.tracks import Track

FRAME = Box(0, 255, (30, 30, 3), np.uint8)
SPACE = Dict(a=Box(-9, 9, (2,), np.float64), b=FRAME, c=Box(-9, 9, (3,)))


@pytest.fixture
def full():
    SPACE.seed(0)
    return np.array([flatten(SPACE, SPACE.sample()) for _ in range(6)])


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x[2],
        lambda x: x[1:4],
        lambda x: x[[4, 0]],
        lambda x: x[:, 1],
        lambda x: x[:, 7],
        lambda x: x[3, -1],
        lambda x: x[::2, 1:9],
        lambda x: x[:, [-1, 5, 0]][1:, 2],
        lambda x: x[[0, 1], [0, -1]],
        lambda x: x[..., -4:],
        lambda x: x[None],
        lambda x: x[x > 8],
        lambda x: np.concatenate([x[4:], x[:1]]),
        lambda x: np.concatenate([x, np.ones(x.shape)]),
        lambda x: np.vstack([x, x]).mean(axis=0),
        lambda x: (x[1:] - x[:-1]).std(axis=0),
        lambda x: x.T,
        lambda x: list(x),
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
)
def test_packed_rows_give_what_the_array_gives(full, use):
    packed = Flattener(SPACE, "observation").packed(full)
    assert packed.nbytes < full.nbytes / 7
    assert np.array_equal(use(packed), use(full))


def test_a_frame_that_bytes_cannot_hold_is_kept_as_it_came(full):
    full[3, 100] = 0.5
    assert np.array_equal(Flattener(SPACE, "observation").packed(full), full)


def test_frames_stay_bytes_in_exploration_files_and_recordings(tmp_path):
    def with_camera(state):
        seen.append({"a": state[:2].astype(float), "b": FRAME.sample(), "c": state})
        return seen[-1]

    seen = []
    env = TransformObservation(gym.make("Pendulum-v1"), with_camera, SPACE)
    explored = explore(env, 50, progress=False)
    expected = np.array([flatten(SPACE, each) for each in seen[:51]])
    explored.save(tmp_path / "saved")
    spaces = {"observation_space": SPACE, "action_space": env.action_space}
    track = Track(tuple(spaces.values()), 99, 99)
    for row in expected:
        track.add(np.zeros(1), 0.0, row, False)

    for episodes in (
        explored.rollouts,
        Episodes.load(tmp_path / "saved").rollouts,
        Episodes.from_arrays([seen[:51]], explored.actions, **spaces).rollouts,
        track.latest(),
    ):
        rows = episodes[0].observations
        assert rows[:, 2:-3].dtype == np.uint8
        assert rows.nbytes < 1.1 * expected.size
        assert np.array_equal(rows, expected)
