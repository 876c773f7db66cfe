"""How data is given to a network that was trained elsewhere."""

from dataclasses import dataclass

from fieldlab.core.settings import setting
from fieldlab.graphs.method import OnnxModel
from fieldlab.runs.method import MethodSettings


@dataclass(frozen=True, kw_only=True)
class FeedSettings(MethodSettings):
    mean: tuple[float, ...] | None = setting(
        None,
        "Mean",
        "Taken from each channel of the pixels, which run from 0 to 1 unless the scale is none. "
        "For most ImageNet models: 0.485,0.456,0.406.",
        kind=float,
        many=True,
        low=-1e6,
        high=1e6,
        unset="0",
    )
    std: tuple[float, ...] | None = setting(
        None,
        "Deviation",
        "Each channel is then divided by this. For most ImageNet models: 0.229,0.224,0.225.",
        kind=float,
        many=True,
        low=1e-9,
        high=1e6,
        unset="1",
    )
    bgr: bool = setting(
        False, "Blue first", "The model takes blue, green, red. Give the mean in that order too."
    )
    classes: str | None = setting(
        None,
        "Class names",
        "A file with one name a line, in the order of the model's outputs.",
        kind=str,
        unset="auto",
    )
    names: str | None = setting(
        None,
        "Names to show",
        "A file like that of the classes, with the words to show where those are codes.",
        kind=str,
        unset="auto",
    )
    input: str | None = setting(
        None,
        "Constants",
        "NAME=VALUE: a constant for one of the model's other inputs. Put commas between several "
        "values, and semicolons between several inputs.",
        kind=str,
        unset="none",
    )
    judge: str | None = setting(
        None,
        "Judge as",
        "OUTPUT=KIND: what an output is for, which is classes, responses, picture, embedding or "
        "values. A kind alone is for the main output. Put semicolons between several outputs.",
        kind=str,
        unset="auto",
    )
    file: str = ""


@dataclass(frozen=True)
class GraphSettings(FeedSettings):
    @property
    def method(self) -> OnnxModel:
        return OnnxModel(self.file)
