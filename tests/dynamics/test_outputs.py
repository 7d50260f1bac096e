import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose

from pfa_gym import Episodes, FeatureModel, FeatureStream, explore
from pfa_gym.analysis.stages import GlitchGuard
from pfa_gym.model.fitting import Fit
from tests.dynamics.plants import noisy, simulate
from tests.wrappers.toys import Spring, model_of


def recorded(readings, actions):
    spaces = {"observation_space": Box(-np.inf, np.inf, (2,)), "action_space": Box(-9, 9, (1,))}
    return Episodes.from_arrays(readings, actions, **spaces)


def streamed(model, observations, actions):
    stream = FeatureStream(model)
    rows = [stream.restart(observations[0])[0]]
    for action, observation in zip(actions, observations[1:], strict=True):
        stream.act(action)
        rows.append(stream.observe(observation)[0])
    return np.array(rows)


@pytest.mark.parametrize("keywords", [{}, {"passthrough": (4, 1)}, {"predictions": ()}])
def test_the_outputs_of_whole_episodes_are_those_of_a_stream(keywords):
    model, episodes = model_of(**keywords), explore(Spring(), 200, seed=3, progress=False)
    outputs = model.outputs(episodes)
    for ours, seen, done in zip(outputs, episodes.observations, episodes.actions, strict=True):
        assert ours.dtype == np.float32
        assert_allclose(ours, streamed(model, seen, done), atol=1e-4)


@pytest.mark.parametrize("keywords", [{}, {"filter": False}])
@pytest.mark.parametrize("guarded", [False, True])
def test_the_fast_step_agrees_on_glitches_holds_and_jumps_over_a_long_episode(keywords, guarded):
    states, actions = simulate(episodes=1, steps=4500)
    readings = noisy(states)
    model = FeatureModel.fit(recorded(readings, actions), **keywords)
    assert model.dynamics.degree == 1
    assert model.dynamics.noise_scale.all()
    if guarded:
        guard = GlitchGuard(np.array([-np.inf, -9.0]), np.array([np.inf, 9.0]), np.zeros(2))
        fit = Fit((guard, *model.stages[-2:]), model.dynamics, model.summary)
        model = FeatureModel(
            fit, model.layout, model.action_space, model.constants, model.settings, None
        )
    readings[0, 100, 1], readings[0, 200:212], readings[0, 300:400] = 1e5, readings[0, 199], 50
    episodes = recorded(readings, actions)
    expected = streamed(model, episodes.observations[0], episodes.actions[0])
    assert_allclose(model.outputs(episodes)[0], expected, atol=1e-4)


def test_a_row_of_actions_is_matched_by_name():
    states, actions = simulate(push=0.15 * np.eye(2), episodes=1, steps=2000)
    log = pd.DataFrame(np.hstack([noisy(states)[0, :-1], actions[0]]), columns=list("xyuv"))
    model = FeatureModel.fit(Episodes.from_table(log, observations=["x", "y"], actions=["u", "v"]))
    seen, done = log[["x", "y"]].to_numpy()[:6], log[["u", "v"]][:5]
    expected = streamed(model, seen, done.to_numpy())
    swapped = [row for _, row in done[["v", "u"]].iterrows()]
    assert_allclose(streamed(model, seen, swapped), expected, atol=1e-6)
    assert not np.allclose(streamed(model, seen, np.array(swapped)), expected, atol=1e-2)


def test_far_beyond_the_explored_range_outputs_stay_bounded_and_in_order():
    model = FeatureModel.fit(recorded(*simulate()))
    outputs = np.array([FeatureStream(model).restart([x, 0.0])[0] for x in (1e2, 1e4, 1e6, 1e9)])
    assert np.abs(outputs).max() < 30
    leading = np.abs(outputs[0]) > 10
    assert leading.reshape(2, 2).any(axis=1).all()
    assert (np.diff(np.abs(outputs[:, leading]), axis=0) >= 0).all()


@pytest.mark.parametrize("offset", [0.0, 1e4])
def test_a_large_batch_gives_what_single_envs_do(offset):
    states, actions = simulate()
    model = FeatureModel.fit(recorded(noisy(states) + offset, actions))
    states, actions = simulate(episodes=10_000, steps=3)
    readings, actions = np.float32(noisy(states) + offset), np.float32(actions)
    readings[1, 2, 0] = 3e38
    stream = FeatureStream(model, len(readings))
    outputs = [stream.restart(readings[:, 0])]
    for step in range(3):
        stream.act(actions[:, step])
        outputs.append(stream.observe(readings[:, step + 1]))
    expected = model.outputs(recorded(readings[:5], actions[:5]))
    assert_allclose(np.stack(outputs, axis=1)[:5], expected, atol=2e-5)
