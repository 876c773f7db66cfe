"""Ideal pictures and heat maps of real networks, beside their targets.

    python benchmarks/looking.py speed|memory
    python benchmarks/looking.py peers PYTHON        one with timm, torch-lucent and kornia 0.4.1
    python benchmarks/looking.py photographs|covering [MODEL …] [--count N] [--sheets FOLDER]

MODEL is one of graphs_models.py's. Exporting one of timm's for the first time needs timm.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import fieldlab as fl
from common import say, seconds
from fieldlab.compute.pool import workers
from fieldlab.figures.looking import as_tiles
from fieldlab.figures.mosaic import sheet
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.looking.ascent import FILTER_PACE, FilterResponse, judged_part
from fieldlab.graphs.looking.attribution import probabilities
from fieldlab.graphs.looking.canvas import PixelScale
from fieldlab.graphs.looking.explaining import explain_sample
from fieldlab.graphs.looking.tensors import as_maps
from fieldlab.graphs.sessions import OnnxSession
from graphs_models import MODELS, onnx_file, pictures

STAGES = ("layer3.1.conv1", "layer4.1.conv1")
FILTERS = list(range(0, 80, 5))


def opened(name):
    known = MODELS[name]
    settings = fl.ImportSettings(mean=known.mean, std=known.std, bgr=known.bgr)
    return fl.InspectedModel(fl.import_weights(onnx_file(known), settings=settings))


def speed(_):
    model = opened("resnet18")
    for layer, target in zip(STAGES, (0.1, 0.3), strict=True):
        start = time.perf_counter()
        next(fl.ideal(model, layer, FILTERS))
        first = time.perf_counter() - start
        clock = time.process_time()
        each = seconds(lambda: fl.finish(fl.ideal(model, layer, FILTERS))) / len(FILTERS)  # noqa: B023
        cpu = (time.process_time() - clock) / len(FILTERS)
        say(layer, seconds_a_filter=each, target=target, cpu_seconds=cpu, first_tiles=first)
    samples = pictures(MODELS["resnet18"], "test")[:4]
    times = [seconds(lambda x=x: explain_sample(model, x, None, None)) for x in samples]
    say("heat map, with every feature map", first=times[0], later=min(times[1:]), target=0.3)


def memory(_):
    model = opened("resnet18")
    for turn in range(3):
        for layer in model.layers[1::4]:
            next(fl.ideal(model, layer.name))
        say(f"round {turn + 1} of five layers", MB=round(psutil.Process().memory_info().rss / 1e6))


def peers(arguments):
    """Lucent runs until its picture's response, by our measure, is as high as ours."""
    model = opened("resnet18")
    for layer in STAGES:
        next(fl.ideal(model, layer, FILTERS))
        start = time.perf_counter()
        ours = fl.finish(fl.ideal(model, layer, FILTERS))
        each = (time.perf_counter() - start) / len(FILTERS)
        task = {"layer": layer, "filters": FILTERS, "responses": ours.responses.tolist()}
        task |= {"side": ours.pixels.shape[1], "threads": workers(), **FILTER_PACE._asdict()}
        script = Path(__file__).with_name("looking_peer.py")
        theirs = json.loads(subprocess.check_output([*arguments.names, script, json.dumps(task)]))
        say(layer, our_seconds=each, our_response=float(ours.responses.mean()), **theirs)


def photographs(arguments):
    """Count the pictures that excite their filter more than the best of 100 photographs does.

    Both are measured as the ascent measures, with the photographs reduced to its canvas.
    """
    for name in arguments.names or ("resnet18", "resnet50", "mobilenet", "vit"):
        model = opened(name)
        photos = PixelScale.of(model).pictures(pictures(MODELS[name], "test")[:100], model.shape)
        ratios = []
        tiles = []
        for place in np.linspace(0, len(model.layers) - 2, 5).astype(int)[1:]:
            layer = model.layers[place]
            units = np.linspace(0, layer.units - 1, arguments.count or 8).astype(int).tolist()
            found = fl.finish(fl.ideal(model, layer.name, units))
            response = FilterResponse(model, layer)
            ours = responses(response, np.moveaxis(found.pictures, -1, 1)).take(units, 1).diagonal()
            best = responses(response, resized(photos, response.shape)).max(axis=0)[units]
            ratios += list(ours > best)
            tiles += [Image.fromarray(tile).resize((128, 128)) for tile in as_tiles(found.pixels)]
        say(name, pictures=len(ratios), beat_100_photographs=float(np.mean(ratios)), target=0.9)
        if arguments.sheets:
            picture = Image.fromarray(sheet(np.array(tiles), len(tiles) // 4, 3))
            picture.save(arguments.sheets / f"{name}.png")


def resized(photos, shape):
    planes = photos.reshape(-1, *photos.shape[2:])
    small = [Image.fromarray(plane).resize(shape[1::-1], Image.BILINEAR) for plane in planes]
    return np.array(small).reshape(*photos.shape[:2], *shape[:2])


def responses(response, images):
    """Return pictures × filters, from a plain forward pass."""
    graph, layer = response.model.graph, response.layer
    rows = []
    session = None
    for image in images:
        sample = response.scale.samples(image[None])
        given = {graph.input.ports[0].name: graph.input.ports[0].cast(sample)}
        session = session or OnnxSession(EditableGraph(graph.wiring).part(given, [layer.output]))
        maps = as_maps(graph, layer, session.run([layer.output], given)[0])[0]
        middle = maps[(slice(None), *map(judged_part, maps.shape[1:]))]
        rows.append(middle.reshape(layer.units, -1).mean(axis=1))
    return np.array(rows)


def covering(arguments):
    """Count the pictures whose class falls more when the hottest fifth is grey than the coldest."""
    for name in arguments.names or ("resnet18", "resnet50", "mobilenet", "vit"):
        model = opened(name)
        scale = PixelScale.of(model)
        wins = []
        for sample in pictures(MODELS[name], "test")[: arguments.count or 100]:
            found = explain_sample(model, sample, None, None)
            ranks = found.heat.ravel().argsort().argsort().reshape(found.heat.shape)
            masks = np.stack([ranks >= 0.8 * ranks.size, ranks < 0.2 * ranks.size])[:, None]
            covered = np.where(masks, np.float32(0.5), np.moveaxis(found.picture, -1, 0))
            hot, cold = probabilities(model, scale.samples(covered))[:, found.explained.output]
            wins.append(hot < cold)
        say(name, pictures=len(wins), hottest_lowers_more=float(np.mean(wins)), target=0.9)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, memory, peers, photographs, covering)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--count", type=int, help="filters in each of four layers, or pictures")
    parser.add_argument("--sheets", type=Path, help="a folder for the pictures, to look at them")
    given = parser.parse_args()
    parts[given.part](given)
