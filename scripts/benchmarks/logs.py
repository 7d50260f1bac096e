"""Measure the CPU time and the memory that fitting on a log takes, as its rows grow."""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits
from timing import best_times, peak_bytes

from pfa_agents.cli.values import count
from pfa_agents.text import markdown_table
from pfa_gym import Episodes, FeatureModel

WIDTH = 100


def plant(n_rows: int) -> pd.DataFrame:
    """One unbroken log in which every sensor is predictable, so that the fit keeps them all."""
    rng = np.random.default_rng(0)
    valve = rng.normal(size=n_rows)
    columns = {"time": np.arange(n_rows) / 10, "action": valve}
    for index, decay in enumerate(np.linspace(0.5, 0.99, WIDTH - len(columns))):
        pushes = rng.normal(size=n_rows) + valve * (index < 5)
        columns[f"sensor {index}"] = lfilter([0, 1], [1, -decay], pushes)
    return pd.DataFrame(columns, copy=False)


def measure(n_rows: int) -> dict[str, str]:
    log = plant(n_rows)
    size = log.memory_usage().sum()
    peak = size + peak_bytes(lambda: FeatureModel.fit(Episodes.from_table(log)))
    reading = partial(Episodes.from_table, log)
    read, fitted = best_times(time.process_time, reading, partial(FeatureModel.fit, reading()))
    return {
        "Rows": f"{n_rows:,}",
        "Size, MB": f"{size / 1e6:,.0f}",
        "`from_table`, s": f"{read:.2f}",
        "`fit`, s": f"{fitted:.2f}",
        "Peak memory ÷ size": f"{peak / size:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=count, default=[250_000, 1_000_000])
    with threadpool_limits(1):
        print(markdown_table([measure(n_rows) for n_rows in parser.parse_args().rows]))


if __name__ == "__main__":
    main()
