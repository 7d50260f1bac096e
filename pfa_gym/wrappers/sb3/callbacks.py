"""Checkpoints and best models that carry their features."""

import io
import os

from stable_baselines3.common.callbacks import BaseCallback, EvalCallback

from pfa_gym.analysis.parameters import whole_number
from pfa_gym.data.storage import FilePath
from pfa_gym.wrappers.sb3.agents import save_agent
from pfa_gym.wrappers.sb3.stacks import feature_model_of, require_features


class SaveAgentCallback(BaseCallback):
    """Call `save_agent` for checkpoints, or as ``EvalCallback``'s ``callback_on_new_best``.

    Before training starts, it raises if the sub-envs, or the env of the ``EvalCallback`` that it
    belongs to, hold different features, or if the feature model cannot be saved.

    Parameters
    ----------
    path : path
        ``{steps}`` in it is replaced by the number of steps trained.
    every : int, optional
        Save once in this many steps, counted over all sub-envs. Leave it out under another
        callback, which then decides when to save.
    """

    def __init__(self, path: FilePath, every: int | None = None) -> None:
        super().__init__()
        self.path = os.fspath(path)
        self.every = None if every is None else whole_number("every", every, least=1)
        self._saved_at = 0

    def _init_callback(self) -> None:
        parent = getattr(self, "parent", None)
        if parent is None and self.every is None:
            raise ValueError(
                "SaveAgentCallback would save at every step. Give it every=, or make it an "
                "EvalCallback's callback_on_new_best."
            )
        self._saved_at = self.model.num_timesteps
        if model := feature_model_of(self.training_env):
            model.write(io.BytesIO())
        if isinstance(parent, EvalCallback):
            require_features(parent.eval_env, model, "The evaluation env")

    def _on_step(self) -> bool:
        steps = self.model.num_timesteps
        if self.every is None or steps // self.every > self._saved_at // self.every:
            self._saved_at = steps
            save_agent(self.model, self.path.replace("{steps}", str(steps)))
        return True
