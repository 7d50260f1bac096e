"""Redraw Figures 4 to 7 of Richthofer and Wiskott's "Predictable Feature Analysis".

Three noisy sinusoids, always the same, are joined by ever more channels of fresh white noise. The
figures show the root of eq. 19 on the training data, at r = p = 2, for horizons k = 0 to 14.
"""

import argparse
from itertools import accumulate
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits
from tqdm import trange

from pfa_gym.analysis import PFA
from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.estimators.refinement import FeatureResiduals
from pfa_gym.analysis.example import papers_signal
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import sphering

FEATURES, ORDER, HORIZON = 2, 2, 14
NOISE_CHANNELS = (0, 10, 20, 30, 40, 50, 65, 80, 100, 125, 150, 200)
FIGURES = {
    4: (1000, range(5)),
    5: (1000, range(4, 15)),
    6: (2000, range(5)),
    7: (2000, range(4, 15)),
}


def errors_of_run(rows: Array, noise_channels: tuple[int, ...]) -> Array:
    """Return eq. 19 for each number of noise channels and each k, from one pass over the rows.

    The paper also mixes the channels by a rotation, which sphering undoes.
    """
    moments = LaggedMoments.of([rows], depth=ORDER + HORIZON)
    table = []
    for n_noise in noise_channels:
        part = moments.project(np.eye(rows.shape[1], 3 + n_noise))
        sphere = sphering(part)
        white = part.project(sphere.matrix, sphere.mean)
        terms = Autoregression.fit(white, ORDER).residual_covariances(white, HORIZON)
        error = FeatureResiduals(white, ORDER)
        table.append([error(np.linalg.eigh(total)[1][:, :FEATURES]) for total in accumulate(terms)])
    return np.array(table)


def experiment(n_rows: int, runs: int, noise_channels: tuple[int, ...]) -> tuple[Array, float]:
    """Return the mean root errors, of shape (noise channels, k), and the bound of eq. 20."""
    rng = np.random.default_rng(0)
    signal = papers_signal(rng, n_rows)
    errors = [
        errors_of_run(
            np.hstack([signal, rng.normal(size=(n_rows, noise_channels[-1]))]), noise_channels
        )
        for _ in trange(runs, desc=f"{n_rows:,} samples", disable=None)
    ]
    bound = PFA(FEATURES, ORDER, horizon=0).fit(signal).errors_.sum()
    return np.sqrt(errors).mean(axis=0), float(np.sqrt(bound))


def draw(
    results: dict[int, tuple[Array, float]], noise_channels: tuple[int, ...], runs: int
) -> Figure:
    """Draw the four figures on shared axes."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).flat
    for axes, (number, (n_rows, horizons)) in zip(panels, FIGURES.items(), strict=True):
        errors, bound = results[n_rows]
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(horizons)))
        for k, colour in zip(horizons, colours, strict=True):
            style = (
                {"color": "black", "linestyle": "--", "zorder": 3} if k == 4 else {"color": colour}
            )
            axes.plot(noise_channels, errors[:, k], label=f"k = {k}", **style)
        axes.axhline(bound, color="red", label="eq. 20, no noise")
        axes.set_title(f"Figure {number}: {n_rows:,} samples")
        axes.legend(ncols=1 + len(horizons) // 6, fontsize="small", loc="upper left")
        axes.grid(alpha=0.3)
    figure.supxlabel("Channels of white noise added")
    figure.supylabel(f"Root of the prediction error (eq. 19), mean of {runs} runs")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="3 runs and fewer points, not 150 runs"
    )
    parser.add_argument("--out", type=Path, default=Path("runs"), help="folder (default: runs)")
    arguments = parser.parse_args()
    runs, noise_channels = (3, (0, 20, 50, 100)) if arguments.quick else (150, NOISE_CHANNELS)
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--out must be a folder that can be written to: {error}")

    results = {n_rows: experiment(n_rows, runs, noise_channels) for n_rows in (1000, 2000)}
    print("| Samples | Eq. 20 | Noise channels | k = 0 | k = 4 | k = 14 | Best k | Its error |")
    print("|---" * 8 + "|")
    for n_rows, (errors, bound) in results.items():
        for n_noise, row in zip(noise_channels, errors, strict=True):
            cells = " | ".join([*(f"{row[k]:.3f}" for k in (0, 4, 14)), str(row.argmin())])
            print(f"| {n_rows} | {bound:.3f} | {n_noise} | {cells} | {row.min():.3f} |")
    draw(results, noise_channels, runs).savefig(
        path := arguments.out / "paper-figures.png", dpi=100
    )
    print(f"Wrote {path}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
