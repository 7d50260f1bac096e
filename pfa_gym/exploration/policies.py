"""Where exploration's actions come from."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from itertools import chain, count
from typing import Any, Protocol

import numpy as np
from gymnasium import Space, spaces
from scipy.special import log_ndtr, ndtr

from pfa_gym.data.spaces import AnyArray
from pfa_gym.data.stacks import spaces_of
from pfa_gym.exploration.masks import made_legal
from pfa_gym.exploration.trained import Translator, translators

CORRELATIONS = {"uniform": (0.0,), "correlated": (0.9,), "mixed": (0.0, 0.9)}
"""For each named policy, the step-to-step correlations of which an episode draws one."""
DEFAULT_POLICY = "mixed"

_STRETCH = 200
"""Actions are drawn this many at a time. A longer episode draws its correlation anew."""
_UNBOUNDED = 1e18
_NOISE_STEPS = 16
"""How long a gSDE agent keeps its noise, unless it has an ``sde_sample_freq``."""


class Agent(Protocol):
    """Anything with Stable-Baselines3's ``predict``."""

    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: Any = ...,
        deterministic: bool = ...,
    ) -> tuple[Any, Any]:
        """Return an action and the next recurrent state."""


Actor = Callable[[Any, AnyArray | None], Any]
"""One episode's map from an observation, and the mask of legal actions, to an action."""
ExplorationPolicy = str | Callable[[Any], Any] | Agent


@contextmanager
def actors(policy: ExplorationPolicy, env: Any, seed: int) -> Iterator[Callable[[], Actor]]:
    """Yield a function that gives each new episode its actor."""
    if hasattr(policy, "predict"):
        new_translator = translators(policy, env)
        with _seeded_torch(seed):
            yield lambda: _agent_actor(policy, new_translator())
    elif callable(policy):
        yield lambda: lambda observation, mask: policy(observation)
    elif isinstance(policy, str) and policy in CORRELATIONS:
        # An env seeded with the same number must not draw the same values as its actions.
        rng = np.random.default_rng(seed).spawn(1)[0]
        yield lambda: _random_actor(spaces_of(env)[1], CORRELATIONS[policy], rng)
    else:
        raise ValueError(
            f"The exploration policy must be {', '.join(map(repr, CORRELATIONS))}, a function from "
            f"an observation to an action, or an agent with predict(), not {policy!r}."
        )


@contextmanager
def _seeded_torch(seed: int) -> Iterator[None]:
    """Make an agent's sampling repeatable, and put torch's generator back afterwards."""
    if torch := sys.modules.get("torch"):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    else:
        yield


def _agent_actor(agent: Any, translate: Translator) -> Actor:
    # DQN's own predict() draws from NumPy's global generator; its policy's does not.
    source = agent.policy if hasattr(getattr(agent, "policy", None), "predict") else agent
    takes_masks = "action_masks" in signature(source.predict).parameters
    # gSDE's noise is a fixed function of the observation until it is drawn anew.
    has_noise = getattr(getattr(source, "actor", source), "use_sde", False)
    noise_steps = max(getattr(agent, "sde_sample_freq", 0), 0) or _NOISE_STEPS
    action: Any = None
    state, ages = None, count()

    def act(observation: Any, mask: AnyArray | None) -> Any:
        nonlocal action, state
        if (age := next(ages)) % noise_steps == 0 and has_noise:
            source.reset_noise()
        masks = {"action_masks": mask} if takes_masks else {}
        seen, start = translate(observation, action), np.array([age == 0])
        action, state = source.predict(seen, state, start, deterministic=False, **masks)
        return action[()] if isinstance(action, np.ndarray) else action

    return act


def _random_actor(space: Space[Any], choices: Sequence[float], rng: np.random.Generator) -> Actor:
    stretches = (_draw(space, choices[int(rng.integers(len(choices)))], rng) for _ in count())
    actions = chain.from_iterable(stretches)
    return lambda _, mask: (
        next(actions) if mask is None else made_legal(next(actions), mask, space, rng)
    )


def _draw(space: Any, correlation: float, rng: np.random.Generator) -> Any:
    """Draw a stretch of actions. Each is distributed as ``space.sample()`` would be."""
    if isinstance(space, spaces.Dict):
        parts = _draw(spaces.Tuple(space.values()), correlation, rng)
        return (dict(zip(space.keys(), values, strict=True)) for values in parts)
    if isinstance(space, spaces.Tuple):
        return zip(*(_draw(part, correlation, rng) for part in space.spaces), strict=True)
    shape = (_STRETCH, *space.shape)
    steps = np.arange(_STRETCH).reshape(-1, *[1] * len(space.shape))
    if isinstance(space, spaces.Box):
        normal = rng.standard_normal(shape)
        if correlation:  # A stationary first-order autoregression, as one running sum.
            normal[1:] *= np.sqrt(1 - correlation**2)
            normal = np.cumsum(normal / correlation**steps, axis=0) * correlation**steps
        actions = _within(space, normal)
        return actions if space.shape else map(np.asarray, actions)
    options = 2 if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
    drawn = rng.integers(space.n if options is None else options, size=shape)
    # A choice is held from one step to the next with the correlation as its chance.
    held = np.maximum.accumulate(np.where(rng.random(shape) < correlation, 0, steps))
    return (np.take_along_axis(drawn, held, 0) + getattr(space, "start", 0)).astype(space.dtype)


def _within(space: spaces.Box, normal: AnyArray) -> AnyArray:
    """Map standard normal values into a Box: uniform, exponential or normal, by its bounds."""
    whole = not np.issubdtype(space.dtype, np.floating)
    low, high = space.low.astype(float), space.high.astype(float) + whole
    below, above = low > -_UNBOUNDED, high < _UNBOUNDED
    low, high = np.where(below, low, 0), np.where(above, high, 0)
    values = low + (high - low) * ndtr(normal)
    if not (below & above).all():
        tail = log_ndtr(normal)
        values = np.select([below & above, below, above], [values, low - tail, high + tail], normal)
    values = np.clip(np.floor(values) if whole else values, space.low, space.high)
    return np.asarray(values, space.dtype)
