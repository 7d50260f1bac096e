"""Simulated plants whose true state is known."""

import numpy as np

from pfa_gym.data.rollouts import Rollout
from pfa_gym.dynamics import run_episodes

OSCILLATOR = np.array([[0.95, -0.25], [0.25, 0.95]])
PUSH = np.array([[0.0, 0.15]])
JOLT = 0.05


def simulate(motion=OSCILLATOR, push=PUSH, jolt=JOLT, episodes=30, steps=100, seed=0):
    """Return the states, of shape (episodes, steps + 1, n), and the actions of a linear plant."""
    rng = np.random.default_rng(seed)
    actions = rng.normal(size=(episodes, steps, len(push)))
    states = [rng.normal(size=(episodes, len(motion)))]
    for action in actions.swapaxes(0, 1):
        states.append(states[-1] @ motion + action @ push + jolt * rng.normal(size=states[0].shape))
    return np.stack(states, axis=1), actions


def noisy(states, noise=0.4, seed=1):
    return states + noise * np.random.default_rng(seed).normal(size=states.shape)


def rollouts(readings, actions, rewards=None):
    rewards = np.zeros(actions.shape[:2]) if rewards is None else rewards
    return [Rollout(*each, False) for each in zip(readings, actions, rewards, strict=True)]


def run(dynamics, readings, actions):
    """Return the outputs, of shape (episodes, steps + 1, n_outputs)."""
    rows = np.concatenate(readings)
    outputs = np.zeros((len(rows), dynamics.n_features + dynamics.n_predictions))
    for numbers, values, _ in run_episodes(dynamics, rows, actions):
        outputs[numbers] = values
    return outputs.reshape(*readings.shape[:2], -1)


def error(outputs, states):
    return np.mean((outputs[..., : states.shape[-1]] - states) ** 2)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]
