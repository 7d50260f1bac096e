"""Run dynamics over whole episodes at once."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array
from pfa_gym.dynamics.dynamics import Dynamics
from pfa_gym.dynamics.forecast import Forecast

_PIECE, _LEAD_IN = 4096, 1024
"""Long episodes run in pieces side by side. After the lead-in, the filter's start is forgotten."""


def run_episodes(
    dynamics: Dynamics | Forecast, readings: Array, actions: Sequence[Array]
) -> Iterator[tuple[NDArray[np.intp], Array, Array]]:
    """Yield row numbers with their outputs and their memory, until every reading has had its turn.

    ``readings`` joins each episode's T + 1 rows of features, and ``actions`` lists its T actions.
    """
    lengths = np.array([len(each) + 1 for each in actions])
    episodes = np.repeat(np.arange(len(lengths)), lengths)
    ages = np.arange(len(readings)) - (lengths.cumsum() - lengths)[episodes]
    firsts = np.flatnonzero(ages % _PIECE == 0)
    ends = np.append(firsts[1:], len(readings))
    rows = firsts - np.minimum(ages[firsts], _LEAD_IN)
    # The last row is for a first reading, which follows no action.
    taken = np.concatenate([*actions, np.zeros((1, actions[0].shape[1]), actions[0].dtype)])
    memory = np.zeros((len(rows), dynamics.memory_size))
    while len(rows):
        outputs, memory = dynamics.step(memory, taken[rows - episodes[rows] - 1], readings[rows])
        due = rows >= firsts
        yield rows[due], outputs[due], memory[due]
        rows = rows + 1
        if not (going := rows < ends).all():
            rows, firsts, ends, memory = rows[going], firsts[going], ends[going], memory[going]
