"""Explore, fit PFA, and train PPO to keep a lane from a noisy camera. Leaves a plot and a GIF."""

import argparse
from dataclasses import replace

from pfa_agents import Report, plot_curves, train
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path
from pfa_agents.training.presets import SIMULATORS

ROADS = 50


def main(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    lane = replace(
        SIMULATORS["lane"],
        steps=options.steps,
        agent_kwargs={"learning_rate": 3e-4},  # PPO's default is steadier than the benchmarks' rate
        evaluation_episodes=ROADS,
    )
    print(f"Exploring, fitting PFA and training PPO: {lane.steps:,} steps in all.")
    trained = train(lane, "pfa", options.seed)

    from pfa_agents.training.evaluation import evaluate_random
    from pfa_agents.training.recording import record_gif

    random = evaluate_random(trained.env, ROADS, options.seed)
    print(trained.feature_model)
    for name, played in (("Random policy", random), ("PPO on PFA", trained.evaluation)):
        print(
            f"{name:<14} return {played.returns.mean():6.1f}, "
            f"finished {played.successes.sum()} of {ROADS} unseen roads"
        )

    plot, gif = options.folder / "demo.png", options.folder / "demo.gif"
    report = Report(lane, {"pfa": {options.seed: trained.result}})
    plot_curves(report, random_return=random.returns.mean()).savefig(plot)
    record_gif(trained, lane.task, gif)
    print(f"Wrote {plot} and {gif}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    parser.add_argument("--steps", type=count, default=100_000, help="default: 100k")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=user_path, default="runs", help="default: runs")
    parser.run(main)
