"""Measure the image hierarchy on Pendulum's frames: its speed, its features and PPO on them.

Each row runs in a process of its own, on one thread, and is stored as it finishes. Times are CPU
times. Without a row's name, all rows that are not stored yet are run.
"""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from image_agents import PPO_ROWS, plot, principal_components
from pixel_pendulum import ENV_ID, SIDE, memoised, recorded, rendered
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from pfa_gym import Episodes, FeatureModel, FeatureStream, explore

Figures = dict[str, Any]


@contextmanager
def timed(figures: Figures, name: str) -> Iterator[None]:
    started = time.process_time()
    yield
    figures[name] = round(time.process_time() - started, 2)


def frames() -> Figures:
    """How far the memoised frames are from Gymnasium's own, in grey levels."""
    poses = np.random.default_rng(0).uniform([-np.pi, -2], [np.pi, 2], (300, 2)).tolist()
    errors = np.array([rendered(*pose) - memoised(*pose) for pose in poses])
    return {"rms error": round(float(np.sqrt(np.mean(errors**2))), 2)}


def fit() -> Figures:
    """The default fit of 50,000 frames. The peak includes the frames and the interpreter."""
    figures: Figures = {}
    episodes = explore(gym.make(ENV_ID), 50_000, progress=False)
    with timed(figures, "seconds"):
        model = FeatureModel.fit(episodes)
    figures["peak GB"] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2)
    stream, seen = FeatureStream(model), np.concatenate(episodes.observations[:50])[:10_000]
    stream.restart(seen[0])
    with timed(figures, "seconds for 10,000 single frames"):
        for frame in seen:
            stream.act(np.zeros(1))
            stream.observe(frame)
    return figures


def hsfa(steps: int = 20_000, side: int = 72) -> Figures:
    """Against sklearn-sfa, on frames padded so that its patches tile them as ours do."""
    from sksfa import HSFA

    margin = [(0, 0), (0, side - SIDE), (0, side - SIDE), (0, 0)]
    small = explore(gym.make(ENV_ID), steps, progress=False)
    padded = [
        np.pad(each.reshape(-1, SIDE, SIDE, 3), margin, "wrap") for each in small.observations
    ]
    rollouts = tuple(
        replace(rollout, observations=each.reshape(len(each), -1))
        for rollout, each in zip(small.rollouts, padded, strict=True)
    )
    space = gym.spaces.Box(0, 255, (side, side, 3), np.uint8)
    episodes = Episodes(rollouts, space, small.action_space)

    figures: Figures = {"frames": steps}
    with timed(figures, "seconds"):
        model = FeatureModel.fit(episodes, "sfa")
    with patch("pfa_gym.images.learning.MOST_ROWS", np.inf), timed(figures, "seconds unsampled"):
        FeatureModel.fit(episodes, "sfa")
    # Its layers have one width for both reductions, and get the smaller of ours.
    first, second, top = (layer["reduced"] for layer in model.summary["images"][0]["layers"])
    peer = HSFA(top, space.shape, [(8, 8, 8, 8, first, 2), (3, 3, 3, 3, second, 2)], 2, 200)
    joined = np.concatenate(padded)
    # It calls numpy.product, which NumPy 2 removed.
    with patch("numpy.product", np.prod, create=True), timed(figures, "HSFA seconds"):
        peer.fit(joined)
    for name in ("", " unsampled"):
        figures[f"ratio{name}"] = round(figures["HSFA seconds"] / figures[f"seconds{name}"], 1)
    return figures


def probe() -> Figures:
    """R² of cos θ and sin θ from four features, on new episodes that Gymnasium itself renders."""
    test, truth = recorded(gym.make(ENV_ID, exact=True), 3000, seed=100)
    scores: dict[str, list[Any]] = {"pfa": [], "sfa": [], "pca": []}
    for seed in range(3):
        train, angles = recorded(gym.make(ENV_ID), 10_000, seed)
        transforms: dict[str, Callable[[Any], Any]] = {
            "pfa": FeatureModel.fit(train, "pfa", n_features=4, seed=seed).transform,
            "sfa": FeatureModel.fit(train, "sfa", n_features=4, seed=seed).transform,
            "pca": principal_components(train, 4),
        }
        for name, transform in transforms.items():
            known, new = (np.vstack([*map(transform, each.observations)]) for each in (train, test))
            guesses = LinearRegression().fit(known, angles).predict(new)
            scores[name].append(
                r2_score(truth, guesses, multioutput="raw_values").round(3).tolist()
            )
    return scores


ROWS: dict[str, Callable[[], Figures]] = {
    "frames": frames,
    "fit": fit,
    "hsfa": hsfa,
    "probe": probe,
    **PPO_ROWS,
}


def measure(name: str) -> Figures:
    with threadpool_limits(1):
        return ROWS[name]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--folder", type=Path, default=Path("runs/images"))
    parser.add_argument("--picture", type=Path, help="where to draw the stored learning curves")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(ROWS):
        parser.error(f"There is no row {name!r}. Choose from {', '.join(ROWS)}.")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    files = {name: arguments.folder / f"{name}.json" for name in ROWS}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in arguments.rows or [name for name in ROWS if not files[name].exists()]:
            files[name].write_text(json.dumps(pool.submit(measure, name).result()))
    stored = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    for name, figures in stored.items():
        shown = (f"{key} {value}" for key, value in figures.items() if key != "curve")
        print(f"{name:8}", "; ".join(shown))
    if arguments.picture:
        plot({name: stored[name] for name in PPO_ROWS if name in stored}, arguments.picture)


if __name__ == "__main__":
    main()
