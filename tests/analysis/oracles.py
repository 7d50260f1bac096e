"""The paper's equations transcribed naively, with explicit design matrices, and test signals."""

import numpy as np
from scipy.linalg import subspace_angles
from scipy.signal import lfilter


def resonator(rng, n_rows, radius, angle):
    """An AR(2) process of unit variance, past its transient."""
    noise = rng.normal(size=n_rows + 300)
    signal = lfilter([1], [1, -2 * radius * np.cos(angle), radius**2], noise)[300:]
    return signal / signal.std()


def mixed(n_rows=3000, n_noise=4, seed=0):
    """Three sources of clearly different predictability and slowness, among noise, mixed."""
    rng = np.random.default_rng(seed)
    sources = [resonator(rng, n_rows, *pole) for pole in [(0.99, 0.6), (0.9, 0.1), (0.8, 1.1)]]
    rows = np.column_stack([*sources, rng.normal(size=(n_rows, n_noise))])
    return rows @ rng.normal(size=(rows.shape[1], rows.shape[1])) + 3.0


def driven(n_rows=3000, n_noise=3, seed=0):
    """Two states that only their actions make predictable, one resonator, and noise."""
    rng = np.random.default_rng(seed)
    actions = rng.normal(1.0, 1.0, (n_rows, 2))
    states = lfilter([0, 1], [1, -0.3], actions + [0.02, 0.1] * rng.normal(size=(n_rows, 2)), 0)
    rows = np.column_stack(
        [states, resonator(rng, n_rows, 0.9, 0.4), rng.normal(size=(n_rows, n_noise))]
    )
    return rows @ rng.normal(size=(rows.shape[1], rows.shape[1])), actions, states


def cut(rows, shortest, longest, seed=0):
    """Cut rows into episodes of random lengths, in shuffled order."""
    rng = np.random.default_rng(seed)
    ends = np.cumsum(rng.integers(shortest, longest + 1, len(rows)))
    episodes = np.split(rows, ends[ends <= len(rows) - shortest])
    return [episodes[i] for i in rng.permutation(len(episodes))]


def degrees(first, second):
    """The largest angle between the spans of two sets of mean-free signals."""
    first, second = (np.vstack(x) if isinstance(x, list) else x for x in (first, second))
    return np.degrees(subspace_angles(first - first.mean(0), second - second.mean(0)).max())


def sphered(episodes):
    """Eqs. 1 and 2."""
    rows = np.vstack(episodes)
    values, vectors = np.linalg.eigh(np.cov(rows.T, bias=True))
    return [(episode - rows.mean(0)) @ vectors / np.sqrt(values) for episode in episodes]


def history(z, u, t, order, lag):
    """ζ(t) of eq. 7; with actions, also all those taken since its oldest row, and a 1."""
    zeta = [z[t - i * lag] for i in range(1, order + 1)]
    return np.concatenate(zeta if u is None else [*zeta, u[t - order * lag : t].ravel(), [1.0]])


def regression(episodes, actions, order, lag):
    """W of eq. 17."""
    pairs = [
        (history(z, u, t, order, lag), z[t])
        for z, u in zip(episodes, actions or [None] * len(episodes), strict=True)
        for t in range(order * lag, len(z))
    ]
    design, targets = map(np.array, zip(*pairs, strict=True))
    return np.linalg.lstsq(design, targets, rcond=None)[0]


def iterated(weights, z, u, t, ahead, order, lag):
    """Predict z(t + ahead * lag) from z up to t, feeding predictions back (eq. 23)."""
    known = {s: z[s] for s in range(t - (order - 1) * lag, t + 1, lag)}
    for s in range(t + lag, t + ahead * lag + 1, lag):
        known[s] = history(known, u, s, order, lag) @ weights
    return known[t + ahead * lag]


def naive_pfa(episodes, n, order, horizon, lag=1, actions=None):
    """Eq. 25. Returns the errors, divided by the number of terms, and the features."""
    white = sphered(episodes)
    weights = regression(white, actions, order, lag)
    total = 0.0
    for ahead in range(1, horizon + 2):
        residuals = np.array(
            [
                z[t + ahead * lag] - iterated(weights, z, u, t, ahead, order, lag)
                for z, u in zip(white, actions or [None] * len(white), strict=True)
                for t in range((order - 1) * lag, len(z) - ahead * lag)
            ]
        )
        total = total + residuals.T @ residuals / len(residuals)
    values, vectors = np.linalg.eigh(total / (horizon + 1))
    return values[:n], [z @ vectors[:, :n] for z in white]


def naive_sfa(episodes, n, lag=1):
    """Eq. 3."""
    white = sphered(episodes)
    steps = np.vstack([z[lag:] - z[:-lag] for z in white])
    values, vectors = np.linalg.eigh(steps.T @ steps / len(steps))
    return values[:n], [z @ vectors[:, :n] for z in white]


def residuals(z, order):
    """The residuals of one series' own least-squares autoregression."""
    design = np.hstack([z[order - i : len(z) - i] for i in range(1, order + 1)])
    return z[order:] - design @ np.linalg.lstsq(design, z[order:], rcond=None)[0]


def err(z, order):
    """Eq. 13."""
    return np.mean(np.sum(residuals(z, order) ** 2, axis=1))
