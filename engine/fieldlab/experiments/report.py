"""The report of `fieldlab reproduce`: one self-contained HTML page, and the same figures as CSV."""

import base64
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fieldlab.core.control import report
from fieldlab.core.files import write_bytes
from fieldlab.experiments.experiment import Experiment, Key, ReportPlot
from fieldlab.experiments.results_folder import REPORT, REPORT_HEADING, TABLE
from fieldlab.experiments.rows import Outcome, Picture, Row, plus_or_minus, summarise
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.exporting.numbers import write_csv
from fieldlab.figures import mosaic
from fieldlab.figures.palette import CLASS_COLOURS, on_white
from fieldlab.figures.panels import Tiles

STYLE = """
body {font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
    max-width: 1000px; margin: 2em auto; padding: 0 1em}
h2 {margin: 1.6em 0 0; padding-top: 1em; border-top: 1px solid #dde2e8}
a {color: #2563d9; text-decoration: none}
table {border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums}
th, td {padding: .3em .7em; text-align: right; vertical-align: top; white-space: nowrap;
    border-bottom: 1px solid #dde2e8}
.name {text-align: left; white-space: normal}
small, .source {color: #5b6675}
small {display: block}
.source {margin-top: 0}
.remark {background: #fff6e0; padding: .5em 1em; border-radius: 6px}
.numbers {overflow-x: auto}
summary {cursor: pointer; color: #2563d9}
img {max-width: 100%; vertical-align: top}
img.plot {width: 100%}
img.filters {width: 80%; display: block; margin: 1em 0}
img.half {width: 49%}
"""
INTRODUCTION = (
    "Figures are the mean ± SD over seeds, with the paper's beneath where it gives one. Every "
    "merge is retrained as Algorithm 1 is printed. Each p is Welch's two-sided test: a merged "
    "network against the plain one, dropout against merging, merging against training from "
    "scratch, or a grown network against the standard one. Usage is one core's time for the test "
    "set, so only its ratios compare with the paper's."
)
REDUCED = (
    "This is the <b>reduced</b> scale: fewer images, smaller layers and fewer seeds. Its figures "
    "show trends, and do not compare with the papers'."
)
MERGES_NOTHING = "merges nothing, so it is no evidence about merging"
SIZES = ("filters", "layer 1", "layer 2", "layer 3", "parameters")  # these are chosen, not tested
LONG_TABLE = 12
PLOTS_ACROSS = 2  # where they do not go into one row of three
Results = Mapping[str, tuple[Experiment, Sequence[Outcome]]]


