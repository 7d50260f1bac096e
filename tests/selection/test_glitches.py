"""Failed readings decide nothing, and rare real events survive."""

from dataclasses import replace

import numpy as np
import pytest

from pfa_gym import FeatureModel
from pfa_gym.data.rollouts import mapped
from tests.selection.test_never_loses import assert_exact, fitted, generated


@pytest.mark.parametrize("length", [1, 4])
def test_one_failed_reading_is_named_and_kept_from_the_agent(length):
    task = generated(mixed=False)
    episodes, _ = task.explore()
    episodes.observations[3][50 : 50 + length, 0] = -9999
    model = FeatureModel.fit(episodes)
    assert_exact(task, model)
    assert model.summary["glitches"] == [0]
    assert np.abs(model.transform(episodes.observations[3][50:51])).max() < 4
    far_out = np.zeros((3, task.width))
    far_out[:, 0] = [10, 15, 20]
    assert np.all(np.diff(model.transform(far_out)[:, 0]) > 0)


@pytest.mark.parametrize("mixed", [False, True])
def test_readings_that_fail_all_over_do_not_decide_the_fit(mixed):
    rng = np.random.default_rng(0)

    def failing(rows):
        return np.where(rng.random(rows.shape) < 0.002, rng.choice([-100, 100], rows.shape), rows)

    task = generated(1, "coupled", 4, mixed=mixed)
    model = fitted(task, lambda rollouts: mapped(rollouts, failing))
    assert_exact(task, model)
    clean = np.concatenate(task.explore(1)[0].observations)
    errors = model.transform(failing(clean)) - model.transform(clean)
    assert np.mean(errors**2) < 0.01


def test_a_rare_contact_that_costs_reward_reaches_the_agent():
    rng = np.random.default_rng(0)
    rollouts = []
    for each in generated().explore()[0].rollouts:
        touched = rng.random(len(each) + 1) < 0.004
        force = 0.1 * rng.normal(size=len(touched)) + 20 * touched
        seen = np.column_stack([each.observations, force])
        rollouts.append(replace(each, observations=seen, rewards=each.rewards - 5 * touched[1:]))
    episodes, _ = replace(generated(), distractors={"white": 26}).explore()
    episodes = replace(episodes, rollouts=tuple(rollouts))
    model = FeatureModel.fit(episodes)
    rows = np.concatenate(episodes.observations)
    assert model.summary["glitches"] == []
    assert np.corrcoef(model.transform(rows)[:, -1], rows[:, -1])[0, 1] > 0.99
