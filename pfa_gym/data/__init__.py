"""Spaces, channels, episodes, the table of transitions, the held-out split, and files."""

from pfa_gym.data.episodes import Episodes
from pfa_gym.data.extras import require_extra
from pfa_gym.data.layout import Layout
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.space_records import differences
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.data.stacks import spaces_of
from pfa_gym.data.storage import FilePath, replacing
from pfa_gym.data.tables.files import read_table
from pfa_gym.data.transitions import Transitions

__all__ = [
    "AnyArray",
    "Episodes",
    "FilePath",
    "Flattener",
    "Layout",
    "Rollout",
    "Transitions",
    "differences",
    "read_table",
    "replacing",
    "require_extra",
    "spaces_of",
]
