"""Timing and printing, for every benchmark."""

import json
import subprocess
import sys
import time

import psutil


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rest():
    """Each library's idle threads spin for a while, and would slow the next library down."""
    time.sleep(0.25)


def race(*works, rounds=5, turns=2):
    """Each work's best time. They take turns, so a slow spell of the machine hits them alike."""

    def best(work):
        rest()
        return min(seconds(work) for _ in range(rounds))

    times = [[best(work) for work in works] for _ in range(turns)]
    return [min(column) for column in zip(*times, strict=True)]


def say(what, **figures):
    shown = (
        f"{name.replace('_', ' ')} {value:.4g}"
        if isinstance(value, float)
        else f"{name.replace('_', ' ')} {value}"
        for name, value in figures.items()
    )
    print(f"{what}: {'; '.join(shown)}", flush=True)


def command(*words, **options):
    """Run `fieldlab …` as a user would: its JSON, its seconds and its peak memory in MB."""
    line = [sys.executable, "-m", "fieldlab_app", *map(str, words), "--json"]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    output = process.stdout.read()
    return json.loads(output) if output else None, time.perf_counter() - start, round(peak / 1e6)
