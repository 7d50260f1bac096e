"""A report as a table for people, and as a CSV file."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from pfa_agents.comparison.report import MARK, Report
from pfa_agents.comparison.statistics import Estimate
from pfa_agents.text import markdown_table, slug
from pfa_agents.training.representations import REPRESENTATIONS
from pfa_agents.training.tasks import name_of
from pfa_gym.data.storage import digest, replacing


def table(report: Report) -> str:
    """Return a Markdown table of means over seeds with 95% bootstrap intervals."""
    experiment = report.experiment
    heading = f"{experiment.title}: {experiment.algorithm.upper()}, {experiment.steps:,} steps"
    if (rates := len(experiment.rates)) > 1:
        heading += f", best of {rates} learning rates"
    if not report.results:
        return f"{heading}. No run has finished."
    largest = max(abs(each.final_return) for name in report.results for each in report.of(name))
    digits = "z,.0f" if largest >= 100 else "z.2f" if largest >= 0.1 else ".2g"
    if report.random_return is not None:
        heading += f". A random policy's return is {report.random_return:{digits}}"
    rows = [_row(report, name, digits) for name in report.representations]
    return f"{heading}.\n\n{markdown_table(rows)}"


def _row(report: Report, name: str, digits: str) -> dict[str, str]:
    results = report.of(name)
    row = {
        "Input": REPRESENTATIONS[name],
        "Seeds": str(len(results)),
        "Features": _span([each.n_features for each in results]),
        "Explored": _span([each.exploration_steps for each in results]),
    }
    if len(report.experiment.rates) > 1 and (rate := results[0].learning_rate):
        row["Rate"] = f"{rate:g}"
    row["Return"] = format(Estimate.of([each.final_return for each in results]), digits)
    if normalised := report.normalised_return(name):
        row["Normalised"] = f"{normalised:z.2f}"
    if shares := [each.success_rate for each in results if each.success_rate is not None]:
        row["Success"] = f"{Estimate.of(shares).mean:.0%}"
    if reach := report.steps_to_mark(name):
        steps, missed = reach
        bound = f"> {steps.mean:,.0f} ({len(results) - missed} of {len(results)} reached)"
        row[f"Steps to {MARK:.0%}"] = bound if missed else f"{steps:,.0f}"
    return row


def _span(values: Sequence[int]) -> str:
    low, high = min(values), max(values)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def write_csv(reports: Report | Sequence[Report], path: str | Path) -> None:
    """Write one row for each finished run, as a whole file or not at all."""
    reports = [reports] if isinstance(reports, Report) else reports
    rows = [row for report in reports for row in _csv_rows(report)]
    writer = csv.DictWriter(text := io.StringIO(), rows[0] if rows else (), lineterminator="\n")
    writer.writeheader()
    writer.writerows(map(_without_formulas, rows))
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _csv_rows(report: Report) -> list[dict[str, object]]:
    mark = report.mark
    return [
        {
            "experiment": report.experiment.title,
            "env_id": name_of(report.experiment.task.env_id),
            "algorithm": report.experiment.algorithm,
            "representation": name,
            "seed": seed,
            "n_features": result.n_features,
            "exploration_steps": result.exploration_steps,
            "total_steps": result.total_steps,
            "final_return": result.final_return,
            "normalised_return": report.normalise(result.final_return),
            "success_rate": result.success_rate,
            "steps_to_mark": None if mark is None else result.steps_to(mark),
            "learning_rate": result.learning_rate,
            "random_return": result.random_return,
        }
        for name in report.representations
        for seed, result in report.results[name].items()
    ]


def _without_formulas(row: Mapping[str, object]) -> dict[str, object]:
    """Quote any text that a spreadsheet would run as a formula."""
    return {
        name: f"'{cell}"
        if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        else cell
        for name, cell in row.items()
    }


def file_stem(report: Report) -> str:
    """Return a name for a report's files that no experiment with other settings has."""
    experiment = report.experiment
    keys = [sorted(run.key for run in experiment.runs()), experiment.raw_limit, experiment.rates]
    return f"{slug(experiment.title)}-{digest(keys)[:8]}"
