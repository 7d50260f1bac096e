import gymnasium as gym
import numpy as np
import pytest

from pfa_envs.car_racing import QuickCarRacing

pytest.importorskip("Box2D")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_a_step_is_four_of_gymnasiums():
    with QuickCarRacing() as quick, gym.make("CarRacing-v3") as plain:
        np.testing.assert_array_equal(quick.reset(seed=0)[0], plain.reset(seed=0)[0])
        action = np.array([0.1, 1, 0], np.float32)
        for _ in range(20):
            frame, reward, *_ = quick.step(action)
            steps = [plain.step(action) for _ in range(4)]
            np.testing.assert_array_equal(frame, steps[-1][0])
            assert reward == pytest.approx(sum(step[1] for step in steps))


def test_a_car_that_stands_still_is_cut_off():
    with QuickCarRacing(patience=3) as env:
        env.reset(seed=0)
        steps = [env.step(np.zeros(3, np.float32)) for _ in range(4)]
    assert [step[1] > 0 for step in steps] == [True, False, False, False]
    assert [step[3] for step in steps] == [False, False, False, True]
