"""What an image's columns follow, on films whose true positions are known."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from pfa_gym import explore
from pfa_gym.analysis.objective import Objective
from pfa_gym.data.rollouts import Rollout
from pfa_gym.images import Image, draw_followed, fit_images
from tests.images.spot import Spot

SIDE, LENGTH = 40, 40
IMAGE = Image(0, (SIDE, SIDE, 3))
Y, X = np.indices((SIDE, SIDE))
RED, GREEN = (250, 60, 40), (40, 240, 90)


def paint(frames, places, colour, radius=2.5):
    x, y = places.T[..., None, None]
    frames[np.hypot(X - x, Y - y) < radius] = colour


def film(rng, n_episodes, reach, backdrop=lambda rng: 70):
    """Actions push a red disc, and a green goal rests, both within ``reach`` of the middle."""
    rollouts, truth = [], []
    for _ in range(n_episodes):
        actions = rng.uniform(-1, 1, (LENGTH + 1, 2))
        pushed = lfilter([0, 0.4], [1, -0.9], actions, axis=0)
        disc = SIDE / 2 + reach * np.tanh(pushed + rng.normal(0, 0.5, 2))
        goal = np.tile(SIDE / 2 + rng.uniform(-reach, reach, 2), (LENGTH + 1, 1))
        frames = np.empty((LENGTH + 1, *IMAGE.shape), np.uint8)
        frames[:] = backdrop(rng)
        paint(frames, goal, GREEN, radius=4)
        paint(frames, disc, RED)
        rows = frames.reshape(LENGTH + 1, -1)
        rollouts.append(Rollout(rows, actions[:-1], np.zeros(LENGTH), False))
        truth.append(np.hstack([disc, goal]))
    return rollouts, np.vstack(truth)


def clouds(rng):
    """Coloured clouds that drift, and are new in each episode."""
    sky = gaussian_filter(rng.normal(size=IMAGE.shape), (3, 3, 0), mode="wrap")
    sky = np.clip(120 + 50 * sky / sky.std(), 0, 255)
    return [np.roll(sky, step // 2, axis=1) for step in range(LENGTH + 1)]


def rows_of(rollouts):
    return np.vstack([rollout.observations for rollout in rollouts])


@pytest.mark.parametrize("backdrop", [lambda rng: 70, clouds], ids=["plain", "clouds"])
def test_things_are_followed_to_places_where_they_never_were(backdrop):
    rng = np.random.default_rng(0)
    (near, known), (far, new) = film(rng, 30, 8, backdrop), film(rng, 10, 16, backdrop)
    [layer] = fit_images(near, [IMAGE], Objective()).layers
    probe = LinearRegression().fit(layer(rows_of(near)), known)
    errors = probe.predict(layer(rows_of(far))) - new
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 1  # pixel


@pytest.fixture(scope="module")
def plain():
    rollouts, truth = film(np.random.default_rng(1), 30, 15)
    return rollouts, truth, fit_images(rollouts, [IMAGE], Objective())


def test_what_actions_move_comes_first_and_functions_of_places_are_left_out(plain):
    _, truth, fit = plain
    columns = rows_of(fit.rollouts)
    assert fit.summary[0]["parts"] == 2
    assert columns.shape[1] <= 6
    assert np.diag(np.corrcoef(columns[:, :4].T, truth.T), 4).min() > 0.99


def test_a_part_that_rides_on_another_is_measured_from_it():
    rng = np.random.default_rng(0)
    rollouts, leans = [], []
    for _ in range(30):
        actions = rng.uniform(-1, 1, (LENGTH + 1, 2))
        cart = SIDE / 2 + 11 * np.tanh(lfilter([0, 0.5], [1, -0.95], actions, axis=0))
        angles = rng.uniform(0, 7) + 0.2 * np.arange(LENGTH + 1)
        leans.append(5.5 * np.column_stack([np.cos(angles), np.sin(angles)]))
        frames = np.full((LENGTH + 1, *IMAGE.shape), 70, np.uint8)
        paint(frames, cart, RED)
        paint(frames, cart + leans[-1], GREEN)
        rows = frames.reshape(LENGTH + 1, -1)
        rollouts.append(Rollout(rows, actions[:-1], np.zeros(LENGTH), False))
    columns = rows_of(fit_images(rollouts, [IMAGE], Objective()).rollouts)
    assert np.abs(np.diag(np.corrcoef(columns[:, 2:4].T, np.vstack(leans).T), 2)).min() > 0.99


def test_the_glow_around_a_part_gets_no_columns():
    rollouts = explore(Spot(), 1200, progress=False).rollouts
    [found] = fit_images(rollouts, [Image(0, (32, 32, 3))], Objective()).summary
    assert found["parts"]
    assert all(name.startswith("part") for name in found["columns"])


def test_the_fitted_rollouts_are_what_the_layer_gives(plain):
    rollouts, _, fit = plain
    np.testing.assert_allclose(fit.layers[0](rows_of(rollouts)), rows_of(fit.rollouts), atol=1e-4)


def test_a_drawing_is_lit_at_the_thing_that_a_feature_follows(plain):
    rollouts, _, fit = plain
    pictures = draw_followed(fit.layers[0], rows_of(rollouts), IMAGE, 3)
    assert pictures.shape == (3, 2, *IMAGE.shape)
    for (low, high), plane in zip(pictures[[0, 2]], (0, 1), strict=True):
        assert low.max(axis=(0, 1)).argmax() == high.max(axis=(0, 1)).argmax() == plane
        assert (
            low[..., plane].max(axis=0).argmax() < 12 < 26 < high[..., plane].max(axis=0).argmax()
        )


def test_a_dim_gauge_that_actions_move_is_kept_beside_a_slow_and_bright_scene():
    rng = np.random.default_rng(0)
    rollouts, speeds = [], []
    for _ in range(60):
        actions = rng.uniform(-1, 1, (LENGTH + 1, 1))
        speeds.append(lfilter([0, 0.3], [1, -0.8], actions[:, 0]))
        frames = np.array(clouds(rng))
        frames[:, -5:] = 0
        frames[:, -2:, :4] = 40 + 30 * speeds[-1][:, None, None, None]
        rows = frames.reshape(LENGTH + 1, -1).astype(np.uint8)
        rollouts.append(Rollout(rows, actions[:-1], np.zeros(LENGTH), False))
    columns = rows_of(fit_images(rollouts, [IMAGE], Objective()).rollouts)
    speeds = np.concatenate(speeds)
    assert LinearRegression().fit(columns, speeds).score(columns, speeds) > 0.9


def test_an_arrow_shows_its_front_from_its_back():
    rng = np.random.default_rng(0)
    arrow = np.abs(np.arange(7) - 3)[:, None] * 2 < np.arange(7, 0, -1)
    rollouts, headings = [], []
    for _ in range(20):
        turns, place = rng.choice([0, 0, 0, 1, -1], LENGTH + 1), rng.integers(8, size=2)
        frames = np.zeros((LENGTH + 1, *IMAGE.shape), np.uint8)
        for frame, turn, heading in zip(frames, turns, turns.cumsum() + place[0], strict=True):
            headings.append(np.round([np.cos(heading * np.pi / 2), -np.sin(heading * np.pi / 2)]))
            place = np.clip(place + (turn == 0) * headings[-1].astype(int), 0, 8)
            x, y = 4 * place
            frame[y : y + 7, x : x + 7][np.rot90(arrow, heading)] = RED
        rows = frames.reshape(LENGTH + 1, -1)
        rollouts.append(Rollout(rows, turns[1:, None] * 1.0, np.zeros(LENGTH), False))
    columns = rows_of(fit_images(rollouts, [IMAGE], Objective()).rollouts)
    assert LinearRegression().fit(columns, headings).score(columns, headings) > 0.95


def test_episodes_that_are_shorter_than_the_lag_are_refused(plain):
    with pytest.raises(ValueError, match="too short to fit an image with lag=50"):
        fit_images(plain[0], [IMAGE], Objective(lag=50))
