"""Loading, saving, exporting, refusing and starting."""

import struct
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
from PIL import Image

import fieldlab as fl
from common import command, race, say, seconds
from fieldlab.exchange.export import FORMATS
from fieldlab_app.state.session import example

MEMORY_CAP = 2 << 30


def loading(folder):
    """Ordinary files beside the plain library call, and hostile ones under a memory cap."""
    mnist = fl.load_data("mnist").train
    for i, (row, label) in enumerate(zip(mnist.rows[:10_000], mnist.labels, strict=False)):
        (folder / "png" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(row.reshape(28, 28)).save(folder / "png" / str(label) / f"{i}.png")
    for name, levels in (("bytes.csv", range(256)), ("decimals.csv", np.arange(256) / 255)):
        words = np.array([f"{level:g}" for level in levels], object)
        lines = (
            f"{y},{','.join(words[x])}\n" for y, x in zip(mnist.labels, mnist.rows, strict=True)
        )
        (folder / name).write_text("".join(lines))
    plain = {
        "png": lambda: [np.asarray(Image.open(path)) for path in (folder / "png").rglob("*.png")],
        "bytes.csv": lambda: np.loadtxt(folder / "bytes.csv", np.uint8, delimiter=","),
        "decimals.csv": lambda: np.loadtxt(folder / "decimals.csv", delimiter=","),
    }
    for name, peer in plain.items():
        ours, theirs = race(partial(fl.load_data, folder / name), peer, rounds=1, turns=1)
        say(f"MNIST as {name}", seconds=ours, over_plain_library_call=ours / theirs)

    Image.new("1", (20_000, 20_000)).save(folder / "huge.png")
    (folder / "lie-idx3").write_bytes(struct.pack(">2xBB3I", 8, 3, 2_000_000, 28, 28))
    with zipfile.ZipFile(folder / "bomb.zip", "w") as archive:
        archive.writestr("a.png", b"")
        archive.getinfo("a.png").file_size = 10**12
    if sys.platform == "linux":
        import resource

        cap = partial(resource.setrlimit, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        for name in ("huge.png", "bomb.zip", "lie-idx3"):
            figures, spent, peak = command("data", folder / name, preexec_fn=cap)
            say(f"{name} under a cap of 2 GB", refused=figures is None, seconds=spent, MB=peak)

    run = example("merge")
    times = {
        ending[1:]: seconds(partial(fl.export, run, folder / f"n{ending}")) for ending in FORMATS
    }
    saving = seconds(partial(fl.save_run, run, folder / "a.fieldlab"))
    say(
        "Seconds for a run of 200 filters, imports included",
        save=saving,
        open=seconds(partial(fl.open_run, folder / "a.fieldlab")),
        **times,
    )
    say(
        "fieldlab --help",
        seconds=race(
            lambda: subprocess.run(
                [sys.executable, "-m", "fieldlab_app", "--help"], capture_output=True
            )
        )[0],
    )
