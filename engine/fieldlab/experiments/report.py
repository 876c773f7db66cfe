"""The report of `fieldlab reproduce`: one self-contained HTML page, and the same figures as CSV."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fieldlab.core.control import report
from fieldlab.core.files import write_bytes
from fieldlab.exchange.numbers import write_csv
from fieldlab.experiments.experiment import Experiment, Key, Plot
from fieldlab.experiments.rows import Outcome, Picture, Row, summarise
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.figures import mosaic
from fieldlab.figures.panels import Tiles

STYLE = """
body{font:15px/1.5 system-ui,sans-serif; max-width:1100px; margin:2em auto; padding:0 1em;
    color:#1c2430}
table{border-collapse:collapse; margin:1em 0}th,td{padding:.25em .7em; text-align:right;
    border-bottom:1px solid #dde2e8; vertical-align:top}
th:first-child,td:first-child{text-align:left}small{color:#5b6675;display:block}img{max-width:100%}
img.map{max-width:49%}.remark{background:#fff6e0; padding:.5em 1em;
    border-radius:6px}h2{margin-top:2em}
"""
LONG_TABLE = 12
Results = Mapping[str, tuple[Experiment, Sequence[Outcome]]]


def comparison(experiment: Experiment, rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """One record for each row of the table and each measure: ours beside the paper's."""
    for measure in experiment.measures:
        spreads = summarise(rows, experiment.by, measure)
        for key, spread in spreads.items():
            other = spreads.get(experiment.against(key) or ())
            yield {
                "row": key,
                "measure": measure,
                "mean": spread.mean,
                "sd": spread.sd,
                "seeds": len(spread.values),
                "p": spread.p_value(other) if other else None,
                "paper": experiment.paper.get(key, {}).get(measure),
            }


def write_report(
    folder: Path, how: ReproduceSettings, results: Results, remarks: Mapping[str, Sequence[str]]
) -> None:
    scale = "full" if how.full else "quick (reduced)"
    page = [
        f"<!doctype html><meta charset=utf-8><title>Fieldlab report</title><style>{STYLE}</style>"
    ]
    page.append("<h1>The papers' experiments, repeated by Fieldlab</h1>")
    page.append(
        f"<p>Scale: {scale}. Optimiser: {how.optimizer}. Figures are mean ± SD over seeds. Each p "
        "is "
        "Welch's two-sided test: a plain network against its merged one, merging against training "
        "from scratch, a grown network against the standard one. Usage is one core's time for the "
        "test set, so only its ratios compare with the paper's.</p>"
    )
    if not how.full:
        page.append(
            "<p class=remark>This is the <b>reduced</b> scale: fewer images, smaller layers and "
            "fewer seeds. Its figures show trends, and do not compare with the papers'.</p>"
        )
    records = []
    for done, (name, (experiment, outcomes)) in enumerate(results.items()):
        report("Writing the report", done, len(results))
        rows = [row for outcome in outcomes for row in outcome.rows]
        notes = [experiment.remark, *(note for data in experiment.data for note in remarks[data])]
        own = list(comparison(experiment, rows))
        page.append(f"<h2 id={name}>{name}: {escape(experiment.title)}</h2>")
        page += [f"<p class=remark>{escape(note)}</p>" for note in notes if note]
        page += [
            _image(_plot(plot, rows), f"{plot.y} against {plot.x}")
            for plot in experiment.plots
            if rows
        ]
        pictures: dict[str, Picture] = {}
        for picture in (picture for outcome in outcomes for picture in outcome.pictures):
            pictures.setdefault(picture.title, picture)
        page += [_picture(picture) for picture in pictures.values()]
        page.append(_table(experiment, own) if own else "")
        remark = " ".join(note for note in notes[1:] if note)
        records += [
            {
                "experiment": name,
                "scale": scale,
                **r,
                "row": " / ".join(map(str, r["row"])),
                "remark": remark,
            }
            for r in own
        ]
    write_csv(folder / "results.csv", records)
    write_bytes(folder / "report.html", "\n".join(page).encode())


def _table(experiment: Experiment, records: Sequence[Mapping[str, Any]]) -> str:
    table: dict[Key, dict[str, Mapping[str, Any]]] = {}
    for record in records:
        table.setdefault(record["row"], {})[record["measure"]] = record
    lines = [
        "".join(f"<th>{escape(name)}" for name in (*experiment.by, *experiment.measures, "seeds"))
    ]
    for key, cells in table.items():
        figures = "".join(f"<td>{_cell(cells.get(measure))}" for measure in experiment.measures)
        seeds = max(cell["seeds"] for cell in cells.values())
        lines.append("".join(f"<td>{escape(str(part))}" for part in key) + f"{figures}<td>{seeds}")
    html = "<table><tr>" + "<tr>".join(lines) + "</table>"
    return (
        f"<details><summary>The numbers</summary>{html}</details>"
        if len(table) > LONG_TABLE
        else html
    )


def _cell(record: Mapping[str, Any] | None) -> str:
    if record is None:
        return "–"
    text = f"{record['mean']:,.0f}" if record["mean"] >= 1000 else f"{record['mean']:.4g}"
    text += f" ± {record['sd']:.2g}" if record["sd"] else ""
    text += "" if record["paper"] is None else f"<small>paper {record['paper']:g}</small>"
    return text + ("" if record["p"] is None else f"<small>p = {record['p']:.2g}</small>")


def _plot(plot: Plot, rows: Sequence[Row]) -> Figure:
    panels = list(dict.fromkeys(row.get(plot.panels or "") for row in rows))
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        own = [row for row in rows if row.get(plot.panels or "") == panel]
        spreads = summarise(own, (*plot.series, plot.x), plot.y)
        for series in dict.fromkeys(key[:-1] for key in spreads):
            points = [
                (key[-1], s.mean, s.sd or 0) for key, s in spreads.items() if key[:-1] == series
            ]
            x, y, sd = zip(*points, strict=True)
            axes.errorbar(
                x, y, sd, marker="o", markersize=3, capsize=2, label=", ".join(map(str, series))
            )
        axes.set(xlabel=plot.x.replace("tau", "τ"), ylabel=plot.y, title=panel or "")
        if plot.series:
            axes.legend(title=", ".join(plot.series), fontsize="small")
    return figure


def _picture(picture: Picture) -> str:
    if picture.labels is None:
        rows, shape = picture.values.reshape(len(picture.values), -1), picture.values.shape[1:]
        tiles = mosaic.filter_tiles(rows, shape, "grey")
        panel = Tiles(tiles, picture.title, "grey" * (len(rows) > 14))
        figure = Figure(figsize=(10, 10 * panel.aspect + 0.7), layout="constrained")
        panel.draw(figure.subplots())
        return _image(figure, picture.title)
    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    dots = axes.scatter(
        picture.values[:, 0], picture.values[:, 1], c=picture.labels, s=4, cmap="tab10"
    )
    axes.set(title=picture.title, xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    figure.legend(*dots.legend_elements(), title="class", loc="outside right center")
    return _image(figure, picture.title, "map")


def _image(figure: Figure, description: str, style: str = "") -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return (
        f'<img class="{style}" alt="{escape(description)}" '
        f'src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'
    )
