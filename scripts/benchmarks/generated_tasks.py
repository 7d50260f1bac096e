"""Random control tasks whose relevant state is known, buried among channels that do not matter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from pfa_gym import Episodes, FeatureModel
from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import Rollout
from pfa_gym.model.budget import default_exploration_steps

PLANTS = ("coupled", "diagonal", "masses", "saturating", "pendulums")
DENSE: dict[str, Callable[[Array], Array]] = {
    "quadratic": lambda x: -np.mean(x**2, axis=1),
    "absolute": lambda x: -np.mean(np.abs(x), axis=1),
    "peaked": lambda x: np.exp(-np.mean(x**2, axis=1)),
    "late": lambda x: -np.sqrt(np.mean(x**2, axis=1)),
}
REWARDS = (*DENSE, "sparse", "termination")
DISTRACTORS = ("white", "slow", "periodic", "switching", "coupled", "heavy", "held", "twins")
LENGTHS = (1, 5, 40, 200, 500, 1000, 5000)
_UNSEEN_STEPS = 4000


@dataclass(frozen=True, eq=False)
class GeneratedTask:
    """A plant, an outcome that reads all of its state, and distractors.

    ``distractors`` gives the number of channels of each kind. "twins" have the plant's own time
    constants, and "replayed" ones are columns of ``recording``.
    """

    seed: int
    plant: str
    n_states: int
    n_actions: int
    reward: str
    length: int
    distractors: dict[str, int]
    mixed: bool
    sensor_noise: float = 0.0
    recording: Array | None = None

    @classmethod
    def draw(cls, seed: int, recording: Array | None = None) -> Self:
        """Draw every choice at random."""
        rng = np.random.default_rng([seed, 0])

        def pick(options: Any) -> Any:
            return options[rng.integers(len(options))]

        plant, n_states = pick(PLANTS), pick(range(2, 9))
        kinds = [*DISTRACTORS, *(() if recording is None else ("replayed",))]
        chosen = rng.choice(kinds, pick(range(5)), replace=False)
        counts = {str(kind): pick(range(5, 80 if kind == "white" else 16)) for kind in chosen}
        n_states += n_states % 2 * (plant in ("masses", "pendulums"))
        choices = pick((1, 2, 3)), pick(REWARDS), pick(LENGTHS), counts, pick((False, True))
        return cls(seed, plant, n_states, *choices, pick((0.0, 0.02, 0.05)), recording)

    def __str__(self) -> str:
        return (
            f"{self.seed}: {self.plant} {self.n_states}×{self.n_actions}, {self.reward}, length "
            f"{self.length}, {self.distractors}, {'mixed' if self.mixed else 'appended'}, noise "
            f"{self.sensor_noise}"
        )

    @property
    def width(self) -> int:
        """The number of channels."""
        return self.n_states + sum(self.distractors.values())

    @property
    def allowed(self) -> int:
        """The most features that count as narrow."""
        return int(1.5 * self.n_states + 2)

    def explore(self, run: int = 0, steps: int | None = None) -> tuple[Episodes, Array]:
        """Return random episodes of the default length, and the state behind each observation."""
        rng = np.random.default_rng([self.seed, 1, run])
        step, scale, size_at = self._plant()
        bound = size_at(0.9) if self.reward == "termination" else np.inf
        steps = steps or default_exploration_steps(self.width)
        played = _play(step, scale, self.n_actions, self.length, steps, bound, rng)
        states = np.concatenate([each.observations for each in played])
        readings = states + self.sensor_noise * scale * rng.normal(size=states.shape)
        others = [self._channels(*each, len(states), rng) for each in self.distractors.items()]
        observations = np.hstack([readings / scale, *others])
        if self.mixed:
            square = np.random.default_rng([self.seed, 2]).normal(size=(self.width, self.width))
            observations = observations @ np.linalg.qr(square)[0]

        rollouts, start = [], 0
        for each in played:
            seen: Any = observations[start : (start := start + len(each) + 1)].astype(np.float32)
            rewards = self._rewards(each, float(np.mean(scale**2)) ** 0.5, size_at(0.03))
            rollouts.append(replace(each, observations=seen, rewards=rewards))
        boxes = spaces.Box(-np.inf, np.inf, (self.width,)), spaces.Box(-1, 1, (self.n_actions,))
        return Episodes(tuple(rollouts), *boxes), states

    def recovered(self, model: FeatureModel) -> float:
        """Return the share of the state's variance that a linear probe reads off unseen steps."""
        episodes, states = self.explore(run=-1 % 2**31, steps=_UNSEEN_STEPS)
        features = model.transform(np.concatenate(episodes.observations)).astype(float)
        fitted = np.arange(len(states)) // 250 % 2 == 0
        probe = LinearRegression().fit(features[fitted], states[fitted])
        errors = states[~fitted] - probe.predict(features[~fitted])
        return float(1 - np.mean(errors**2) / np.mean(states[~fitted].var(axis=0)))

    def _plant(self) -> tuple["Step", Array, Callable[[float], float]]:
        """Return the step, each state's scale, and the quantiles of the state's norm."""
        rng, n = np.random.default_rng([self.seed, 3]), self.n_states
        matrix, gains = self._matrix(), 0.3 * rng.normal(size=(self.n_actions, n))
        noise = np.full(n, rng.choice([0.03, 0.1, 0.3]))
        if self.plant in ("masses", "pendulums"):
            gains[:, : n // 2], noise[: n // 2] = 0.0, 0.0

        def step(state: Array, action: Array, draw: Array) -> Array:
            after = state @ matrix
            if self.plant == "saturating":
                after = 2 * np.tanh(after / 2)
            elif self.plant == "pendulums":
                angles = state[: n // 2]
                after += (np.sin(angles) - angles) @ (matrix - np.eye(n))[: n // 2]
            return np.asarray(after + action @ gains + noise * draw)

        trial = _play(step, noise, self.n_actions, 300, 1200, np.inf, rng)
        states = np.concatenate([each.observations for each in trial])
        sizes = np.linalg.norm(states, axis=1)
        return step, states.std(axis=0), lambda share: float(np.quantile(sizes, share))

    def _matrix(self) -> Array:
        rng, n = np.random.default_rng([self.seed, 4]), self.n_states
        if self.plant == "diagonal":
            return rng.uniform(0.8, 0.97) * np.eye(n)
        if self.plant in ("coupled", "saturating"):
            return _stable(n, rng)
        one, root = np.eye(n // 2), rng.normal(size=(n // 2, n // 2))
        springs = 0.1 * (one + root @ root.T / n)
        damped = rng.uniform(0.8, 0.95) * one
        return np.block([[one - 0.1 * springs, -springs], [0.1 * damped, damped]])

    def _rewards(self, played: Rollout, scale: float, near: float) -> Array:
        states = played.observations[1:] if self.seed % 2 else played.observations[:-1]
        if self.reward == "termination":
            return np.ones(len(played))
        if self.reward == "sparse":
            return np.asarray(np.linalg.norm(states, axis=1) < near, float)
        rewards = DENSE[self.reward](states / scale) - 0.01 * np.sum(played.actions**2, axis=1)
        delay = min(1 + self.seed % 5, self.length - 1) * (self.reward == "late")
        return np.concatenate([np.zeros(delay), rewards])[: len(rewards)]

    def _channels(self, kind: str, n: int, rows: int, rng: np.random.Generator) -> Array:
        """Return distractors of about unit variance, which run on through resets."""
        fixed = np.random.default_rng([self.seed, 5, len(kind), n])
        noise = rng.normal(size=(rows, n))
        match kind:
            case "slow":
                return _leaky(noise, 1 - 10 ** fixed.uniform(-3, -1, n))
            case "periodic":
                phases = np.arange(rows)[:, None] * fixed.uniform(0.02, 1.5, n)
                return np.asarray(np.sqrt(2) * np.sin(phases + rng.uniform(0, 7, n)))
            case "switching":
                flips = rng.random((rows, n)) < 10 ** fixed.uniform(-2.3, -1, n)
                return np.asarray((-1.0) ** np.cumsum(flips, axis=0))
            case "coupled":
                matrix = _stable(n, fixed)
                for row in range(1, rows):
                    noise[row] += noise[row - 1] @ matrix
                return noise / 2
            case "heavy":
                return _leaky(rng.standard_t(2.5, (rows, n)) / 2, fixed.uniform(0, 0.95, n))
            case "held":
                periods = fixed.integers(2, 12, n)
                latest = np.arange(rows)[:, None] // periods * periods
                return np.take_along_axis(_leaky(noise, np.full(n, 0.9)), latest, axis=0)
            case "twins":
                return _leaky(noise, np.resize(np.abs(np.linalg.eigvals(self._matrix())), n))
            case "replayed" if (recording := self.recording) is not None:
                columns = recording[:, fixed.permutation(recording.shape[1])[:n]]
                steps = (rng.integers(len(columns)) + np.arange(rows)) % len(columns)
                return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))[steps]
            case "white":
                return noise
        raise ValueError(f"There are no {kind!r} distractors.")


Step = Callable[[Array, Array, Array], Array]


def _stable(n: int, rng: np.random.Generator) -> Array:
    matrix = rng.normal(size=(n, n)) / np.sqrt(n) + rng.uniform(0, 3) * np.eye(n)
    return np.asarray(matrix * rng.uniform(0.8, 0.98) / np.abs(np.linalg.eigvals(matrix)).max())


def _leaky(noise: Array, decays: Array) -> Array:
    """Filter each column into a first-order process with the variance of the noise."""
    pushes = np.vstack([noise[:1], noise[1:] * np.sqrt(1 - decays**2)])
    return np.column_stack(
        [lfilter([1.0], [1.0, -d], p) for d, p in zip(decays, pushes.T, strict=True)]
    )


def _play(
    step: Step,
    scale: Array,
    n_actions: int,
    length: int,
    steps: int,
    bound: float,
    rng: np.random.Generator,
) -> list[Rollout]:
    """Run a plant on actions that are independent in some stretches and correlated in others."""
    noise = rng.normal(size=(steps, n_actions))
    smooth = np.repeat(rng.random(steps // 100 + 1) < 0.5, 100)[:steps, None]
    actions = np.tanh(np.where(smooth, _leaky(noise, np.full(n_actions, 0.9)), noise))
    draws, rollouts, t = rng.normal(size=(steps, len(scale))), [], 0
    while t < steps:
        start, states, ended = t, [0.7 * scale * rng.normal(size=len(scale))], False
        while t < min(start + length, steps) and not ended:
            states.append(step(states[-1], actions[t], draws[t]))
            t, ended = t + 1, bool(states[-1] @ states[-1] > bound**2)
        rollouts.append(Rollout(np.array(states), actions[start:t], np.zeros(t - start), ended))
    return rollouts
