"""Record an agent's steps, fit new features on them, and carry the agent over."""

from pfa_gym.wrappers.sb3.refitting.loop import learn
from pfa_gym.wrappers.sb3.refitting.recorder import Recorder
from pfa_gym.wrappers.sb3.refitting.switching import Refit, carry_over

__all__ = ["Recorder", "Refit", "carry_over", "learn"]
