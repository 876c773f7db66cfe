"""Every benchmark, or the named ones:  python benchmarks/run.py [NAME …]

The peers are no dependencies of Fieldlab: docs/speed.md says how to install them. The window's
benchmarks need a display; xvfb-run will do. Each benchmark runs in its own process, so that one
library's threads do not slow another's. Real networks have a script of their own, graphs.py.
"""

import importlib
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

MODULES = {
    "headline": "training",
    "wide": "training",
    "tenfold": "training",
    "merging": "merging",
    "previews": "merging",
    "kernels": "growth",
    "unrolled": "growth",
    "search": "growth",
    "stepping": "growth",
    "scouting": "growth",
    "classifier": "classifying",
    "tables": "tables",
    "columns": "tables",
    "readers": "readers",
    "saving": "files",
    "launching": "window",
    "responsiveness": "window",
    "features": "features",
    "answering": "answering",
    "networks": "answering",
    "soak": "soak",
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(MODULES)
    if unknown := set(names) - set(MODULES):
        sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(MODULES)}.")
    # These halve BLAS's speed, for us and the peers alike.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    if len(names) > 1:
        sys.exit(max(subprocess.call([sys.executable, __file__, name]) for name in names))
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    print(
        f"# {names[0]}: {platform.machine()}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder  # keeps autosaves out of the user's own folder
        getattr(importlib.import_module(MODULES[names[0]]), names[0])(Path(folder))
