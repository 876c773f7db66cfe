"""Refusing, saving, exporting and starting."""

import struct
import subprocess
import sys
import zipfile
from functools import partial

from PIL import Image

import fieldlab as fl
from common import command, race, say, seconds
from fieldlab.exporting.formats import FORMATS
from fieldlab_app.state.session import example

MEMORY_CAP = 2 << 30


def saving(folder):
    """Hostile files under a memory cap; then saving, exporting and --help."""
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
    writing = seconds(partial(fl.save_run, run, folder / "a.fieldlab"))
    say(
        "Seconds for a run of 200 filters, imports included",
        save=writing,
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
