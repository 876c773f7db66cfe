"""Everything that a page shows at each τ and each step of training, written as one file."""

import html
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Doubles
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import SIGNATURE, require_not_input, write_bytes
from fieldlab.core.text import counted, listed
from fieldlab.exporting.page.layouts import ROW_LENGTH, layouts, screens_for
from fieldlab.exporting.page.sheets import LONGEST_SIDE, shrunk, sprite_sheet
from fieldlab.exporting.page.snapshots import TrainingFrame, trained_again, training_frames
from fieldlab.exporting.page.subject import PageSubject
from fieldlab.figures import cards, mosaic, replay
from fieldlab.figures.run_figures import USUAL_TAU
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun

MOST_BYTES = 4_800_000
SHEET_SHARES = {"samples": 0.15, "filters": 0.5, "replay": 1.0}  # of the bytes still free, in turn
KEY_FRAMES = 24
OPENING_SHARE = 0.9  # a page opens with at most this share of the filters left, so it has cards
MOST_LETTERS = 60  # of a name that the user gave


def export_page(
    run: AnyRun,
    path: str | os.PathLike[str],
    layer: int = 0,
    tau: float | None = None,
    snapshots: Iterable[AnyRun] | None = None,
) -> None:
    """Write one offline web page of under 5 MB, with a τ slider and a replay of training.

    Parameters
    ----------
    run : Run
        Any run that has filters. If its data cannot be found, the page has only the cards.
    path : str or path
        The file to write.
    layer : int, default=0
        The layer to show, counted from 0.
    tau : float, optional
        Where the slider starts, from 0 to 1. It goes to the slider's nearest stop.
    snapshots : iterable of Run, optional
        The training to replay, or an empty one for no replay. By default an autoencoder or a
        classifier is trained again from its seed.
    """
    require_not_input(Path(path), run.inputs)
    if tau is not None and not 0 <= tau <= 1:
        raise FieldlabError(f"A page's slider runs from 0 to 1, so it cannot start at {tau:g}.")
    try:
        run, data = with_data(run)
    except FieldlabError:
        data = None
    subject = PageSubject(run, data, layer)
    if snapshots is None:
        snapshots = trained_again(run, data)
    frames = training_frames(snapshots, layer, run.shape, data)
    content = _content(subject, frames, tau)
    write_bytes(Path(path), _page(content).encode())


def _content(
    subject: PageSubject, frames: Sequence[TrainingFrame], tau: float | None
) -> dict[str, Any]:
    """Return all that the script shows. It names each picture by its place in a sheet."""
    tree = subject.tree
    taus = _stops(subject)
    counts = [tree.count(Cut(stop)) for stop in taus.tolist()]
    if tau is None:
        with_cards = taus[np.array(counts) <= OPENING_SHARE * tree.units]
        tau = min(USUAL_TAU, float(with_cards.max(initial=0)))
    tiles = mosaic.filter_tiles(subject.filters, subject.shape, "light", subject.dead)
    aspect = tiles.shape[2] / tiles.shape[1]
    opening = int(np.abs(taus - tau).argmin())
    screens = screens_for(cards.sections_at(tree, counts[opening]), tree.units, aspect)
    samples = list(subject.samples()) if subject.is_measured else []
    content: dict[str, Any] = {
        "title": subject.title,
        "note": _note(subject),
        "units": tree.units,
        "rowLength": ROW_LENGTH,
        "samples": len(samples),
        "sampleName": subject.noun,
        "bars": len(subject.shape) == 1,
        "stops": counts,
        "start": float(taus[opening]),
        "cuts": {},
    }
    heads: dict[tuple[int, ...], int] = {}  # each distinct cluster's place after the filters
    distinct = sorted({tree.units, *counts}, reverse=True)
    for done, count in enumerate(distinct):
        report("Merging at each τ", done, len(distinct))
        sections = cards.sections_at(tree, count)
        members = [tuple(card.tolist()) for section in sections for card in section.cards]
        content["cuts"][count] = {
            "headline": counted(tree.units, "filter") + f" → {count:,}",
            "column": counted(count, "filter"),
            # A card keeps its first member as τ moves, so the script follows it by that.
            "keys": [card[0] for card in members],
            "heads": [heads.setdefault(card, tree.units + len(heads)) for card in members],
            "layouts": layouts(sections, tree.units, screens),
            **_results(subject, count, samples),
        }
    merged = mosaic.merged_tiles(subject.filters, list(heads), subject.shape, "light")
    sheets = {"filters": np.concatenate([tiles, merged])}
    if len(frames) > 1:
        content["replay"], sheets["replay"] = _replay(frames, subject, aspect, samples)
    if samples:
        sheets["samples"] = np.stack(samples)
    content["sheets"] = _encoded(sheets, MOST_BYTES - len(_page(content).encode()))
    return content


