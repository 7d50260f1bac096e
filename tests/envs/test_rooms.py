import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from stable_baselines3 import SAC, HerReplayBuffer

from pfa_envs import RoomNavigationEnv
from pfa_envs.rooms.layouts import LAYOUTS

# No border, a pillar, corridors one cell wide, and walls that touch only at a corner.
AWKWARD = "......#.\n.#..#...\n...#..#.\n##.#.##.\n...#...."
MAPS = {**LAYOUTS, "awkward": AWKWARD}
SENSORS = ["walls", "lidar", "camera", "state"]


def in_wall(text, points):
    """Whether each x + iy is in a wall, read straight from the text."""
    walls = np.pad(np.array([list(row) for row in text.split()[::-1]]) == "#", 1, constant_values=1)
    y = np.clip(np.floor(points.imag / 0.5).astype(int) + 1, 0, walls.shape[0] - 1)
    x = np.clip(np.floor(points.real / 0.5).astype(int) + 1, 0, walls.shape[1] - 1)
    return walls[y, x]


def fits(text, points):
    body = 0.12499 * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    return ~in_wall(text, points[..., None] + body).any(axis=-1)


def march(text, position, angles):
    """Distances to the wall, by stepping along each ray."""
    steps = np.arange(0, 13, 0.005)
    return steps[in_wall(text, position + np.outer(np.exp(1j * angles), steps)).argmax(axis=1)]


@pytest.mark.parametrize("name", MAPS)
def test_walls_are_solid_and_the_robot_never_jumps(name):
    env = RoomNavigationEnv(MAPS[name], "state", reward="sparse", slip=1)
    actions = np.random.default_rng(0).uniform(-1, 1, (300, 2)).repeat(10, axis=0)
    states = np.array([env.reset(seed=0)[0]] + [env.step(action)[0] for action in actions])
    points = states @ [1, 1j]
    assert fits(MAPS[name], points).all()
    for before, after in itertools.pairwise(states):  # through a wall would be a long way round
        assert env.shortest_path_length(before, after) <= np.abs(after - before).sum() + 1e-5
    assert np.abs(np.diff(points)).max() < 0.5


def test_the_robot_slides_along_a_wall_at_a_capped_speed():
    env = RoomNavigationEnv("open", "state", slip=0)
    env.reset(seed=0, options={"start": (0.7, 3)})
    position, *_, info = env.step([-1, 1])
    np.testing.assert_allclose(position, [0.625, 3 + 0.25 / np.sqrt(2)])
    assert info["reward_terms"]["collision"] < 0


@pytest.mark.parametrize("name", ["four_rooms", "awkward"])
def test_lidar_and_wall_sensor_agree_with_marching_rays(name):
    lidar, walls = (RoomNavigationEnv(MAPS[name], s, sensor_noise=0) for s in ("lidar", "walls"))
    starts, ends = walls.floor_plan.starts, walls.floor_plan.ends
    for seed in range(3):
        ranges, info = lidar.reset(seed=seed)
        position = info["state"] @ [1, 1j]
        expected = march(MAPS[name], position, np.arange(64) * np.pi / 32)
        assert (ranges <= expected + 1e-4).all()
        assert (ranges < expected - 0.006).sum() <= 1  # marching can step over the tip of a corner
        angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
        hits = (position + march(MAPS[name], position, angles) * np.exp(1j * angles))[:, None]
        along = np.clip(((hits - starts) / (ends - starts)).real, 0, 1)
        faces = np.abs(starts + along * (ends - starts) - hits).argmin(axis=1)
        shares = np.bincount(faces, minlength=len(starts)) / 500
        np.testing.assert_allclose(walls.reset(seed=seed)[0], shares, atol=0.006)


def test_the_panorama_shows_walls_in_perspective_clockwise_from_north():
    env = RoomNavigationEnv("open", "camera", sensor_noise=0, camera_shape=(90, 128))
    picture = env.reset(seed=0, options={"start": (6, 7)})[0]
    for column, distance in [(0, 2), (32, 3), (64, 6.5), (96, 5.5)]:
        wall_rows = (picture[:, column] == picture[60, column]).all(axis=1).sum()
        degrees = np.degrees(np.arctan(2 / distance) + np.arctan(0.5 / distance))
        assert wall_rows == pytest.approx(degrees - 1, abs=1.1)


