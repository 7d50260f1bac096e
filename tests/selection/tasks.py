"""Small tasks whose true state is known, buried among distractors and mixed."""

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from pfa_gym.analysis.stages import apply_stages
from pfa_gym.data.rollouts import Rollout
from pfa_gym.model.fitting import fit_features
from pfa_gym.model.settings import FitSettings

LENGTH = 50


def leaky(pushes, decay, start=0.0):
    """Integrate pushes of shape (T, n) into levels of shape (T + 1, n)."""
    first = np.broadcast_to(start, (1, pushes.shape[1]))
    return lfilter([1.0], [1.0, -decay], np.vstack([first, pushes]), axis=0)


def drift(rng, n, decay=0.98):
    noise = rng.normal(size=(LENGTH, n)) * np.sqrt(1 - decay**2)
    return leaky(noise, decay, rng.normal(size=n))


def steered(rng, actions, decay=0.9):
    """A position that the actions push about."""
    pushes = 0.7 * actions + 0.05 * rng.normal(size=actions.shape)
    return leaky(pushes, decay, rng.normal(size=actions.shape[1]))


def constant(rng, n):
    return np.tile(rng.normal(size=n), (LENGTH + 1, 1))


class Buried:
    """``task(rng, actions)`` gives an episode's state and rewards; this hides the state."""

    def __init__(self, task, n_actions=1, episodes=160, moved=0, mixing="rotation", seed=0):
        rng = np.random.default_rng(seed)
        gains = rng.normal(size=(n_actions, moved))
        self.states, parts = [], []
        for _ in range(episodes + 40):
            actions = rng.uniform(-1, 1, (LENGTH, n_actions))
            state, rewards = task(rng, actions)
            phases = np.arange(LENGTH + 1)[:, None] * [0.3, 0.8, 1.3] + rng.uniform(0, 7, 3)
            channels = [
                state + 0.02 * rng.normal(size=state.shape),
                rng.normal(size=(LENGTH + 1, 20)),
                drift(rng, 3, 0.995),
                np.sin(phases[:, :2]),
                np.sign(np.sin(phases[:, 2:] / 4)),
                steered(rng, actions @ gains, 0.7),
            ]
            self.states.append(state)
            parts.append((np.hstack(channels), actions, rewards))
        width = parts[0][0].shape[1]
        matrix = np.linalg.qr(rng.normal(size=(width, width)))[0]
        if mixing == "skewed":
            matrix = matrix @ np.diag(rng.uniform(0.3, 3, width)) @ matrix
        rollouts = [Rollout(rows @ matrix, taken, gained, False) for rows, taken, gained in parts]
        self.rollouts, self.unseen = rollouts[:episodes], rollouts[episodes:]

    def fit(self, **settings):
        return fit_features(self.rollouts, FitSettings(**settings))

    def recovered(self, fit):
        """The R² of each state variable from the features, on episodes that the fit never saw."""
        rows = np.concatenate([rollout.observations for rollout in self.unseen])
        features = apply_stages(fit.stages, rows)
        states = np.concatenate(self.states[-len(self.unseen) :])
        errors = states - LinearRegression().fit(features, states).predict(features)
        return 1 - errors.var(axis=0) / states.var(axis=0)


def tracking(rng, actions):
    """Follow a target that wanders by itself."""
    position, target = steered(rng, actions), drift(rng, 1, 0.9)
    return np.hstack([position, target]), -np.abs(position - target)[1:, 0]


def reaching(rng, actions):
    """Go to a goal that stays put."""
    position, goal = steered(rng, actions), constant(rng, 1)
    return np.hstack([position, goal]), -((position - goal)[1:, 0] ** 2)


def windy(rng, actions):
    """A gust, new at every step, shows before it pushes."""
    gusts = rng.normal(size=(LENGTH + 1, 1))
    position = steered(rng, actions + 0.4 * gusts[:-1])
    return np.hstack([position, gusts]), -(position[1:, 0] ** 2)


def slippery(rng, actions):
    """A grip, new at every step, scales what the action does."""
    grips = rng.normal(size=(LENGTH + 1, 1))
    position = steered(rng, actions * (1 + 0.5 * grips[:-1]))
    return np.hstack([position, grips]), -(position[1:, 0] ** 2)


def signalled(rng, actions):
    """A cue, new at every step, says which action pays; the state's cost is far larger."""
    position, cues = steered(rng, actions), rng.normal(size=(LENGTH + 1, 1))
    rewards = 0.3 * cues[:-1, 0] * actions[:, 0] - position[1:, 0] ** 2
    return np.hstack([position, cues]), rewards


def bandit(rng, actions):
    """Nothing but a cue."""
    cues = rng.normal(size=(LENGTH + 1, 1))
    return cues, np.sign(cues[:-1, 0] * actions[:, 0])


def catching(rng, actions):
    """A ball comes down every 10 steps, and only then does the paddle's place count."""
    height = ((np.arange(LENGTH + 1) + rng.integers(10)) % 10)[:, None]
    paddle, ball = steered(rng, actions), drift(rng, 1, 0.95)
    caught = np.where(np.abs(paddle - ball) < 0.7, 1.0, -1.0) * (height == 9)
    return np.hstack([paddle, ball, height / 3]), caught[:-1, 0]


def chained(rng, actions):
    """Reward sees only the last of three stages, and a slow current drives the middle one."""
    first, current = steered(rng, actions, 0.6), drift(rng, 1)
    second = leaky(0.3 * (first + current)[:-1], 0.8, rng.normal())
    third = leaky(0.2 * second[:-1], 0.7, rng.normal())
    return np.hstack([first, current, second, third]), -(third[1:, 0] ** 2)


def tidal(rng, actions):
    """A regular tide, a fifth as strong as the actions, pushes the position."""
    tide = np.sin(0.5 * np.arange(LENGTH + 1) + rng.uniform(0, 7))[:, None]
    position = steered(rng, actions + 0.2 * tide[:-1])
    return np.hstack([position, tide]), -(position[1:, 0] ** 2)


def effort_only(rng, actions):
    """The goal is never reached, so reward is only the cost of effort."""
    state = np.hstack([steered(rng, actions), drift(rng, 1, 0.9)])
    return state, -0.1 * actions[:, 0] ** 2


def untouched(rng, actions):
    """Reward is the distance of an object, which the arm never happened to touch."""
    arm, thing = steered(rng, actions), drift(rng, 1, 0.97)
    return np.hstack([arm, thing]), -np.abs(thing[1:, 0])


def unseen_goal(rng, actions):
    """A dense cost for straying, and a goal whose bonus exploration never earned."""
    position = steered(rng, actions)
    return np.hstack([position, constant(rng, 1)]), -(position[1:, 0] ** 2)


def rare_bonus(rng, actions):
    """A handful of rewards in all, for meeting a moving target."""
    position, target = steered(rng, actions), drift(rng, 1, 0.9)
    met = (position > 1.8) & (target > 1.2)
    return np.hstack([position, target]), met[1:, 0].astype(float)
