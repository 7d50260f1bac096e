"""The scripts compute what they say."""

import sys

import numpy as np
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from pfa_gym.analysis import PFA
from pfa_gym.analysis.example import papers_signal
from scripts import reproduce_paper
from scripts.benchmarks import estimators
from tests.analysis.oracles import degrees, err


def test_the_figures_shortcut_equals_separate_fits_to_mixed_data():
    rng = np.random.default_rng(0)
    rows = np.hstack([papers_signal(rng, 1000), rng.normal(size=(1000, 30))])
    table = reproduce_paper.errors_of_run(rows, (10, 30))
    mixed = rows[:, :13] @ ortho_group.rvs(13, random_state=0)
    for k in (0, 4, 14):
        assert_allclose(table[0, k], err(PFA(2, 2, k).fit_transform(mixed), 2))


def test_quick_mode_draws_the_figures_and_shows_that_iterating_helps(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["reproduce_paper.py", "--quick", "--out", str(tmp_path)])
    reproduce_paper.main()
    assert imread(tmp_path / "paper-figures.png").std() > 0
    lines = capsys.readouterr().out.splitlines()[2:-1]
    table = np.array([line.strip("|").split("|") for line in lines], dtype=float)
    assert_allclose(table[:, 1], 1.226, atol=0.03)
    noisiest = table[table[:, 2] == 100]
    assert len(noisiest) == 2
    assert np.all(noisiest[:, 4] < noisiest[:, 3] - 0.02)


def test_the_benchmarks_plain_rival_does_the_same_job():
    rows = estimators.signal(20_000, 60)
    assert degrees(rows @ estimators.plain_pfa(rows, 3, 4), PFA(5, 3, 4).fit_transform(rows)) < 1