@pytest.mark.parametrize("name", ["four_rooms", "obstacle", "awkward"])
def test_shortest_paths_agree_with_dijkstra_on_a_grid(name):
    env = RoomNavigationEnv(MAPS[name])
    x, y = (np.arange(0, side, 0.125) for side in env.floor_plan.size)
    grid = (x + 1j * y[:, None]).ravel()
    points = grid[fits(MAPS[name], grid)]
    index = {point: i for i, point in enumerate(points.tolist())}
    edges = []
    for move in [
        0.125 * complex(a, b) for a in range(4) for b in range(-3, 4) if np.gcd(a, b) == 1
    ]:
        clear = fits(MAPS[name], points[:, None] + move * np.linspace(0, 1, 13)).all(axis=1)
        edges += [(abs(move), index[p], index[p + move]) for p in points[clear].tolist()]
    lengths, first, second = zip(*edges, strict=True)
    graph = coo_array((lengths, (first, second)), shape=2 * points.shape).tocsr()
    for i, j in np.random.default_rng(0).choice(len(points), (25, 2)):
        on_grid = dijkstra(graph, directed=False, indices=i)[j]
        exact = env.shortest_path_length(*[(p.real, p.imag) for p in points[[i, j]]])
        assert on_grid / 1.02 <= exact <= on_grid + 1e-9


@pytest.mark.parametrize("name", MAPS)
def test_following_the_shortest_path_earns_its_length_and_the_bonus(name):
    env = RoomNavigationEnv(MAPS[name], "state", slip=0)
    actions = [np.array([np.cos(a), np.sin(a)]) for a in np.arange(16) * np.pi / 8]

    def left_after(position, action):
        end, _ = env.floor_plan.move(complex(*position), 0.25 * complex(*action))
        return env.shortest_path_length((end.real, end.imag), info["goal"])

    position, info = env.reset(seed=1)
    length, progress = env.shortest_path_length(position, info["goal"]), 0
    for _ in range(int(length / 0.25) + 3):
        action = min(actions, key=lambda action: left_after(position, action))
        position, _, terminated, _, info = env.step(action)
        progress += info["reward_terms"]["progress"]
        if terminated:
            break
    assert info["is_success"]
    assert info["reward_terms"]["goal"] == 5
    assert progress == pytest.approx(length - np.linalg.norm(position - info["goal"]), abs=0.03)


def test_starts_cover_the_floor_away_from_the_goal():
    env = RoomNavigationEnv("four_rooms", "state")
    infos = [env.reset(seed=seed)[1] for seed in range(400)]
    starts = np.array([info["state"] for info in infos]) @ [1, 1j]
    assert fits(LAYOUTS["four_rooms"], starts).all()
    assert np.abs(starts - infos[0]["goal"] @ [1, 1j]).min() >= 1
    assert np.histogram2d(starts.real, starts.imag, 3)[0].min() > 10


@pytest.mark.parametrize("sensor", SENSORS)
def test_reward_from_readings_matches_the_step_and_the_true_distance(sensor):
    env = RoomNavigationEnv(sensor=sensor, goal="random")
    steps = []
    for seed in range(30):
        env.reset(seed=seed, options={"start": (2, 2), "goal": (2 + seed / 25, 2.5)})
        steps += [env.step([1, 0.5]) for _ in range(5)]
    observations, rewards, terminated, _, infos = zip(*steps, strict=True)
    achieved, desired = (
        np.array([each[key] for each in observations]) for key in ("achieved_goal", "desired_goal")
    )
    np.testing.assert_array_equal(env.compute_reward(achieved, desired, None), rewards)
    assert terminated == tuple(info["is_success"] for info in infos)
    np.testing.assert_array_equal(terminated, np.equal(rewards, 0))
    distances = np.array([np.linalg.norm(info["state"] - info["goal"]) for info in infos])
    assert 0.25 < distances[~np.array(terminated)].min() < 0.45
    assert 0.35 < distances[np.array(terminated)].max() < 0.6


@pytest.mark.filterwarnings("ignore:.*image")
@pytest.mark.parametrize("sensor", ["walls", "camera"])
def test_her_relabels_goals_with_the_right_rewards(sensor):
    env = gym.make("RoomNavigation-v0", sensor=sensor, goal="random", max_episode_steps=20)
    policy = {"net_arch": [8]}
    if sensor == "camera":  # SB3's default network needs 36 by 36 pixels
        env = gym.make(env.spec, layout="...\n...\n...\n...", camera_shape=(36, 36))
    agent = SAC(
        "MultiInputPolicy",
        env,
        replay_buffer_class=HerReplayBuffer,
        buffer_size=200,
        learning_starts=58,
        batch_size=8,
        policy_kwargs=policy,
        seed=0,
    ).learn(60)
    batch = agent.replay_buffer.sample(100)
    goals = [batch.next_observations[key].numpy() for key in ("achieved_goal", "desired_goal")]
    if sensor == "camera":
        goals = [each.transpose(0, 2, 3, 1) for each in goals]
    rewards = batch.rewards.numpy().ravel()
    assert set(rewards) == {-1, 0}
    np.testing.assert_array_equal(rewards, env.unwrapped.compute_reward(*goals, None))
