"""Time the estimators against their peers, and measure their memory, with equal threads.

Rivals run in turns on the same data, and each one's best time counts.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import lru_cache, partial
from typing import Any

import numpy as np
from deeptime.decomposition import TICA  # type: ignore[import-untyped]
from scipy.signal import lfilter
from sksfa import SFA as PeerSFA
from threadpoolctl import threadpool_limits
from timing import Clock, best_times, peak_bytes
from tsdr.predictability import PFA as PeerPFA  # type: ignore[import-untyped]

from pfa_gym.analysis import PFA, SFA
from pfa_gym.analysis.expansions.families import NAMED_EXPANSIONS
from pfa_gym.analysis.linalg import Array

FEATURES = 5
Row = Callable[[Clock], tuple[str, ...]]


@lru_cache(maxsize=1)
def signal(n_rows: int, width: int) -> Array:
    """Five resonators spread over channels of white noise."""
    rng = np.random.default_rng(0)
    poles = [[1, -1.9 * np.cos(angle), 0.95**2] for angle in np.linspace(0.1, 1, FEATURES)]
    sources = np.column_stack([lfilter([1.0], each, rng.normal(size=n_rows)) for each in poles])
    rows = rng.normal(size=(n_rows, width))
    rows[:, ::10] += sources @ rng.normal(size=(FEATURES, len(rows[0, ::10])))
    return rows


def plain_pfa(rows: Array, order: int, horizon: int) -> Array:
    """PFA from plain lagged products, without corrections at the edges. Returns the directions."""
    centred, n = rows - rows.mean(axis=0), rows.shape[1]
    lagged = [centred[lag:].T @ centred[: len(rows) - lag] for lag in range(order + horizon + 1)]
    values, vectors = np.linalg.eigh(lagged[0])
    sphere = vectors / np.sqrt(values)
    white = [sphere.T @ product @ sphere for product in lagged]
    past = range(order)
    history = np.block([[white[j - i] if j >= i else white[i - j].T for j in past] for i in past])
    first = weights = np.linalg.solve(history, np.hstack(white[1 : order + 1]).T).T
    total = np.zeros((n, n))
    for step in range(horizon + 1):
        cross = np.hstack(white[step + 1 : step + order + 1]) @ weights.T
        total += white[0] - cross - cross.T + weights @ history @ weights.T
        weights = weights[:, :n] @ first + np.hstack([weights[:, n:], np.zeros((n, n))])
    return np.asarray(sphere @ np.linalg.eigh(total)[1][:, :FEATURES])


def race(
    ours: Any, rival: Callable[[Array], object], shape: tuple[int, int], clock: Clock
) -> tuple[str, ...]:
    rows = signal(*shape)
    own, other = best_times(clock, partial(ours.fit, rows), partial(rival, rows))
    return f"{own:.3g} s", f"{other:.3g} s", f"{other / own:.1f} × as fast"


def short_episodes(clock: Clock) -> tuple[str, ...]:
    rows, fit = signal(100_000, 200), PFA(FEATURES).fit
    cut, whole = best_times(clock, partial(fit, np.split(rows, 5000)), partial(fit, rows))
    return f"{cut:.3g} s", f"{whole:.3g} s", f"{cut / whole:.1f} × the time"


def streaming_memory(_: Clock) -> tuple[str, ...]:
    def stream(n_episodes: int) -> None:
        pfa = PFA(FEATURES)
        for _ in range(n_episodes):
            pfa.partial_fit(episode)
        pfa.transform(episode)

    episode = signal(10_000, 200)
    many, few = (peak_bytes(partial(stream, n)) / 1e6 for n in (100, 10))
    return f"{many:.0f} MB", f"{few:.0f} MB", f"{many / few:.2f} × the memory"


def fitting_memory(_: Clock) -> tuple[str, ...]:
    rows = signal(1_000_000, 200)
    peak, size = peak_bytes(partial(PFA(FEATURES).fit, rows)) / 1e6, rows.nbytes / 1e6
    return f"{peak:.0f} MB", f"{size:.0f} MB", f"{peak / size:.2f} × the input"


def alone(method: str, pfa: PFA, shape: tuple[int, int], clock: Clock) -> tuple[str, ...]:
    rows = signal(*shape)
    if method != "fit":
        pfa.fit(rows)
    return f"{best_times(clock, partial(getattr(pfa, method), rows))[0]:.3g} s", "", ""


def benchmarks() -> Iterator[tuple[str, Row]]:
    """Yield each row's name and the function that measures it."""
    for width in (200, 500):
        shape = 100_000, width
        for order, horizon in ((2, 4), (5, 10)):
            ours, name = PFA(FEATURES, order, horizon), f"100000x{width}-p{order}-k{horizon}"
            plain = partial(plain_pfa, order=order, horizon=horizon)
            yield f"pfa-numpy-{name}", partial(race, ours, plain, shape)
            yield (
                f"pfa-tsdr-{name}",
                partial(race, ours, PeerPFA(FEATURES, order, horizon).fit, shape),
            )
    yield (
        "pfa-tsdr-2000x50-p2-k4",
        partial(race, PFA(FEATURES), PeerPFA(FEATURES).fit, (2000, 50)),
    )
    yield "pfa-5000-episodes-of-20", short_episodes
    sfa, tica = SFA(FEATURES), TICA(1, dim=FEATURES)
    for shape in ((130_000, 310), (100_000, 200)):
        yield f"sfa-tica-{shape[0]}x{shape[1]}", partial(race, sfa, tica.fit, shape)
    yield "sfa-sksfa-100000x200", partial(race, sfa, PeerSFA(FEATURES).fit, shape)
    yield "memory-partial-fit-1000000x200", streaming_memory
    yield "memory-fit-1000000x200", fitting_memory
    calls = {
        "transform": ("transform", PFA(FEATURES)),
        "predict": ("predict", PFA(FEATURES)),
        "fit": ("fit", PFA(FEATURES)),
        "fit-refine": ("fit", PFA(FEATURES, refine=True)),
        "fit-auto-horizon": ("fit", PFA(FEATURES, horizon="auto")),
        "fit-auto-all": ("fit", PFA("auto", "auto", "auto")),
    }
    for name in NAMED_EXPANSIONS:
        for method in ("fit", "transform"):
            calls[f"{method}-{name}"] = method, PFA(FEATURES, expansion=name)
    for shape in ((3000, 12), (60_000, 120)):
        for name, (method, pfa) in calls.items():
            yield f"time-{name}-{shape[0]}x{shape[1]}", partial(alone, method, pfa, shape)


def main() -> None:
    known = dict(benchmarks())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Rows: {' '.join(known)}")
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns, as 'pfa-numpy*'")
    parser.add_argument("--skip", nargs="*", default=[], help="the same, as 'pfa-tsdr-100000*'")
    parser.add_argument("--threads", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, on one thread")
    arguments = parser.parse_args()
    for pattern in arguments.rows + arguments.skip:
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no row matches {pattern!r}; --help lists them")
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    print("| Work | Ours | Against | Ratio |\n|---|---|---|---|")
    with threadpool_limits(arguments.threads):
        for name, measure in known.items():
            wanted, skipped = (
                any(fnmatch(name, each) for each in patterns)
                for patterns in (arguments.rows, arguments.skip)
            )
            if wanted and not skipped:
                print(f"| {name} | {' | '.join(measure(clock))} |", flush=True)


if __name__ == "__main__":
    main()
