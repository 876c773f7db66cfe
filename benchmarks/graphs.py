"""Shrinking real networks, beside Torch-Pruning:  python benchmarks/graphs.py [ROW …]

The rows are resnet18, resnet50, resnet20, resnet56, mobilenet, vit, squeezenet, cntk, speed and
bundled. A number among them, such as 0.7, picks the share of the multiply-adds, and "alone" leaves
the peer out. It needs the folder ../shared/data, and: pip install torch timm torch-pruning
onnxscript. Every model is shrunk on its training pictures, and scored on its test pictures.
"""

import os

# These halve BLAS's speed, for us and the peer alike. BLAS reads them when it is first imported.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from common import say, seconds
from fieldlab.graphs.editing.shrinking import shrink
from fieldlab.graphs.files import read_graph
from fieldlab.graphs.running.graph import latencies
from graphs_models import MODELS, onnx_file, pictures

# isort: split
import onnxruntime  # after fieldlab, which turns its telemetry off

# The most that we may lose, as a part of what the peer loses, at each share of the work.
TARGETS = {0.7: 1 / 3, 0.5: 1 / 2}
WITH_TARGETS = ("resnet18", "resnet50", "resnet20", "resnet56")
# Less than two thirds of a transformer's work is in its MLPs.
OTHER_SHARES = {"mobilenet": 0.7, "vit": 0.85, "squeezenet": 0.7, "cntk": 0.7}


def accuracy(graph, test):
    return float(np.mean(graph.classes(test) == test.labels))


def verdict(met):
    return "met" if met else "MISSED"


def compare(name, shares, with_peer):
    model = MODELS[name]
    train = pictures(model, "train")
    test = pictures(model, "test")
    graph = read_graph(onnx_file(model))
    before = accuracy(graph, test)
    for share in shares:
        start = time.perf_counter()
        result = shrink(graph, train, graph.structure.sizes_for(share))
        spent = time.perf_counter() - start
        ours = accuracy(result.graph, test)
        work = result.graph.multiply_adds / graph.multiply_adds
        figures = {"work": work, "before": before, "ours": ours, "seconds": spent}
        if with_peer:
            figures |= peer_figures(model, graph, result, train, test, spent)
        if "peer" in figures and name in WITH_TARGETS and share in TARGETS:
            ratio = (before - ours) / (before - figures["peer"])
            figures |= {"our_loss_over_its": ratio, "target": verdict(ratio <= TARGETS[share])}
        say(f"{name} at {share}", **figures)
    if model.from_timm and name not in WITH_TARGETS:
        graph = read_graph(onnx_file(model, "dynamo"))
        small = shrink(graph, train, graph.structure.sizes_for(shares[0])).graph
        work = small.multiply_adds / graph.multiply_adds
        say(
            f"{name} at {shares[0]}, from the dynamo exporter",
            work=work,
            ours=accuracy(small, test),
        )


def peer_figures(model, graph, result, train, test, spent):
    """The peer gets the better of its own sizes and ours, even though that is by the test set."""
    import graphs_peer as peer

    original = peer.network(model, graph, train)
    if original is None:
        return {"the_peer": "cannot read ONNX"}
    even = peer.even_sizes(graph.structure, result.graph.multiply_adds)
    modules = [peer.pruned(original, sizes, train) for sizes in (even, result.sizes)]
    scores = [peer.accuracy(module, test) for module in modules]
    teacher = graph.output.probabilities(graph.outputs(train))
    tuned = peer.fine_tune(modules[np.argmax(scores)], train, teacher, spent)
    return {
        "peer_with_even_sizes": scores[0],
        "peer": max(scores),
        "peer_fine_tuned": peer.accuracy(tuned, test),
    }


def import_and_merge(path):
    """As a user would, in a process of its own: read, score, shrink, and score again."""
    model = MODELS["resnet18"]
    start = time.perf_counter()
    graph = read_graph(path)
    sizes = graph.structure.sizes_for(0.7)  # this builds every tree
    opened = time.perf_counter() - start
    test = pictures(model, "test")
    accuracy(graph, test)
    small = shrink(graph, pictures(model, "train"), sizes).graph
    ours = accuracy(small, test)
    spent = time.perf_counter() - start
    slow, fast = latencies([graph, small], rounds=200, seconds=10)
    structure = graph.structure
    slider = [seconds(lambda: structure.cost(structure.sizes_at(0.2))) for _ in range(99)]
    say("resnet18, opening to its filters and trees", seconds=opened, target=verdict(opened <= 3))
    say("resnet18, τ to the sizes and their cost", milliseconds=1000 * statistics.median(slider))
    say(
        "resnet18 at 0.7, from the dynamo exporter",
        ours=ours,
        milliseconds_before=1000 * slow,
        milliseconds_after=1000 * fast,
        ratio=fast / slow,
        target=verdict(fast <= 0.8 * slow),
    )
    return spent


def speed():
    model = MODELS["resnet18"]
    path = onnx_file(model, "dynamo")
    peak = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        job = pool.submit(import_and_merge, path)
        while not job.done():
            peak = max(peak, worker.memory_info().rss)
            time.sleep(0.02)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(path, options)
    everything = np.concatenate([pictures(model, part)[:] for part in ("train", "test")])

    def one_pass(batch):
        for start in range(0, len(everything), batch):
            session.run(None, {"input": everything[start : start + batch]})

    plain = min(seconds(lambda batch=batch: one_pass(batch)) for batch in (1, 10))
    say(
        "resnet18, import and merge on 750 pictures",
        seconds=job.result(),
        one_onnxruntime_pass=plain,
        ratio=job.result() / plain,
        gigabytes=peak / 1e9,
        target=verdict(job.result() <= 6 * plain and peak <= 2e9),
    )


def bundled():
    model = MODELS["bundled"]
    graph = read_graph(onnx_file(model))
    train = pictures(model, "train")
    test = pictures(model, "test")
    say("bundled", before=float(np.mean(graph.classes(test[:1000]) == test.labels[:1000])))
    for share in (0.9, 0.7, 0.5, 0.3, 0.1):
        sizes = graph.structure.sizes_for(share)
        start = time.perf_counter()
        small = shrink(graph, train, sizes).graph
        ours = float(np.mean(small.classes(test[:1000]) == test.labels[:1000]))
        spent = time.perf_counter() - start
        say(f"bundled at {share}", ours=ours, seconds=spent, target=verdict(spent <= 0.5))


def main(words):
    rows = [*WITH_TARGETS, *OTHER_SHARES, "speed", "bundled"]
    shares = [float(word) for word in words if word.replace(".", "", 1).isdigit()]
    names = [word for word in words if word[0].isalpha() and word != "alone"]
    if unknown := set(names) - set(rows):
        sys.exit(f"There is no row {min(unknown)}. There are: {', '.join(rows)}.")
    for name in names or rows:
        if name == "speed":
            speed()
        elif name == "bundled":
            bundled()
        else:
            usual = list(TARGETS) if name in WITH_TARGETS else [OTHER_SHARES[name]]
            compare(name, shares or usual, with_peer="alone" not in words)


if __name__ == "__main__":
    main(sys.argv[1:])
