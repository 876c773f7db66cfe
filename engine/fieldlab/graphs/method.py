"""How the run of an ONNX model sums itself up."""

from typing import TYPE_CHECKING, Any

from fieldlab.runs.method import Method
from fieldlab.runs.quality import quality_of, worst_judgement

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun


class OnnxModel(Method["AnyRun"]):
    name = "graph"
    command = "import"
    title = "ONNX"

    def __init__(self, file: str) -> None:
        self.file = file

    def judged(self, run: "AnyRun", data: "Dataset") -> "Dataset":
        from fieldlab.runs.reload import as_the_run_read_it

        return as_the_run_read_it(run, data)

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        first = run.graphs[0]
        last = run.graphs[-1]
        figures = {
            "layers": list(last.sizes.values()),
            "groups": last.sizes,
            "filters": sum(last.sizes.values()),
            "accuracy": last.accuracy,
            "test_error": None if last.accuracy is None else 1 - last.accuracy,
            "left_whole": [f"{name}: {reason}" for name, reason in last.left_whole.items()],
        }
        if last.cut is None:
            return figures
        worst = worst_judgement(last)
        quality = quality_of(last).in_words(quality_of(first)) if run.data or worst else None
        if worst and worst.output and len(last.judgements) > 1:
            quality = f"{quality} That is for {worst.output}, the output that loses most."
        outputs = [
            {
                "output": own.output or None,
                "measure": own.measure,
                "value": own.value,
                "loss": own.loss,
            }
            for own in last.judgements
        ]
        return (
            {"quality": quality, "outputs": outputs}
            | figures
            | {
                "rule": last.cut.rule,
                "flops": last.multiply_adds
                / first.multiply_adds,  # of the model as it was imported
                "accuracy_before": first.accuracy,
                "agreement": last.agreement,
                "output_error_percent": last.output_error,
                "latency_seconds_before": last.latencies and last.latencies[0],
                "latency_seconds": last.latencies and last.latencies[1],
            }
        )

    def remarks(self, run: "AnyRun") -> list[str]:
        return list(run.graphs[-1].notes)
