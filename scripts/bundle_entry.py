"""Where the bundle starts."""

import importlib
import os
import sys

from fieldlab_app.cli import main
from fieldlab_app.state import warmup


def give_back_the_systems_libraries() -> None:
    """Ours are already on this process's path. A browser that we open must not load them."""
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
    # So a copy of the bundle that we start must set its path up afresh.
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"


def stand_in_for_the_console() -> None:
    """A program that is double-clicked on Windows has none."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115


if __name__ == "__main__":
    give_back_the_systems_libraries()
    stand_in_for_the_console()
    if sys.argv[1:2] == [warmup.IMPORT_FLAG]:
        for module in sys.argv[2:]:
            importlib.import_module(module)
    else:
        main()
