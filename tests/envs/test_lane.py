import gymnasium as gym
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from pfa_envs.lane.camera import Camera
from pfa_envs.lane.car import Car
from pfa_envs.lane.rangefinder import Rangefinder
from pfa_envs.lane.road import Road

CLEAR = {"pixel_noise": 0, "flicker": 0, "glare": 0, "rain": 0}


def make(**arguments):
    return gym.make("pfa_envs:LaneKeeping-v0", **arguments)


def steer(state):
    offset, heading, lateral_speed, *_, curvature, ahead = state
    return [16 * (curvature + ahead) - 0.4 * offset - 5 * (heading + lateral_speed / 15)]


def episode(env, policy, seed):
    """Observations, states, and the last step's result."""
    observation, info = env.reset(seed=seed)
    observations, states = [], []
    while True:
        observations.append(observation.ravel())
        states.append(info["state"])
        observation, _, terminated, truncated, info = env.step(policy(observation))
        if terminated or truncated:
            return np.array(observations), np.array(states), (terminated, truncated, info)


class Arc(Road):
    """A road of one curvature, made by steering the real generator's draws."""

    def __init__(self, curvature):
        class Draws:
            def uniform(self, low, high, size=None):
                return np.full(size, curvature if np.ndim(low) == 0 else high) if size else 0.0

            def random(self, size):
                return np.ones(size)

        super().__init__(Draws())


def test_the_car_follows_the_bicycle_model_in_world_coordinates():
    command, wind, radius = 0.5, 8.0, 100

    def derivative(_, state):
        _, _, yaw, lateral, rate, wheels = state
        front = 80_000 * (wheels - (lateral + 1.2 * rate) / 15)
        rear = -80_000 * (lateral - 1.5 * rate) / 15
        gust = 3 * wind * np.hypot(15, wind)
        velocity = (15 + 1j * lateral) * np.exp(1j * yaw)
        sideways = (front + rear + gust) / 1500 - 15 * rate
        turning = (1.2 * front - 1.5 * rear + 0.4 * gust) / 2500
        return velocity.real, velocity.imag, rate, sideways, turning, (0.1 * command - wheels) / 0.2

    x, y, yaw, lateral, rate, _ = solve_ivp(derivative, (0, 2), np.zeros(6), rtol=1e-8).y[:, -1]
    car, road = Car(0, 0), Arc(1 / radius)
    for _ in range(20):
        car.drive(command, wind, road)
    around = np.arctan2(x, radius - y)
    assert car.offset == pytest.approx(radius - np.hypot(x, radius - y), abs=0.2)
    assert car.distance == pytest.approx(radius * around, abs=0.1)
    assert car.heading == pytest.approx(yaw - around, abs=0.01)
    assert (car.lateral_speed, car.yaw_rate) == pytest.approx((lateral, rate), rel=0.01)


def test_a_settled_car_corners_steadily():
    car = Car(0, 0)
    car.settle_into(0.01)
    before = car.lateral_speed, car.yaw_rate
    car.drive(car.steering / 0.1, 0, Arc(0.01))
    assert (car.lateral_speed, car.yaw_rate) == pytest.approx(before)


def test_random_steering_soon_leaves_the_lane_and_good_steering_finishes():
    env = make(sensor="state")
    env.action_space.seed(0)
    for seed in range(10):
        _, states, (left, finished, info) = episode(env, lambda _: env.action_space.sample(), seed)
        assert (left, finished, info["is_success"]) == (True, False, False)
        assert len(states) < 120
        assert abs(states[-1, 0]) <= 1.75 < abs(info["state"][0])
        _, states, (left, finished, info) = episode(env, steer, seed)
        assert (left, finished, info["is_success"]) == (False, True, True)
        assert 295 < len(states) < 305
        assert 0.002 < np.abs(states[:, 6]).max() <= 1 / 70


def test_the_road_can_be_driven_from_the_default_camera():
    env = make()
    env.action_space.seed(0)
    runs = [episode(env, lambda _: env.action_space.sample(), seed) for seed in range(150)]
    pixels = np.vstack([run[0] for run in runs]) / 255 - 0.4
    commands = np.array([steer(state) for run in runs for state in run[1]])
    weights = np.linalg.solve(pixels.T @ pixels + 5 * np.eye(512), pixels.T @ commands)
    for seed in (1000, 1001, 1002):
        *_, (_, finished, _) = episode(env, lambda x: (x.ravel() / 255 - 0.4) @ weights, seed)
        assert finished


@pytest.mark.parametrize("curvature", [0.01, -0.01])
def test_the_edge_line_is_where_a_pinhole_camera_puts_it(curvature):
    camera, offset, heading = Camera((128, 256), **CLEAR), 0.5, 0.05
    camera.reset(Arc(curvature), np.random.default_rng(0))
    picture = camera.read(Car(offset, heading, distance=20.3))[:, :, 0]
    focal = 128 / np.tan(np.radians(35))
    radius, along = 1 / curvature, np.linspace(0, 30, 300) * curvature
    line = 1j * radius - 1j * (radius + 1.75) * np.exp(1j * along)
    line = (line - 1j * offset) * np.exp(-1j * heading)
    for row in (50, 60, 80):
        ahead = 1.4 * focal / (row + 0.5 - 32)
        column = 128 - focal * np.interp(ahead, line.real, line.imag) / ahead
        bright = 128 + np.flatnonzero(picture[row, 128:] > 150)
        assert bright.mean() + 0.5 == pytest.approx(column, abs=1)


@pytest.mark.parametrize("nuisance", CLEAR)
def test_each_nuisance_can_be_set_alone(nuisance):
    def frames(**arguments):
        env = make(camera_shape=(9, 21), **arguments)
        return np.array([env.reset(seed=seed)[0] for seed in range(20)], dtype=float)

    clear = frames(**CLEAR)
    small, large = ((frames(**CLEAR | {nuisance: level}) - clear).std() for level in (0.04, 0.08))
    assert large / small == pytest.approx(2, rel=0.1)


def test_a_clear_camera_has_no_noise():
    camera = Camera((16, 32), **CLEAR)
    camera.reset(Arc(0.0), np.random.default_rng(0))
    np.testing.assert_array_equal(camera.read(Car(0, 0)), camera.read(Car(0, 0)))


def test_the_rangefinder_measures_a_straight_lane():
    sensor = Rangefinder(noise=0, dropout=0)
    sensor.reset(Arc(0.0), np.random.default_rng(0))
    sines = np.sin(np.radians(np.linspace(90, -90, 37)) + 0.01)
    expected = np.minimum(np.where(sines > 0, 1.25, -2.25) / sines, 50)
    np.testing.assert_allclose(sensor.read(Car(0.5, 0.01, 7.4)), expected, rtol=1e-5)


def test_the_rangefinder_has_the_noise_asked_for():
    sensor = Rangefinder(noise=0.1, dropout=0.2)
    sensor.reset(Arc(0.0), np.random.default_rng(0))
    ranges = np.array([sensor.read(Car(0, 0))[[0, -1]] for _ in range(500)])
    assert (ranges == 50).mean() == pytest.approx(0.2, abs=0.04)
    assert np.log(ranges[ranges < 50] / 1.75).std() == pytest.approx(0.1, rel=0.1)
