"""How good a merged network is, as a figure and in words."""

import math
from typing import Literal, NamedTuple

from fieldlab.runs.graph_record import GraphStage, Judgement, OutputMeasure

HIGHEST_PSNR = 100.0  # in decibels; it stands for pictures that are equal


class Quality(NamedTuple):
    """A quality is a value by one measure.

    It is in percent, except for an autoencoder's error per sample, PSNR in decibels, and a user's
    own score. A cosine is in percent too.
    """

    measure: Literal["error"] | OutputMeasure
    value: float

    def loss(self, original: "Quality") -> float:
        """Return how much worse this is than the original's, in the units of a goal's `within`."""
        if self.measure == "error":
            return 100 * (self.value / original.value - 1) if original.value else 0.0
        if self.measure in ("accuracy", "own score"):
            return original.value - self.value if original.measure == self.measure else 0.0
        if self.measure == "output error":
            return self.value
        if self.measure == "PSNR":
            return 0.0 if self.value >= HIGHEST_PSNR else 100 * 10 ** (-self.value / 20)
        return 100 - self.value

    def in_words(self, original: "Quality | None" = None, is_estimate: bool = False) -> str:
        """Return one sentence for a headline. With the original's quality, it tells the change."""
        about = "about " if is_estimate else ""
        share = f"{about}{self.value:.1f}%"
        if self.measure == "accuracy" and original and original.measure == "accuracy":
            points = round(self.value - original.value, 1)
            if not points:
                return f"The accuracy stays {about}the same."
            verb = "rises" if points > 0 else "falls"
            return f"The accuracy {verb} by {about}{abs(points):.1f} points."
        if self.measure == "PSNR" and self.value >= HIGHEST_PSNR:
            return f"The pictures are {about}the same as the original's."
        return {
            "error": f"The error is {about}{self.value:.3g}.",
            "accuracy": f"It gives the right answers for {share} of the samples.",
            "same answers": f"It gives the same answers for {share} of the samples.",
            "same responses": f"It keeps {share} of the strong responses.",
            "PSNR": f"The pictures match the original's at a PSNR of {about}{self.value:.1f} dB.",
            "cosine": f"The embeddings match at a mean cosine of {about}{self.value / 100:.4f}.",
            "output error": f"The outputs change by {share}.",
            "own score": f"Your own score is {about}{self.value:.4g}.",
        }[self.measure]


def psnr(mean_square: float) -> float:
    """Return the peak signal-to-noise ratio for a mean squared error in units of the peak."""
    return min(-10 * math.log10(mean_square), HIGHEST_PSNR) if mean_square else HIGHEST_PSNR


def worst_judgement(stage: GraphStage) -> Judgement | None:
    """Return the user's own score if there is one, or else the output that has lost most."""
    return max(
        stage.judgements, key=lambda own: (own.measure == "own score", own.loss), default=None
    )


def quality_of(stage: GraphStage) -> Quality:
    """Return the quality of a model's worst output."""
    if worst := worst_judgement(stage):
        return Quality(worst.measure, worst.value)
    # A run of format 2 has figures for its main output alone.
    if stage.accuracy is not None:
        return Quality("accuracy", 100 * stage.accuracy)
    if stage.answers is not None:
        return Quality("same answers", 100 * (1.0 if stage.agreement is None else stage.agreement))
    return Quality("output error", stage.output_error or 0.0)
