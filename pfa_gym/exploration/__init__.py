"""Collect episodes from an env of any kind, and leave it as it was found."""

from pfa_gym.exploration.drivers import View
from pfa_gym.exploration.playing import play
from pfa_gym.exploration.policies import Agent, ExplorationPolicy
from pfa_gym.exploration.progress import progress_bar
from pfa_gym.exploration.recording import explore
from pfa_gym.exploration.rescue import rescuing

__all__ = [
    "Agent",
    "ExplorationPolicy",
    "View",
    "explore",
    "play",
    "progress_bar",
    "rescuing",
]
