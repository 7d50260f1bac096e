"""A picture of an agent at work."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pfa_agents.films import write_gif
from pfa_agents.training.experiments import EVALUATION_SEED
from pfa_agents.training.runs import Trained
from pfa_agents.training.tasks import Task
from pfa_gym.wrappers.sb3 import evaluation_env

_MOST_FRAMES = 300


def record_gif(trained: Trained, task: Task, path: str | Path) -> None:
    """Save the start of one evaluation episode of an agent on PFA or SFA features."""
    drawn = task.make(render_mode="rgb_array")
    env = evaluation_env(trained.env, drawn)
    env.seed(EVALUATION_SEED)
    observation: Any = env.reset()
    frames = []
    for _ in range(_MOST_FRAMES):
        frames.append(Image.fromarray(np.asarray(env.render())))
        observation, _, done, _ = env.step(
            trained.agent.predict(observation, deterministic=True)[0]
        )
        if done[0]:
            break
    env.close()
    write_gif(frames, path, drawn.metadata["render_fps"])
