"""Measure the wrappers on other people's cameras: what the features hold, their speed, and SAC.

Each result is stored as it finishes, and one that is stored is not run again. Each runs in a
process of its own, on one thread. Times are CPU times. It needs the benchmarks extra.
"""

import argparse
import json
import pickle
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from camera_envs import CAMERAS, Vector, recorded
from sklearn.metrics import r2_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pfa_agents.training import baselines
from pfa_gym import Episodes, FeatureModel, FeatureStream, explore
from pfa_gym.data.layout import Layout
from pfa_gym.data.storage import replacing
from pfa_gym.model.planning import default_steps

Figures = dict[str, Any]
INPUTS = ["pfa", "state", "pca-stack", "sfa", "cnn"]
TRAINED = ["cartpole", "reacher", "cup", "cheetah", "car"]
PROBE_STEPS = 2000, 1500
"""New steps for the probe to learn from, beside exploration's, and to be scored on."""


def recordings(name: str, seed: int, folder: Path) -> list[tuple[Episodes, Vector]]:
    """Return the default exploration and the probe's two sets. They are rendered only once."""
    if not (path := folder / f"frames-{name}-{seed}.pickle").exists():
        env = CAMERAS[name]()
        lengths = default_steps(Layout(env.observation_space)), *PROBE_STEPS
        sets = [recorded(env, steps, 100 * (seed + 1) + at) for at, steps in enumerate(lengths)]
        with replacing(path) as file:
            pickle.dump(sets, file)
    return list(pickle.loads(path.read_bytes()))


def probe(name: str, seed: int, folder: Path) -> Figures:
    """Held-out R² of the visible positions, from a small MLP on one frame's features."""
    sets = recordings(name, seed, folder)
    (explored, _), known, new = sets[0], np.vstack([sets[0][1], sets[1][1]]), sets[2][1]
    varies = np.nanstd(known, axis=0) > 1e-4
    truth = (np.vstack([known, new]) - np.nanmean(known, axis=0))[:, varies]
    truth /= np.nanstd(known, axis=0)[varies]
    visible, is_new = np.isfinite(truth).all(axis=1), np.arange(len(truth)) >= len(known)

    model = FeatureModel.fit(explored, seed=seed)
    transforms: dict[str, Callable[[Any], Any]] = {
        "pfa": model.transform,
        "pca": baselines.pca(explored.observations, 32, seed),
    }
    figures: Figures = {"features": model.n_features}
    for label, transform in transforms.items():
        rows = np.vstack(
            [transform(each) for episodes, _ in sets for each in episodes.observations]
        )
        mlp = MLPRegressor(
            hidden_layer_sizes=(64, 64),
            learning_rate_init=3e-3,
            early_stopping=True,
            random_state=0,
        )
        train, test = visible & ~is_new, visible & is_new
        guesses = make_pipeline(StandardScaler(), mlp).fit(rows[train], truth[train]).predict(rows)
        scores = r2_score(truth[test], guesses[test], multioutput="raw_values")
        figures |= {label: scores.mean(), f"{label}, each": scores.tolist()}
    return figures


def speed(name: str, seed: int) -> Figures:
    """The default fit of 10,000 frames. The peak includes the frames and the interpreter."""
    env = CAMERAS[name]()
    episodes = explore(env, 10_000, seed=seed, progress=False)
    started = time.process_time()
    model = FeatureModel.fit(episodes, seed=seed)
    figures = {"seconds to fit": time.process_time() - started}
    figures["peak GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9

    frames = np.vstack(episodes.observations[:20]).reshape(-1, *env.observation_space.shape or ())
    stream, action = FeatureStream(model), env.action_space.sample()
    stream.restart(frames[0])
    started = time.process_time()
    for frame in frames:
        stream.act(action)
        stream.observe(frame)
    return figures | {"ms a frame": 1000 * (time.process_time() - started) / len(frames)}


def train(name: str, seed: int, inputs: str, steps: int, seconds: float) -> Figures:
    import camera_agents

    return camera_agents.train(name, inputs, seed, steps, seconds)


def _on_one_thread(job: Callable[..., Figures], *arguments: Any) -> Figures:
    with threadpool_limits(1):
        return job(*arguments)


def stored(path: Path, job: Callable[..., Figures], *arguments: Any) -> Figures:
    """Return the figures in a file, after running the job if there is none."""
    if not path.exists():
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            figures = pool.submit(_on_one_thread, job, *arguments).result()
        with replacing(path) as file:
            file.write(json.dumps(figures).encode())
    return dict(json.loads(path.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["probe", "speed", "train"])
    parser.add_argument("--envs", nargs="+", choices=CAMERAS)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS, help="for train")
    parser.add_argument("--steps", type=int, default=100_000, help="of the simulator, for train")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("runs/cameras"))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    defaults = {"probe": list(CAMERAS), "speed": ["pendulum", "cup-video"], "train": TRAINED}

    def result(name: str, seed: int, inputs: str) -> Figures:
        if options.table != "train":
            job = partial(probe, folder=options.folder) if options.table == "probe" else speed
            return stored(options.folder / f"{options.table}-{name}-{seed}.json", job, name, seed)
        seconds = result(name, seed, "pfa")["seconds"] if inputs == "cnn" else np.inf
        path = options.folder / f"{inputs}-{name}-{options.steps}-{seed}.json"
        return stored(path, train, name, seed, inputs, options.steps, seconds)

    all_inputs = options.inputs if options.table == "train" else [""]
    for name, inputs in product(options.envs or defaults[options.table], all_inputs):
        results = [result(name, seed, inputs) for seed in range(options.seeds)]
        numbers = [key for key, value in results[0].items() if not isinstance(value, list)]
        shown = (f"{key} {', '.join(f'{each[key]:.3g}' for each in results)}" for key in numbers)
        print(f"{name:14}{inputs:10}", "; ".join(shown), flush=True)


if __name__ == "__main__":
    main()
