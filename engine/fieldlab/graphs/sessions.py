"""onnxruntime, set up to share the computer with our own threads, and its errors in plain words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError

FATAL_ONLY = 4  # onnxruntime would print each error as well as raise it


class OnnxSession:
    """A session is a model that is ready to run. Several threads may run it at once.

    Parameters
    ----------
    content : a serialized ONNX model.
    threads : for each run. One suits work that our pool spreads over the cores.
    optimised : False opens sooner and runs slower.
    profile : how the name of a file begins, in which every node's times are to be recorded.
    """

    def __init__(
        self, content: bytes, threads: int = 1, optimised: bool = True, profile: Path | None = None
    ) -> None:
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]

        # ORT_DISABLE_TELEMETRY comes too late if a program imported onnxruntime before Fieldlab,
        # and Windows' older back end does not read it.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if profile:
            options.enable_profiling = True
            options.profile_file_prefix = str(profile)
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            # In the usual order a tensor whose shape is asked for stays in memory to the end.
            options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        with _explained():
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )

    def run(self, wanted: Sequence[str], inputs: Mapping[str, Array]) -> list[Any]:
        with _explained():
            return list(self._session.run(list(wanted), dict(inputs)))

    def end_profile(self) -> Path:
        """Write the recorded times as JSON, and return the file."""
        return Path(self._session.end_profiling())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise FieldlabError(_sentence(str(error))) from error


def _sentence(message: str) -> str:
    unknown = re.search(
        r"No Op registered for (\w+)|(\w+)\(-?\d+\) is not a registered function"
        r"|Could not find an implementation for (\w+)",
        message,
    )
    if unknown:
        name = unknown.group(unknown.lastindex or 0)
        return f"The model uses the operator {name}, which onnxruntime cannot run here."
    cause = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message)
    cause = re.sub(r"\S+\.(cc|h):\d+ .*?\)( const)? ", "", cause)  # places in its C++ source
    return f"onnxruntime cannot run the model ({' '.join(cause.split())[:300].rstrip('.')})."
