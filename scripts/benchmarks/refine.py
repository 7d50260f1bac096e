"""Measure ``refine=True`` and ``horizon="auto"`` by their error on held-out data.

The error is that of eq. 19: the features and their predictor are fitted on the training rows and
applied unchanged to the 4,000 rows that follow. Like the paper's figures, it is given as its root.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from pfa_gym.analysis import PFA
from pfa_gym.analysis.example import papers_signal
from pfa_gym.analysis.linalg import Array

HELD_OUT = 4000
Data = tuple[list[Array], Array]


def among_noise(rng: np.random.Generator, signal: Array, n_noise: int, episodes: int = 1) -> Data:
    """Add white channels, and split into training episodes and held-out rows."""
    rows = np.column_stack([signal, rng.normal(size=(len(signal), n_noise))])
    return np.split(rows[:-HELD_OUT], episodes), rows[-HELD_OUT:]


def papers_example(rng: np.random.Generator, n_noise: int) -> Data:
    """Section 2.3, with 1,000 rows to train on."""
    return among_noise(rng, papers_signal(rng, 1000 + HELD_OUT), n_noise)


def resonators(rng: np.random.Generator, radii: list[float], n_noise: int) -> Data:
    """Independent AR(2) sources of random frequency."""
    poles = [[1, -2 * radius * np.cos(rng.uniform(0.05, 2)), radius**2] for radius in radii]
    sources = [lfilter([1.0], each, rng.normal(size=1000 + HELD_OUT)) for each in poles]
    return among_noise(rng, np.column_stack(sources), n_noise)


def coupled(rng: np.random.Generator, sensor_noise: float, n_noise: int, episodes: int = 1) -> Data:
    """Six states of a random stable linear system."""
    dynamics = rng.normal(size=(6, 6))
    dynamics *= 0.95 / np.abs(np.linalg.eigvals(dynamics)).max()
    states = rng.normal(size=(1000 + HELD_OUT, 6))
    for t in range(1, len(states)):
        states[t] += dynamics @ states[t - 1]
    seen = states / states.std(axis=0) + sensor_noise * rng.normal(size=states.shape)
    return among_noise(rng, seen, n_noise, episodes)


SIGNALS: dict[str, tuple[int, Callable[[np.random.Generator], Data]]] = {
    "Paper's example, no noise channels": (2, partial(papers_example, n_noise=0)),
    "Four resonators": (3, partial(resonators, radii=[0.99, 0.9, 0.8, 0.7], n_noise=40)),
    "Two weak resonators": (2, partial(resonators, radii=[0.6, 0.5], n_noise=40)),
    "One resonator, four features": (4, partial(resonators, radii=[0.95], n_noise=30)),
    "Nothing but noise": (2, partial(resonators, radii=[0.0], n_noise=20)),
    "Coupled states": (3, partial(coupled, sensor_noise=0.0, n_noise=10)),
    "Coupled states, noisy sensors": (2, partial(coupled, sensor_noise=0.5, n_noise=60)),
    "Coupled states, episodes of 10": (
        2,
        partial(coupled, sensor_noise=0.3, n_noise=20, episodes=100),
    ),
}


def held_out_error(pfa: PFA, train: list[Array], test: Array) -> float:
    """Fit, and return the root of the summed squared error of the features on the test rows."""
    pfa.fit(train)
    residuals = pfa.transform(test)[pfa.order_ :] - pfa.predict(test)[pfa.order_ - 1 : -1]
    return float(np.sqrt(np.sum(residuals**2) / len(residuals)))


def errors(
    estimators: list[PFA], signal: Callable[[np.random.Generator], Data], seeds: int
) -> Array:
    """Return the held-out errors, of shape (estimators, seeds)."""
    datasets = (signal(np.random.default_rng(seed)) for seed in range(seeds))
    return np.array([[held_out_error(pfa, *data) for pfa in estimators] for data in datasets]).T


def spread(values: Array) -> str:
    """Format a mean with its standard error."""
    return f"{values.mean():.3f} ± {values.std() / np.sqrt(max(len(values) - 1, 1)):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="default: %(default)s")
    seeds = parser.parse_args().seeds
    if seeds < 1:
        parser.error(f"--seeds must be at least 1, not {seeds}")

    columns = ["k = 4", "`refine=True`", '`horizon="auto"`', "Best k", "Chosen ÷ each seed's best"]
    print(f"| Noise channels | {' | '.join(columns)} |")
    print("|---|---|---|---|---|---|")
    candidates = [PFA(refine=True), PFA(horizon="auto"), *(PFA(horizon=k) for k in range(15))]
    for n_noise in (20, 50, 100):
        found = errors(candidates, partial(papers_example, n_noise=n_noise), seeds)
        refined, chosen, by_k = found[0], found[1], found[2:]
        best = int(by_k.mean(axis=1).argmin())
        cells = (
            spread(by_k[4]),
            spread(refined),
            spread(chosen),
            f"{spread(by_k[best])} (k = {best})",
        )
        print(f"| {n_noise} | {' | '.join(cells)} | {spread(chosen / by_k.min(axis=0))} |")

    print("\n| Signal | r | k = 4 | Refined ÷ unrefined | Worst seed |\n|---|---|---|---|---|")
    for name, (n, signal) in SIGNALS.items():
        plain, refined = errors([PFA(n), PFA(n, refine=True)], signal, seeds)
        ratios = refined / plain
        print(f"| {name} | {n} | {plain.mean():.3f} | {spread(ratios)} | {ratios.max():.3f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
