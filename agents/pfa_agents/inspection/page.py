"""An inspection as one HTML page that loads nothing else."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from pfa_agents.inspection import plots
from pfa_agents.inspection.overview import Inspection
from pfa_gym.data import replacing

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin: 2.2rem 0 .3rem } img { max-width: 100% } .table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 15px }
th, td { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0;
         border-bottom: 1px solid #ddd }
th, td:not(:last-child) { white-space: nowrap } td:last-child { min-width: 14rem }
.verdict { border-left: 6px solid; padding: .6rem 1rem; margin-bottom: 1.2rem }
.verdict ul { margin: .3rem 0 0; padding-left: 1.2rem }
.good { border-color: #1a7f37; background: #eefaf0 }
.caution { border-color: #b58100; background: #fff8e1 }
.bad { border-color: #c62828; background: #fdeeee }
"""


def write_page(inspection: Inspection, path: str | Path) -> None:
    """Write the verdict, the facts of the fit and every plot to one HTML file."""
    verdict, title = inspection.verdict, escape(inspection.title)
    tone = "bad" if verdict.faults else "caution" if verdict.cautions else "good"
    notes = _each("li", verdict.notes)
    facts = (_each("th", [name]) + _each("td", [text]) for name, text in inspection.facts().items())
    directions = inspection.directions()
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        f'<div class="verdict {tone}"><strong>{verdict.headline}</strong><ul>{notes}</ul></div>',
        _table(facts),
        _section(
            "Directions",
            "The fit ranks directions of the observation and keeps those left of the cut. The "
            "features are combinations of the kept ones.",
            plots.plot_directions(inspection),
        ),
        _table([_each("th", directions[0]), *(_each("td", row.values()) for row in directions)]),
        _section(
            "Which inputs each feature reads",
            "A frame where the feature is low and one where it is high, lit where it looks."
            if inspection.validation and inspection.validation.picture
            else "Red inputs raise a feature and blue ones lower it. Each of the first features is "
            "scaled by its strongest input.",
            plots.plot_inputs(inspection),
        ),
    ]
    if inspection.validation:
        parts += [
            _section(
                "Features against their predictions",
                "One episode, and a linear prediction of each step from the ones before. The dots "
                "should follow the line.",
                plots.plot_predictions(inspection),
            ),
            _section(
                "Error by horizon",
                "A linear prediction of all features, without the actions in between. Lower is "
                "better.",
                plots.plot_horizon(inspection),
            ),
        ]
    with replacing(path) as file:
        file.write("\n".join([*parts, "</html>"]).encode())


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _table(rows: Iterable[str]) -> str:
    return f'<div class="table"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _section(heading: str, caption: str, figure: Figure) -> str:
    figure.savefig(picture := io.BytesIO(), format="png")
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<h2>{heading}</h2><p>{caption}</p><img alt="{heading}" src="{source}">'
