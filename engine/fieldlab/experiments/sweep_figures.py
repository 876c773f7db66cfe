"""A sweep's figures. The window and the command line draw the same one."""

import os
from pathlib import Path

from fieldlab.core.files import require_not_input
from fieldlab.experiments.curves import sweep_figure
from fieldlab.experiments.sweep_file import SweepResult
from fieldlab.figures.charts import save_figure
from fieldlab.figures.settings import ENDINGS, FigureSettings


def save_sweep_figure(
    result: SweepResult,
    path: str | os.PathLike[str],
    measure: str | None = None,
    against: str | None = None,
    settings: FigureSettings | None = None,
) -> None:
    """Draw one column of a sweep, as its mean and spread over the seeds.

    Parameters
    ----------
    result : SweepResult
        What `sweep` yields, or `open_sweep` returns.
    path : path
        The file to write. It ends in .pdf, .svg or .png.
    measure : str, optional
        The column to draw. By default it is the test accuracy, or else the test error.
    against : str, optional
        A varied setting, or "filters". By default it is the first setting that is a number.
    settings : FigureSettings, optional
        The figure's width and type size.
    """
    require_not_input(Path(path), result.inputs)
    save_figure([sweep_figure(result, measure, against)], path, settings)


def figure_files(folder: Path) -> dict[Path, str | None]:
    """Return each figure's file, with what it is drawn against. None is the first setting."""
    return {
        folder / f"{name}{ending}": against
        for name, against in (("figure", None), ("against-filters", "filters"))
        for ending in ENDINGS
    }


def write_figures(
    result: SweepResult, folder: Path, measure: str | None, settings: FigureSettings
) -> list[Path]:
    """Write the figures against the first setting and against the filters, so none is stale."""
    files = figure_files(folder)
    for path, against in files.items():
        save_sweep_figure(result, path, measure, against, settings)
    return list(files)
