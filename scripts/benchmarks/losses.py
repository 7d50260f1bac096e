"""Count the generated tasks on which the default fit loses state, or is wide.

The thresholds were tuned on seeds below 2,000. ``--set`` shows what another value does.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from generated_tasks import DENSE, GeneratedTask

from pfa_gym import FeatureModel
from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import mapped
from pfa_gym.selection import thresholds

WHOLE, FAILING = 0.95, 0.002


def with_glitches(task: GeneratedTask) -> float:
    """Return the probe's R² after a fit in which some readings were 100 standard deviations off."""
    episodes, rng = task.explore()[0], np.random.default_rng(task.seed)
    spread = np.concatenate(episodes.observations).std(axis=0)

    def failing(rows: Array) -> Array:
        wrong = 100 * spread * rng.choice([-1, 1], rows.shape)
        return np.where(rng.random(rows.shape) < FAILING, wrong, rows)

    spoilt = replace(episodes, rollouts=tuple(mapped(episodes.rollouts, failing)))
    return task.recovered(FeatureModel.fit(spoilt, filter=False, predictions=()))


def agreement(task: GeneratedTask, model: FeatureModel) -> float:
    """Return the least correlation of a feature with its twin in another fit of equal width."""
    other = FeatureModel.fit(task.explore(run=1)[0], filter=False, predictions=())
    if other.n_features != model.n_features:
        return np.nan
    rows = np.concatenate(task.explore(run=2)[0].observations)
    pairs = zip(model.transform(rows).T, other.transform(rows).T, strict=True)
    return min(float(np.corrcoef(a, b)[0, 1]) for a, b in pairs if np.ptp(a) and np.ptp(b))


def set_threshold(setting: str) -> None:
    name, _, value = setting.partition("=")
    kind = type(getattr(thresholds, name))
    for module in sys.modules.values():
        if module.__name__.startswith("pfa_gym.selection") and hasattr(module, name):
            setattr(module, name, kind(value))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=2000, help="the first seed")
    add("--tasks", type=int, default=300)
    add(
        "--twice", type=int, default=60, help="tasks to fit again, with glitches and on other steps"
    )
    add("--recording", type=Path, help="a CSV file with a header, whose numbers are replayed")
    add("--set", nargs="+", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    for setting in options.set:
        set_threshold(setting)
    recording = None
    if options.recording:
        columns = np.genfromtxt(options.recording, delimiter=",", skip_header=1)
        recording = columns[:, np.isfinite(columns).all(axis=0)]

    recovered, narrow, glitched, agreed = [], [], [], []
    for count in range(options.tasks):
        task = GeneratedTask.draw(options.first + count, recording)
        model = FeatureModel.fit(task.explore()[0], filter=False, predictions=())
        recovered.append(task.recovered(model))
        if task.reward in DENSE:
            narrow.append(model.n_features <= task.allowed)
        if recovered[-1] < WHOLE:
            print(f"Lost, R² {recovered[-1]:.3f}: {task}", flush=True)
        if count < options.twice:
            glitched.append(with_glitches(task))
            agreed.append(agreement(task, model))

    whole = np.sum(np.array(recovered) >= WHOLE)
    print(f"Whole: {whole} of {len(recovered)}; the lowest R² is {min(recovered):.3f}.")
    print(f"Narrow: {sum(narrow)} of the {len(narrow)} with dense rewards.")
    if glitched:
        enough, equal = np.array(glitched) >= 0.9, np.array(agreed)[np.isfinite(agreed)]
        print(f"With glitches: R² ≥ 0.9 on {enough.sum()} of {len(enough)}; {min(glitched):.3f}.")
        print(
            f"Two fits: {len(equal)} have equal widths, and {np.sum(equal >= 0.9)} of those agree."
        )


if __name__ == "__main__":
    main()
