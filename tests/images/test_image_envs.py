import tracemalloc
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import FrameStackObservation, TransformObservation

from pfa_gym import Episodes, FeatureModel, PFAObservationWrapper, explore
from pfa_gym.data.layout import Layout
from pfa_gym.model.planning import default_steps
from tests.images.spot import Spot, position_score

STEPS = 1200
ENVS = {
    "channels last": Spot,
    "channels first, as floats": lambda: Spot(
        arrange=lambda frame: (frame.transpose(2, 0, 1) / 255).astype(np.float32)
    ),
    "grey, and large enough to be shrunk": lambda: Spot(97, 101, lambda frame: frame[..., 0]),
    "stacked": lambda: FrameStackObservation(Spot(24, 24), 3),
    "without noise": lambda: Spot(noise=0),
}


def score(model, env):
    return position_score(model.transform, explore(env, 400, seed=1, progress=False), env)


@pytest.fixture(scope="module")
def episodes():
    return explore(Spot(), STEPS, progress=False)


@pytest.fixture(scope="module")
def model(episodes):
    return FeatureModel.fit(episodes)


@pytest.mark.parametrize("name", ENVS)
def test_the_wrapper_finds_the_spot(name):
    with PFAObservationWrapper(ENVS[name](), exploration_steps=STEPS, progress=False) as env:
        assert env.observation_space.contains(env.reset(seed=0)[0])
        assert len(env.feature_model.stages[0].background) == (1 if "grey" in name else 3)
        assert score(env.feature_model, ENVS[name]()) > 0.85


def test_slow_features_find_it_too(episodes):
    slow = FeatureModel.fit(episodes, "sfa")
    assert score(slow, Spot()) > 0.85


def test_more_features_than_an_image_usually_gives(episodes):
    assert FeatureModel.fit(episodes, n_features=40, expansion=None).n_features == 40


def test_a_fit_repeats(episodes, model):
    assert FeatureModel.fit(episodes).fingerprint == model.fingerprint


def test_large_frames_are_fitted_without_a_float_copy():
    episodes = explore(Spot(224, 224, noise=0), 400, progress=False)
    many = replace(episodes, rollouts=episodes.rollouts * 4)
    tracemalloc.start()
    model = FeatureModel.fit(many, expansion=None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * sum(frames.nbytes for frames in many.observations)
    assert score(model, Spot(224, 224, noise=0)) > 0.85


def test_a_stored_model_gives_in_steps_what_the_fitted_one_gives_in_a_batch(model, tmp_path):
    model.save(tmp_path / "spot.pfa")
    raw = Spot()
    with PFAObservationWrapper(Spot(), feature_model=tmp_path / "spot.pfa") as env:
        assert env.feature_model.fingerprint == model.fingerprint
        outputs, frames = (
            np.array([each.reset(seed=5)[0], *(each.step([1.0, 0.0])[0] for _ in range(5))])
            for each in (env, raw)
        )
    episode = Episodes.from_arrays(
        [frames],
        [np.tile([1.0, 0.0], (5, 1))],
        observation_space=raw.observation_space,
        action_space=raw.action_space,
    )
    np.testing.assert_allclose(outputs, model.outputs(episode)[0], atol=1e-5)


def test_two_cameras_in_a_dict_beside_other_keys():
    def build():
        spot = Spot()
        camera, number = spot.observation_space, Box(-9, 9, (1,))
        space = Dict(a=number, b=camera, c=number, d=camera, e=number)

        def split(frame):
            noise = spot.np_random.normal(size=(2, 1)).astype(np.float32)
            height = spot.positions[-1][:1].astype(np.float32)
            return {"a": noise[0], "b": frame, "c": height, "d": frame[::-1], "e": noise[1]}

        return TransformObservation(spot, split, space)

    episodes = explore(build(), STEPS, progress=False)
    model = FeatureModel.fit(episodes, passthrough="a")
    images = model.summary["images"]
    assert model.summary["n_inputs"] == 2 + sum(len(each["columns"]) for each in images)
    assert score(model, build()) > 0.85


@pytest.mark.filterwarnings("error")
def test_a_pixel_that_first_moves_later_raises_no_warning():
    def framed(frame):
        frame[0] = corner
        return frame

    corner = 0
    with PFAObservationWrapper(Spot(arrange=framed), exploration_steps=500, progress=False) as env:
        corner = 9
        assert env.observation_space.contains(env.reset(seed=0)[0])


def test_a_small_picture_is_fitted_flat():
    model = FeatureModel.fit(explore(Spot(6, 6), STEPS, progress=False), expansion=None)
    assert model.summary["images"] == []
    assert model.summary["n_inputs"] == 6 * 6 * 3


def test_exploration_does_not_grow_with_the_pixels():
    assert default_steps(Layout(Box(0, 255, (210, 160, 3), np.uint8))) == default_steps(
        Layout(Box(0, 1, (32,)))
    )


@pytest.mark.parametrize(
    ("shape", "steps", "message"),
    [
        ((64, 64, 3), 499, "too few to fit an image: it takes at least 500"),
        ((500, 500, 3), 10_000, r"7\.0 GB.*limit is 4 GB.*ResizeObservation.*5,726"),
    ],
)
def test_a_hopeless_fit_is_refused_before_any_step(shape, steps, message):
    env = Spot()
    env.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
    with pytest.raises(ValueError, match=message):
        PFAObservationWrapper(env, exploration_steps=steps)
    assert not env.positions


@pytest.mark.parametrize(
    ("arrange", "message"),
    [
        (np.zeros_like, "image hardly ever changed"),
        (
            lambda frame: np.random.default_rng(frame.sum()).integers(
                99, size=frame.shape, dtype="B"
            ),
            "Nothing .* predictable",
        ),
    ],
)
def test_a_still_image_and_pure_noise_are_refused(arrange, message):
    episodes = explore(Spot(arrange=arrange), 600, progress=False)
    with pytest.raises(ValueError, match=message):
        FeatureModel.fit(episodes)
