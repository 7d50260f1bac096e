"""The observations that predictable features are compared with."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TransformObservation
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pfa_agents.training.tasks import flattened
from pfa_gym.analysis.stages import Linear

Env = gym.Env[Any, Any]
Series = Sequence[NDArray[Any]]


def holds_floats(space: gym.Space[Any]) -> bool:
    """Return whether `space` is a Box that can hold normalised observations."""
    return isinstance(space, gym.spaces.Box) and space.dtype in (np.float32, np.float64)


def floats(env: Env) -> Env:
    """Observe the flattened observation as floats."""
    return shaped_floats(flattened(env))


def shaped_floats(env: Env) -> Env:
    """Observe floats: in their own shape if the observation is a Box, and else flattened.

    Stable-Baselines3 stores normalised observations in the space's dtype, which ruins integers.
    """
    env = env if isinstance(env.observation_space, gym.spaces.Box) else flattened(env)
    space = env.observation_space
    if not isinstance(space, gym.spaces.Box):
        raise TypeError(f"{space} does not flatten to a vector. Add a wrapper that gives one.")
    if holds_floats(space):
        return env
    cast = gym.spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
    return TransformObservation(env, lambda row: np.asarray(row, np.float32), cast)


def channels_first(env: Env) -> Env:
    """Observe an image, or a stack of images, with the shape (channels, height, width).

    Bytes stay bytes, to keep the buffers small: the network turns them into floats.
    """
    space = env.observation_space
    if not isinstance(space, gym.spaces.Box) or not 2 <= len(space.shape) <= 4:
        raise ValueError(f"The cnn representation needs an image, and the observation is {space}.")
    has_channels_last = len(space.shape) > 2 and space.shape[-1] < space.shape[-3]
    dtype = space.dtype if space.is_bounded() and space.dtype == np.uint8 else np.dtype(np.float32)

    def arrange(image: NDArray[Any]) -> NDArray[Any]:
        image = np.moveaxis(image, -1, -3) if has_channels_last else np.asarray(image)
        return image.reshape(-1, *image.shape[-2:]).astype(dtype)

    arranged = gym.spaces.Box(arrange(space.low), arrange(space.high), dtype=dtype.type)
    return TransformObservation(env, arrange, arranged)


def true_state(env: Env) -> Env:
    """Observe ``info["state"]`` and any goal, or the observation if the env reports no state."""
    return _ReportedState(env) if reports_state(env) else floats(env)


def reports_state(env: Env) -> bool:
    """Reset `env`, and return whether its ``info["state"]`` is an array."""
    return isinstance(env.reset(seed=0)[1].get("state"), np.ndarray)


def frame_stack(env: Env) -> Env:
    """Observe the last four observations."""
    return FlattenObservation(FrameStackObservation(floats(env), 4))


def differences(env: Env) -> Env:
    """Observe the observation and its change over the last step."""
    width = gym.spaces.flatdim(env.observation_space)

    def subtract(frames: NDArray[Any]) -> NDArray[np.float32]:
        before, now = frames.astype(np.float32)
        return np.concatenate([now, now - before])

    stacked = FrameStackObservation(flattened(env), 2)
    return TransformObservation(stacked, subtract, _vectors(2 * width))


def projected(env: Env, projection: Linear, sensed: NDArray[np.int_]) -> Env:
    """Observe a projection of the `sensed` channels, followed by the others, such as a goal."""
    width = gym.spaces.flatdim(env.observation_space)
    others, n_features = np.setdiff1d(np.arange(width), sensed), projection.matrix.shape[1]
    mean, matrix = np.zeros(width), np.zeros((width, n_features + len(others)))
    mean[sensed], matrix[sensed, :n_features] = projection.mean, projection.matrix
    matrix[others, n_features:] = np.eye(len(others))
    whole = Linear(mean, matrix)
    return TransformObservation(
        flattened(env), lambda row: whole(row).astype(np.float32), _vectors(matrix.shape[1])
    )


def random_projection(series: Series, n_features: int, seed: int) -> Linear:
    """Return a Gaussian random projection. Only the width of `series` matters."""
    width = series[0].shape[1]
    matrix = np.random.default_rng(seed).standard_normal((width, n_features)) / np.sqrt(width)
    return Linear(mean=np.zeros(width), matrix=matrix)


def pca(series: Series, n_features: int, seed: int) -> Linear:
    """Return scikit-learn's principal components."""
    rows = np.concatenate(series, dtype=np.float32)  # half the memory, for large frames
    mean = rows.mean(axis=0, dtype=np.float64)
    rows -= mean
    fitted = PCA(n_features, copy=False, random_state=seed).fit(rows)
    return Linear(mean=mean, matrix=fitted.components_.T)


def sklearn_sfa(series: Series, n_features: int, seed: int) -> Linear:
    """Return the slow features of ``sklearn-sfa``, with no difference taken across episodes."""
    from sksfa import SFA

    rows = np.concatenate(series, dtype=np.float64)
    # Its episode-wise solver needs a covariance of full rank.
    full_rank = PCA(1 - 1e-9, svd_solver="covariance_eigh", random_state=seed)
    reduce = make_pipeline(StandardScaler(), full_rank).fit(rows).transform
    sfa = SFA(n_features)
    starts = np.cumsum([len(episode) for episode in series])[:-1]
    for episode in np.split(reduce(rows), starts):
        sfa.partial(episode)
    mean = rows.mean(axis=0)
    return Linear(mean=mean, matrix=sfa.transform(reduce(mean + np.eye(len(mean)))))


def _vectors(width: int) -> gym.spaces.Box:
    return gym.spaces.Box(-np.inf, np.inf, (width,), np.float32)


class _ReportedState(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.observation_space = _vectors(len(self.reset(seed=0)[0]))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._state(observation, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._state(observation, info), reward, terminated, truncated, info

    @staticmethod
    def _state(observation: Any, info: dict[str, Any]) -> NDArray[np.float32]:
        goal = observation.get("desired_goal", ()) if isinstance(observation, dict) else ()
        return np.concatenate([info["state"], goal], axis=None, dtype=np.float32)
