"""Train PPO to keep a lane from a noisy camera, on PFA features and on raw pixels.

Leaves a plot and a GIF.
"""

import argparse
from dataclasses import replace

from pfa_agents import REPRESENTATIONS, Report, train
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path, writable_folder
from pfa_agents.comparison.curves import write_plot
from pfa_agents.training.presets import SIMULATORS

ROADS = 50
RATES = {"pfa": 3e-4, "raw": 1e-4}  # each one's best in the learning benchmark


def main(options: argparse.Namespace) -> None:
    folder = writable_folder(options.folder)
    lane = replace(SIMULATORS["lane"], steps=options.steps, evaluation_episodes=ROADS)
    print(f"Training PPO on PFA features, then on raw pixels: {lane.steps:,} steps each.")
    agents = {
        name: train(replace(lane, learning_rates=[rate]), name, options.seed)
        for name, rate in RATES.items()
    }

    from pfa_agents.training.evaluation import evaluate_random
    from pfa_agents.training.gifs import record_gif

    print(agents["pfa"].feature_model)
    played = {
        "Random policy": evaluate_random(agents["raw"].env, ROADS, options.seed),
        **{f"PPO, {REPRESENTATIONS[name]}": agents[name].evaluation for name in ("raw", "pfa")},
    }
    for label, evaluation in played.items():
        print(
            f"{label:<14} return {evaluation.returns.mean():6.1f}, "
            f"finished {evaluation.successes.sum()} of {ROADS} unseen roads"
        )

    plot, gif = folder / "demo.png", folder / "demo.gif"
    results = {name: {options.seed: each.result} for name, each in agents.items()}
    write_plot(Report(lane, results), plot)
    record_gif(agents["pfa"], lane.task, gif)
    print(f"Wrote {plot} and {gif}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    parser.add_argument("--steps", type=count, default=100_000, help="default: 100k")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=user_path, default="runs", help="default: runs")
    parser.run(main)
