"""Spaces, channels, episodes, the table of transitions, the held-out split, and files."""

from pfa_gym.data.extras import require_extra
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.space_records import differences
from pfa_gym.data.spaces import AnyArray
from pfa_gym.data.storage import replacing
from pfa_gym.data.transitions import Transitions

__all__ = [
    "AnyArray",
    "Rollout",
    "Transitions",
    "differences",
    "replacing",
    "require_extra",
]
