"""A wrapper that buries an env's state among channels that do not matter."""

from functools import cache
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from pfa_envs._calibration import random_rollout
from pfa_envs._checks import check_amount, check_count

CALIBRATION_STEPS = 2000
MAX_CHANNELS = 8192  # the rotation is a dense square matrix
DRIFT_DECAY = 0.995  # per step
FREQUENCIES = (0.05, 1.0)  # rad per step
TIME_CONSTANTS = (2.0, 50.0)  # steps, of the controlled channels
PROCESS_NOISE = 0.1  # a controlled channel's own noise, as a share of its standard deviation
NOISE_BLOCK = 64  # steps of noise that are drawn and rotated at once

Observation = NDArray[np.float32]


class AddDistractors(gym.Wrapper[Observation, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Hide an env's observation among irrelevant channels, and mix them all by a rotation.

    The observation is flattened and standardised by a seeded random rollout, and gets sensor
    noise. Every distractor has zero mean and about unit variance. ``info["state"]`` holds the
    wrapped env's observation, unless that env reports a state of its own there.

    Parameters
    ----------
    env : gymnasium.Env
        An env with a Box observation.
    white : int
        Channels of white noise.
    drifting : int
        Channels that drift slowly: AR(1) with coefficient 0.995.
    oscillating : int
        Sinusoids of 0.05 to 1 rad a step, with a new phase in each episode.
    constant : int
        Channels that take a new value in each episode and keep it.
    seed : int
        Fixes the standardisation, rotation, frequencies and controlled channels' dynamics.
        The noise follows ``reset(seed=...)``.
    controlled : int
        Channels that actions move but nothing depends on: leaky integrators of a random
        projection of the action, with time constants of 2 to 50 steps.
    sensor_noise : float
        Standard deviation of the noise on the standardised state.

    Attributes
    ----------
    rotation : ndarray of shape (n, n)
        For evaluation: ``observation @ rotation.T`` gives back the state, white, drifting,
        constant, controlled and oscillating channels, in that order.

    Examples
    --------
    >>> env = AddDistractors(gym.make("CartPole-v1"))
    >>> observation, info = env.reset(seed=0)
    >>> observation.shape, info["state"].shape
    ((204,), (4,))
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        white: int = 180,
        drifting: int = 10,
        oscillating: int = 10,
        constant: int = 0,
        seed: int = 0,
        *,
        controlled: int = 0,
        sensor_noise: float = 0.02,
    ) -> None:
        counts: dict[str, Any] = {
            "white": check_count("white", white),
            "drifting": check_count("drifting", drifting),
            "oscillating": check_count("oscillating", oscillating),
            "constant": check_count("constant", constant),
            "controlled": check_count("controlled", controlled),
        }
        seed = check_count("seed", seed)
        sensor_noise = check_amount("sensor_noise", sensor_noise)
        gym.utils.RecordConstructorArgs.__init__(
            self, **counts, seed=seed, sensor_noise=sensor_noise
        )
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.observation_space, spaces.Box):
            raise TypeError(
                f"AddDistractors needs a Box observation, got {env.observation_space}. "
                "Apply gymnasium.wrappers.FlattenObservation first."
            )
        n_state = spaces.flatdim(env.observation_space)
        width = n_state + sum(counts.values())
        if width > MAX_CHANNELS:
            raise ValueError(
                f"{n_state} observed channels and their distractors make {width}, and the limit "
                f"is {MAX_CHANNELS}. Use fewer distractors or a smaller observation."
            )
        self.observation_space = spaces.Box(-np.inf, np.inf, (width,), np.float32)

        states, actions = random_rollout(env, CALIBRATION_STEPS, seed)
        self._mean, self._scale = _mean_and_scale(states)
        rng = np.random.default_rng([seed, 1])
        with _blas().limit(limits=1):
            q, r = np.linalg.qr(rng.standard_normal((width, width)))
        self.rotation = q * np.sign(np.diag(r))
        state_rows, white_rows, other_rows = np.split(self.rotation, [n_state, n_state + white])
        self._noise_mixing = np.vstack([sensor_noise * state_rows, white_rows]).astype(np.float32)
        self._signal_mixing = np.vstack([state_rows, other_rows])
        self._signal_mixing[len(self._signal_mixing) - oscillating :] *= np.sqrt(2)  # unit variance
        self._frequencies = rng.uniform(*FREQUENCIES, oscillating)

        # Drifting, constant and controlled channels are all leaky integrators of unit variance.
        shortest, longest = TIME_CONSTANTS
        leak = np.exp(-1 / (shortest * (longest / shortest) ** rng.random(controlled)))
        self._decay = np.concatenate([np.full(drifting, DRIFT_DECAY), np.ones(constant), leak])
        self._innovation = np.sqrt(1 - self._decay**2)
        self._controlled = slice(drifting + constant, None) if controlled else None
        if self._controlled:
            codes = np.array([self._encode(action) for action in actions], dtype=np.float64)
            self._action_mean, scale = _mean_and_scale(codes)
            gain = rng.standard_normal((len(scale), controlled)) / scale[:, None]
            with _blas().limit(limits=1):
                gain /= _mean_and_scale(codes @ gain)[1]
            self._gain = gain * self._innovation[self._controlled] * np.sqrt(1 - PROCESS_NOISE**2)
            self._innovation[self._controlled] *= PROCESS_NOISE

        self._env_rng: np.random.Generator | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Reset the env and draw new levels and phases for the distractors."""
        state, info = self.env.reset(seed=seed, options=options)
        # The noise has a stream of its own, so the env's episodes are those of the bare env. It
        # restarts whenever the env's generator is replaced, so it is seeded just when the env is.
        if seed is not None or self.np_random is not self._env_rng:
            self._env_rng = self.np_random
            self._rng = (
                self._env_rng.spawn(1)[0] if seed is None else np.random.default_rng([seed, 2])
            )
            self._draw_noise()
        self._levels = self._rng.standard_normal(len(self._decay))
        self._phases = self._rng.uniform(0, 2 * np.pi, len(self._frequencies))
        return self._observe(state), {"state": np.array(state), **info}

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env and the distractors."""
        state, reward, terminated, truncated, info = self.env.step(action)
        self._levels = self._decay * self._levels + self._innovations[self._row]
        if self._controlled:
            push = self._encode(action) - self._action_mean
            self._levels[self._controlled] += _mixed(push, self._gain)
        self._phases += self._frequencies
        info = {"state": np.array(state), **info}
        return self._observe(state), reward, terminated, truncated, info

    def _observe(self, state: NDArray[Any]) -> Observation:
        standardised = (np.ravel(state) - self._mean) / self._scale
        signal = np.concatenate([standardised, self._levels, np.sin(self._phases)])
        observation: Observation = _mixed(signal, self._signal_mixing).astype(np.float32)
        observation += self._noise[self._row]
        self._row += 1
        if self._row == NOISE_BLOCK:
            self._draw_noise()
        return observation

    def _draw_noise(self) -> None:
        normal = self._rng.standard_normal
        noise = normal((NOISE_BLOCK, len(self._noise_mixing)), dtype=np.float32)
        with _blas().limit(limits=1):
            self._noise = noise @ self._noise_mixing
        self._innovations = normal((NOISE_BLOCK, len(self._decay))) * self._innovation
        self._row = 0

    def _encode(self, action: Any) -> NDArray[Any]:
        """Return a Box action clipped to its bounds, or any other flattened (one-hot)."""
        space = self.env.action_space
        if isinstance(space, spaces.Box):
            return np.ravel(np.minimum(np.maximum(action, space.low), space.high))
        return np.asarray(spaces.flatten(space, action))


@cache
def _blas() -> Any:
    """Return the handle that limits BLAS to one thread, since its rounding varies with more."""
    return ThreadpoolController().select(user_api="blas")


def _mixed(values: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    """Return ``values @ matrix`` without BLAS, which is quicker than limiting it at each step."""
    return np.asarray(np.einsum("i,ij->j", values, matrix))


def _mean_and_scale(rows: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each column's mean and standard deviation; a constant column keeps its units."""
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    return mean, np.where(deviation > 1e-9 * np.abs(mean), deviation, 1.0)
