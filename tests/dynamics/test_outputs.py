import numpy as np
import pytest
from numpy.testing import assert_allclose

from pfa_gym import FeatureStream, explore
from tests.wrappers.toys import Spring, model_of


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
