import csv

import numpy as np
import pytest
from scipy.stats import bootstrap

from pfa_agents import Report, plot_curves, table, write_csv
from pfa_agents.comparison.curves import write_plot
from pfa_agents.comparison.statistics import Estimate
from tests.agents.toys import result, tiny


@pytest.fixture
def report():
    """Random is -100 and the state's curve ends at 0, so the mark is -10."""
    results = {
        "state": {0: result(100, random=-100, jump=20), 1: result(100, random=-100, jump=20)},
        "raw": {0: result(-100, jump=100), 1: result(0, jump=60)},
        "pfa": {0: result(60, jump=30, explored=500), 1: result(100, jump=40, explored=500)},
    }
    return Report(tiny(representations=list(results), title="=1+1 $x^$", steps=1500), results)


def test_intervals_match_scipys_bootstrap():
    values = np.random.default_rng(0).exponential(size=12)
    expected = bootstrap((values,), np.mean, method="percentile", random_state=0)
    assert Estimate.of(values).bounds == pytest.approx(expected.confidence_interval, rel=0.04)


def test_the_table_holds_figures_worked_out_by_hand(report):
    # A window of 20 averages -10 once 18 of its episodes come after the jump.
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table(report).split("\n")]
    assert rows[-2:] == [
        ["Raw", "2", "3", "0", "-50 [-100, 0]", "0.25 [0.00, 0.50]", "> 890 (1 of 2 reached)"],
        ["PFA", "2", "3", "500", "80 [60, 100]", "0.90 [0.80, 1.00]", "1,030 [980, 1,080]"],
    ]


def test_nothing_is_normalised_unless_the_true_state_agent_beat_random(report):
    report.results["state"] = {0: result(-101, random=-100, jump=100)}
    assert "Normalised" not in table(report)
    assert "Steps to" not in table(report)


def test_the_csv_has_a_row_for_each_run_and_no_formula(report, tmp_path):
    write_csv(report, tmp_path / "runs.csv")
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert {row["experiment"] for row in rows} == {"'=1+1 $x^$"}
    assert [row["final_return"] for row in rows] == ["100", "100", "-100", "0", "60", "100"]
    assert [row["steps_to_mark"] for row in rows] == ["380", "380", "", "780", "980", "1080"]


@pytest.mark.parametrize("write", [write_csv, write_plot])
def test_a_failed_write_leaves_the_old_file(report, tmp_path, monkeypatch, write):
    def fail(descriptor):
        raise OSError("The disk is full")

    (path := tmp_path / "old").write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="full"):
        write(report, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_curves_start_after_exploration(report, tmp_path):
    figure = plot_curves(report)
    figure.savefig(tmp_path / "curves.png")
    lines = {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}
    np.testing.assert_array_equal(lines["PFA"][[0, -1]], [[580, -100], [1500, 0]])
    assert lines["90% of true state"][0, 1] == pytest.approx(-10)
    assert len(figure.axes[0].collections) == 3