def _encoded(sheets: dict[str, mosaic.Pixels], free_bytes: int) -> dict[str, Any]:
    encoded = {}
    for name, share in SHEET_SHARES.items():
        if name in sheets:
            encoded[name] = sprite_sheet(sheets[name], share * free_bytes)
            free_bytes -= len(encoded[name]["url"])
    return encoded


def _stops(subject: PageSubject) -> Doubles:
    """Return the slider's values of τ. Each costs a merge, and a place for every filter."""
    intervals = 100
    if subject.tree.units > 2500:
        intervals = 10
    elif subject.tree.units > 400 or subject.run.graphs:
        intervals = 20
    return np.linspace(0, 1, intervals + 1).round(2)


def _note(subject: PageSubject) -> str:
    names = [name[:MOST_LETTERS] for name in subject.input_names]
    if names:
        return f"{subject.note} From left to right, each tile shows {listed(names)}."
    return subject.note


def _results(subject: PageSubject, count: int, samples: list[mosaic.Pixels]) -> dict[str, Any]:
    """Return what a merge to this many filters gives, and add its pictures to `samples`."""
    if not subject.is_measured:
        return {"sentence": ""}
    preview = subject.preview(count)
    results = asdict(subject.verdict(preview))
    if answers := subject.answers(preview):
        results["answers"] = [answer[:MOST_LETTERS] for answer in answers]
    if (rebuilt := subject.rebuilt(preview)) is not None:
        results["rebuilt"] = len(samples)
        samples += list(rebuilt)
    return results


def _replay(
    frames: Sequence[TrainingFrame],
    subject: PageSubject,
    aspect: float,
    samples: list[mosaic.Pixels],
) -> tuple[dict[str, Any], mosaic.Pixels]:
    """Return the replay and the tiles of its key frames, and add its pictures to `samples`."""
    pacing = replay.Pacing.of(frame.filters for frame in frames)
    shape = subject.shape
    last = frames[-1]
    # A classifier's layer first learns as an autoencoder, with an error of another kind.
    is_pretraining = last.error is not None and not subject.run.network.reconstructs
    title = "Pretraining" if is_pretraining else "Training"
    shown = len(last.filters)
    keys = []
    tiles = []
    for index in pacing.key_snapshots(KEY_FRAMES):
        frame = frames[index]
        tiles.append(shrunk(mosaic.filter_tiles(frame.filters, shape, "light"), LONGEST_SIDE))
        key = {
            "time": float(pacing.times[index]),
            "step": frame.step,
            "error": frame.error,
            "headline": f"{title}: step {frame.step:,} of {last.step:,}",
            "sentence": "" if frame.error is None else f"The error is {frame.error:,.4g}.",
            "column": f"step {frame.step:,}",
        }
        if frame.rebuilt is not None and samples:
            key["rebuilt"] = len(samples)
            samples += list(mosaic.sample_tiles(frame.rebuilt, shape))
        keys.append(key)
    heading = counted(last.units, "filter") + ", as they learn"
    if shown < last.units:
        heading = f"The first {shown:,} of {heading}"
    grid = [cards.Section(heading, singles=np.arange(shown))]
    content = {
        "title": title,
        "seconds": replay.SECONDS,
        "units": shown,
        "frames": keys,
        "curve": [(frame.step, frame.error) for frame in frames if frame.error is not None],
        "layouts": layouts(grid, shown, screens_for(grid, shown, aspect)),
    }
    return content, np.concatenate(tiles)


def _page(content: dict[str, Any]) -> str:
    def part(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    # Without a "<", no name that a user gave can end the script element that holds it.
    safe = json.dumps(content, separators=(",", ":")).replace("<", r"\u003c")
    return Template(part("page.html")).substitute(
        title=html.escape(content["title"]),
        signature=SIGNATURE,
        style=part("page.css"),
        script=part("page.js"),
        content=safe,
    )