def comparison(experiment: Experiment, rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """Yield our figure beside the paper's, for each row of the table and each measure."""
    removed = summarise(rows, experiment.by, "merged away")
    idle = {key for key, spread in removed.items() if not any(spread.values)}
    for measure in experiment.measures:
        spreads = summarise(rows, experiment.by, measure)
        for key, spread in spreads.items():
            rival = experiment.against(key) or ()
            is_tested = rival in spreads and not idle & {key, rival} and measure not in SIZES
            yield {
                "row": key,
                "measure": measure,
                "mean": spread.mean,
                "sd": spread.sd,
                "seeds": len(spread.values),
                "p": spread.p_value(spreads[rival]) if is_tested else None,
                "paper": experiment.paper.get(key, {}).get(measure),
                "merges_nothing": key in idle,
            }


def write_report(
    folder: Path, how: ReproduceSettings, results: Results, remarks: Mapping[str, Sequence[str]]
) -> None:
    scale = how.scale_in_words
    page = [
        "<!doctype html><html lang=en><meta charset=utf-8><title>Fieldlab report</title>",
        f'<meta name=viewport content="width=device-width"><style>{STYLE}</style>',
        REPORT_HEADING,
        f"<p>Scale: {scale}. Optimiser: {how.optimizer}. {INTRODUCTION}</p>",
        "" if how.full else f"<p class=remark>{REDUCED}</p>",
    ]
    if len(results) > 1:
        page.append("<ul>")
        for name, (experiment, _) in results.items():
            page.append(f"<li><a href=#{name}>{escape(experiment.question)}</a>")
        page.append("</ul>")
    records = []
    for done, (name, (experiment, outcomes)) in enumerate(results.items()):
        report("Writing the report", done, len(results))
        rows = [row for outcome in outcomes for row in outcome.rows]
        of_data = [note for data in experiment.data for note in remarks[data]]
        own = list(comparison(experiment, rows))
        page.append(f"<h2 id={name}>{escape(experiment.question)}</h2>")
        page.append(f"<p class=source>{escape(experiment.title)} (<code>{name}</code>)</p>")
        if notes := " ".join(filter(None, (experiment.remark, *of_data))):
            page.append(f"<p class=remark>{escape(notes)}</p>")
        for plot in experiment.plots if rows else ():
            page.append(_image(_plot(plot, rows), f"{plot.y} against {plot.x}", "plot"))
        page.append(_table(experiment, own) if own else "")
        pictures: dict[str, Picture] = {}  # of the first seed
        for picture in (picture for outcome in outcomes for picture in outcome.pictures):
            pictures.setdefault(picture.title, picture)
        page += [_picture(picture) for picture in pictures.values()]
        for record in own:
            line = {"experiment": name, "scale": scale, **record, "remark": " ".join(of_data)}
            records.append(line | {"row": " / ".join(map(str, record["row"]))})
    write_csv(folder / TABLE, records)
    write_bytes(folder / REPORT, "\n".join(page).encode())


def _table(experiment: Experiment, records: Sequence[Mapping[str, Any]]) -> str:
    table: dict[Key, dict[str, Mapping[str, Any]]] = {}
    for record in records:
        table.setdefault(record["row"], {})[record["measure"]] = record
    head = [f"<th class=name>{escape(name.replace('tau', 'τ'))}" for name in experiment.by]
    head += [f"<th>{escape(name)}" for name in (*experiment.measures, "seeds")]
    lines = ["".join(head)]
    for key, cells in table.items():
        line = [f"<td class=name>{escape(str(part))}" for part in key]
        if any(cell["merges_nothing"] for cell in cells.values()):
            line.append(f"<small>{MERGES_NOTHING}</small>")
        line += [f"<td>{_cell(cells.get(measure))}" for measure in experiment.measures]
        line.append(f"<td>{max(cell['seeds'] for cell in cells.values())}")
        lines.append("".join(line))
    html = "<div class=numbers><table><tr>" + "<tr>".join(lines) + "</table></div>"
    if len(table) > LONG_TABLE:
        return f"<details><summary>The numbers</summary>{html}</details>"
    return html


def _cell(record: Mapping[str, Any] | None) -> str:
    if record is None:
        return "–"
    text = plus_or_minus(record["mean"], record["sd"])
    text += "" if record["paper"] is None else f"<small>paper {record['paper']:g}</small>"
    return text + ("" if record["p"] is None else f"<small>p = {record['p']:.2g}</small>")


def _plot(plot: ReportPlot, rows: Sequence[Row]) -> Figure:
    panels = list(dict.fromkeys(row.get(plot.panels or "") for row in rows))
    across = len(panels) if len(panels) <= 3 else PLOTS_ACROSS
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(10, 3.4 * down), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, number)
        own = [row for row in rows if row.get(plot.panels or "") == panel]
        spreads = summarise(own, (*plot.series, plot.x), plot.y)
        names = list(dict.fromkeys(key[:-1] for key in spreads))
        # The first column picks the colour, so that a model and its rival are seen as a pair.
        groups = list(dict.fromkeys(name[:1] for name in names))
        for name in names:
            points = [
                (key[-1], s.mean, s.sd or 0) for key, s in spreads.items() if key[:-1] == name
            ]
            x, y, sd = zip(*points, strict=True)
            axes.errorbar(
                x,
                y,
                sd,
                fmt="o--" if "from scratch" in name else "o-",
                color=on_white(("accent", *CLASS_COLOURS)[groups.index(name[:1])]),
                markersize=3.5,
                label=", ".join(map(str, name)),
            )
        axes.set(xlabel=plot.x.replace("tau", "τ"), ylabel=plot.y, title=panel or "")
        axes.spines[["top", "right"]].set_visible(False)
    if plot.series:
        handles = axes.get_legend_handles_labels()
        title = ", ".join(plot.series)
        figure.legend(*handles, title=title, loc="outside right upper", frameon=False)
    return figure


def _picture(picture: Picture) -> str:
    if picture.labels is None:
        rows = picture.values.reshape(len(picture.values), -1)
        shape = picture.values.shape[1:]
        tiles = mosaic.filter_tiles(rows, shape, "grey")
        panel = Tiles(tiles, picture.title, "grey" if len(rows) > 14 else "")
        figure = Figure(figsize=(10, 10 * panel.aspect + 0.5), layout="constrained")
        panel.draw(figure.subplots())
        return _image(figure, picture.title, "filters")
    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    dots = axes.scatter(
        picture.values[:, 0], picture.values[:, 1], c=picture.labels, s=4, cmap="tab10"
    )
    axes.set(title=picture.title, xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    figure.legend(*dots.legend_elements(), title="class", loc="outside right center", frameon=False)
    return _image(figure, picture.title, "half")


def _image(figure: Figure, description: str, style: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return (
        f'<img class="{style}" alt="{escape(description)}" '
        f'src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'
    )
