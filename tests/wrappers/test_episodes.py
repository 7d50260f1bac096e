import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

from pfa_gym import Episodes, FeatureModel, explore
from tests.wrappers.toys import Goal, Spring

SPACES = {
    "observation_space": spaces.Box(0, 255, (2,), np.uint8),
    "action_space": spaces.Discrete(2),
}
SEEN = np.arange(8).reshape(4, 2)


def fingerprint(episodes):
    return FeatureModel.fit(episodes, expansion=None).fingerprint


@pytest.mark.parametrize("make", [Spring, Goal])
def test_saved_episodes_give_the_same_fit(make, tmp_path):
    episodes = explore(make(), 500, progress=False)
    episodes.save(tmp_path / "run")
    loaded = Episodes.load(tmp_path / "run")
    assert (repr(loaded), loaded.terminations) == (repr(episodes), episodes.terminations)
    assert fingerprint(loaded) == fingerprint(episodes)


def test_plain_lists_give_the_same_fit():
    env = Spring()
    episodes = explore(env, 500, progress=False)
    lists = [
        [each.tolist() for each in arrays]
        for arrays in (episodes.observations, episodes.actions, episodes.rewards)
    ]
    own = Episodes.from_arrays(
        *lists,
        episodes.terminations,
        observation_space=env.observation_space,
        action_space=env.action_space,
    )
    assert fingerprint(own) == fingerprint(episodes)


def test_choices_become_one_hot_and_a_last_action_is_dropped():
    episodes = Episodes.from_arrays([SEEN], [[0, 1, 1, 0]], [[1, 2, 3, 4]], **SPACES)
    assert episodes.observations[0].dtype == np.uint8
    assert_array_equal(episodes.actions[0], [[1, 0], [0, 1], [0, 1]])
    assert_array_equal(episodes.rewards[0], [1, 2, 3])


def test_dicts_of_arrays_equal_lists_of_dicts():
    space = spaces.Dict(a=spaces.Box(0, 9, (2,)), b=spaces.Discrete(2))
    forms = [{"b": [0, 1, 0, 1], "a": SEEN}], [[{"a": a, "b": i % 2} for i, a in enumerate(SEEN)]]
    keywords = SPACES | {"observation_space": space}
    for form in forms:
        rows = Episodes.from_arrays(form, [[0, 0, 0]], **keywords).observations[0]
        assert_array_equal(rows[1], [2, 3, 0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([SEEN, SEEN], [[0, 0, 0]]), "2 episodes and actions 1"),
        (([SEEN], [[0, 0]]), "4 observations, 2 actions"),
        (([SEEN], [[0, 0, 0]], [[0, 0]]), "2 rewards"),
        (([SEEN], [[0, 0, 0]], [[0, np.nan, 0]]), "reward at step 1 of episode 0"),
        (([SEEN], [[0, 2, 0]]), "holds 2"),
        (([SEEN.T], [[0]]), r"shape \(2,\) each"),
        ((SEEN, [0, 0, 0, 0]), r"shape \(2,\) each"),
        (([SEEN + 250], [[0, 0, 0]]), "256.*uint8 cannot hold"),
        (([np.where(SEEN == 5, np.nan, SEEN)], [[0, 0, 0]]), "step 2 of episode 0.*channel 1"),
    ],
)
def test_bad_arrays_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        Episodes.from_arrays(*arguments, **SPACES)


def test_only_episodes_of_the_same_spaces_are_joined():
    episodes = explore(Spring(), 50, progress=False)
    assert (episodes + episodes).n_steps == 100
    with pytest.raises(ValueError, match="differ in action_space"):
        episodes + explore(Spring(spaces.Discrete(2)), 50, progress=False)
