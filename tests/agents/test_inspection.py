import re
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from pfa_agents import Inspection, plot_directions, plot_horizon, plot_inputs, write_page
from pfa_agents.inspection.inputs import cells
from pfa_gym import Episodes, FeatureModel, explore
from tests.export.test_onnx import Unreliable
from tests.images.spot import Spot
from tests.stored.replay import FILES
from tests.wrappers.toys import model_of

DECAY = 0.8


def recording(seed, shape=(24,), channel=2, episodes=60, constant=0.0):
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
    model = FeatureModel.fit(recording(0), n_features=1, lag=lag, order=1, expansion=None)
    validation = Inspection(model, recording(1, episodes=200)).validation
    correlations = DECAY ** (lag * np.arange(1, 11))
    np.testing.assert_allclose(validation.errors, 1 - correlations**2, atol=0.1)
    np.testing.assert_allclose(validation.resting_errors, 2 * (1 - correlations), rtol=0.12)
    expected = DECAY**lag * np.array(validation.features[0][:-lag])
    np.testing.assert_allclose(validation.predictions[0][lag:], expected, atol=0.1)


def test_a_sound_fit_is_trusted_only_after_a_validation(model):
    assert "can be trusted" in str(Inspection(model, recording(1)))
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
        assert axes.lines[0].get_xdata()[0] == model.n_features - 1 + 0.5  # less the constant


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


def findings(model, episodes=None):
    return " ".join(Inspection(model, episodes).verdict.findings)


def test_the_verdict_says_what_was_removed_and_so_what_to_expect(model):
    found = findings(model, recording(1))
    removed = 23 - (model.n_features - 1)  # The constant channel is kept, and is no direction.
    assert f"Removed {removed} of 23 directions: {removed} of noise. Expect a gain" in found
    assert "The audit found nothing lost" in found
    narrow = FeatureModel.fit(recording(0, (6,)), n_features=1, expansion=None)
    assert "hardly read them: 0, 1, 3, 4." in findings(narrow, recording(1, (6,)))
    whole = FeatureModel.fit(recording(0, (2,), channel=0), expansion=None)
    assert whole.n_features == 2
    assert "Nothing was removed, so expect no gain." in findings(whole)


def test_the_verdict_says_what_the_filter_adds():
    model = FeatureModel.fit(explore(Unreliable(gym.make("Pendulum-v1"), 0.3, 0), 3000))
    assert re.search("no gain but the filter's.*noise off [23] of the features", findings(model))


def test_the_verdict_reports_the_audit_and_names_glitches():
    episodes = recording(0, (6,))
    episodes.observations[3][50, 2] = -9999
    model = FeatureModel.fit(episodes, channel_names=list("abcdef"), expansion=None)
    assert "Glitches are replaced in the channels c." in findings(model)
    model.summary["audit"] = {"restored": 2, "passed": True}
    assert "found 2 needed" in findings(model)
    model.summary["audit"]["passed"] = False
    assert "audit found that the features lose" in Inspection(model).verdict.faults[0]


def test_a_rare_event_does_not_blow_up_the_fresh_error():
    """A contact is faint on nearly all steps, so a predictor that has not seen one overrates it."""
    model = FeatureModel.fit(recording(0), n_features=5, expansion=None)
    fresh = recording(1)
    for number, rows in enumerate(fresh.observations):
        rows[:, 0] *= 1e-4
        rows[40:43, 0] += 5 * (number == 3)
    assert np.max(Inspection(model, fresh).validation.errors) < 1.05


def test_a_board_of_short_games_has_no_blank_picture():
    """As on a game's board, cells flip once and late. The last never does in the fresh games."""

    def games(seed, last_brick):
        rng, boards = np.random.default_rng(seed), []
        for length in rng.geometric(0.15, 400) + 2:
            board = np.arange(length)[:, None] >= rng.integers(1, 4 * np.arange(1, 13))
            boards.append((board * [*[1] * 11, last_brick]).reshape(length, 3, 4).astype(bool))
        return Episodes.from_arrays(
            boards,
            [rng.integers(2, size=len(each) - 1) for each in boards],
            observation_space=gym.spaces.Box(0, 1, (3, 4), bool),
            action_space=gym.spaces.Discrete(2),
        )

    validation = Inspection(FeatureModel.fit(games(0, 1)), games(1, 0)).validation
    assert np.abs(validation.readings).max(axis=(1, 2)).tolist() == [1] * 12


def test_errors_stay_bounded_where_an_iterated_prediction_would_diverge():
    """Most episodes are short falls, and the few long ones stay put."""
    rng = np.random.default_rng(0)
    falls = [rng.normal(size=2) * 3.0 ** np.arange(4)[:, None] for _ in range(300)]
    seen = [*falls, *rng.normal(size=(20, 20, 2))]
    episodes = Episodes.from_arrays(
        seen,
        [rng.integers(2, size=len(each) - 1) for each in seen],
        observation_space=gym.spaces.Box(-np.inf, np.inf, (2,)),
        action_space=gym.spaces.Discrete(2),
    )
    errors = Inspection(FeatureModel.fit(episodes), episodes).validation.errors
    assert len(errors) == 10
    assert errors[0] < 0.2 < max(errors) < 1.1


def test_a_camera_must_follow_the_task():
    class Unmoved(Spot):
        """The spot goes its own way, and the reward is noise."""

        def step(self, action):
            frame, _, *rest = super().step(self.np_random.uniform(-1, 1, 2))
            return frame, self.np_random.normal(), *rest

    sound = Inspection(model_of(Spot), explore(Spot(), 800, seed=1))
    assert min(sound.validation.links.values()) > 0.3
    assert plot_inputs(sound).axes[0].images[0].get_array().shape == (2 * 132, 2 * 132, 3)
    faults = Inspection(model_of(Spot), explore(Unmoved(), 800, seed=1)).verdict.faults
    assert "next to nothing of what the actions do or of the coming reward" in faults[-1]


@pytest.mark.parametrize("name", ["default", "camera", "goals", "parts", "rbf"])
def test_a_model_of_the_release_can_be_inspected(name):
    inspection = Inspection(FeatureModel.load(FILES / f"{name}.pfa"))
    assert "without an audit" in inspection.verdict.cautions[0]
    assert np.nanmax(np.abs(plot_inputs(inspection).axes[0].images[0].get_array())) == 1
