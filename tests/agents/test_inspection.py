import re
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from pfa_agents import Inspection, plot_directions, plot_horizon, plot_inputs, write_page
from pfa_agents.inspection.inputs import cells
from pfa_gym import Episodes, FeatureModel, explore

DECAY = 0.8


def recording(seed, shape=(6,), channel=2, episodes=60, constant=0.0):
    """One channel is AR(1) and sets the reward, the last is constant, and the others are noise."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(episodes, 101, np.prod(shape)))
    for step in range(1, 101):
        rows[:, step, channel] *= np.sqrt(1 - DECAY**2)
        rows[:, step, channel] += DECAY * rows[:, step - 1, channel]
    rows[:, :, -1] = constant
    actions = rng.uniform(-1, 1, (episodes, 100, 1))
    return Episodes.from_arrays(
        list(rows.reshape(episodes, 101, *shape)),
        list(actions),
        list(rows[:, :-1, channel] * (1 + actions[:, :, 0])),
        observation_space=gym.spaces.Box(-np.inf, np.inf, shape),
        action_space=gym.spaces.Box(-1, 1, (1,)),
    )


@pytest.fixture(scope="module")
def model():
    return FeatureModel.fit(recording(0), expansion=None)


@pytest.mark.parametrize("lag", [1, 2])
def test_errors_and_predictions_match_the_theory_of_the_process(lag):
    model = FeatureModel.fit(recording(0), lag=lag, order=1, expansion=None)
    validation = Inspection(model, recording(1, episodes=200)).validation
    correlations = DECAY ** (lag * np.arange(1, 11))
    np.testing.assert_allclose(validation.errors, 1 - correlations**2, atol=0.1)
    np.testing.assert_allclose(validation.resting_errors, 2 * (1 - correlations), rtol=0.12)
    expected = DECAY**lag * np.array(validation.features[0][:-lag])
    np.testing.assert_allclose(validation.predictions[0][lag:], expected, atol=0.1)


def test_a_sound_fit_is_trusted_only_after_a_validation(model):
    verdict = Inspection(model, recording(1)).verdict
    assert not verdict.faults
    assert ("can be trusted" in verdict.headline) == ("audit" in model.summary)
    assert "not been tried" in str(Inspection(model).verdict)
    with pytest.raises(ValueError, match="needs fresh episodes"):
        plot_horizon(Inspection(model))


@pytest.mark.parametrize(
    ("fit", "fresh", "finding"),
    [
        ({}, {"channel": 0}, "Do not trust.*on fresh"),
        ({}, {"constant": 1.0}, "with cautions.*1 moved"),
        ({"n_features": 4}, {}, "with cautions.*Noise makes up"),
        ({"relevance": False}, {}, "with cautions.*switched off"),
    ],
)
def test_the_verdict_names_what_is_wrong(fit, fresh, finding):
    model = FeatureModel.fit(recording(0), expansion=None, **fit)
    verdict = Inspection(model, recording(1, **fresh)).verdict
    assert re.search(finding, " ".join(str(verdict).split()))


def test_a_width_that_drops_what_reward_depends_on_is_a_fault():
    model = FeatureModel.fit(explore(gym.make("Pendulum-v1"), 2000), n_features=1, expansion=None)
    assert "n_features=1 drops" in Inspection(model).verdict.faults[0]


def test_too_little_data_is_a_caution_in_the_fit_and_an_error_in_the_validation():
    model = FeatureModel.fit(recording(0, episodes=4), expansion=None)
    verdict = str(Inspection(model).verdict)
    assert "saw 400 steps" in verdict
    assert "fewer than 5 episodes" in verdict
    with pytest.raises(ValueError, match="too few"):
        Inspection(model, recording(1, episodes=1))


def test_the_cut_lies_after_the_kept_directions(model):
    for axes in plot_directions(Inspection(model)).axes:
        assert axes.lines[0].get_xdata()[0] == model.n_features + 0.5


@pytest.mark.parametrize(
    ("shape", "pixel"),
    [((4, 5), (1, 2)), ((4, 5, 2), (0, 3)), ((2, 4, 5), (1, 2)), ((20,), (0, 7))],
)
def test_the_picture_of_inputs_points_at_the_channel_that_is_read(shape, pixel):
    model = FeatureModel.fit(recording(0, shape, channel=7), expansion=None)
    for inspection in (Inspection(model), Inspection(model, recording(1, shape, channel=7))):
        image = np.abs(plot_inputs(inspection).axes[0].images[0].get_array())
        assert np.unravel_index(image.argmax(), image.shape) == pixel


def test_the_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    name = '<script>alert("é")</script>'
    model = FeatureModel.fit(replace(recording(0), env_name=name), expansion=None)
    write_page(Inspection(model, recording(1), source=name), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert page.count("&lt;script&gt;alert(&quot;é&quot;)") == 3
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/png;base64"] * 4


def test_a_large_image_is_read_in_coarse_cells():
    assert cells((96, 48, 3))[0].reshape(96, 48, 3)[4, 47].tolist() == [1 * 16 + 15] * 3
