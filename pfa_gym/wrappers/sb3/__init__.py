"""Everything that needs Stable-Baselines3. Importing this loads torch."""

# ruff: noqa: E402
from pfa_gym.data.extras import require_extra

require_extra("stable_baselines3", "agents", "pfa_gym.wrappers.sb3")

from pfa_gym.wrappers.sb3.agents import load_agent, save_agent
from pfa_gym.wrappers.sb3.callbacks import SaveAgentCallback
from pfa_gym.wrappers.sb3.refitting import Recorder, Refit, carry_over, learn
from pfa_gym.wrappers.sb3.stacks import evaluation_env, feature_model_of
from pfa_gym.wrappers.sb3.vec_env import VecPFA, VecSFA

__all__ = [
    "Recorder",
    "Refit",
    "SaveAgentCallback",
    "VecPFA",
    "VecSFA",
    "carry_over",
    "evaluation_env",
    "feature_model_of",
    "learn",
    "load_agent",
    "save_agent",
]
