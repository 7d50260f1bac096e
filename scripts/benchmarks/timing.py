"""Time rivals in turns, so that a change in the machine's load meets them all; measure memory."""

import tracemalloc
from collections.abc import Callable

import numpy as np

Work = Callable[[], object]
Clock = Callable[[], float]


def best_times(clock: Clock, *works: Work) -> list[float]:
    """Run the works in turns: three times, or once if that takes 20 s, or for at least 1 s."""
    rounds: list[list[float]] = []
    while (spent := np.sum(rounds)) < 1 or (len(rounds) < 3 and spent < 20):
        rounds.append([])
        for work in works:
            start = clock()
            work()
            rounds[-1].append(clock() - start)
    return list(np.min(rounds, axis=0))


def peak_bytes(work: Work) -> int:
    """Return the most memory that a work held at once, beyond what was in use before it."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
