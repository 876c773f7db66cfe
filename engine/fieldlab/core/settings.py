"""Settings declare each field's range, default and help once.

The window's forms, the command line's flags and the saved file all derive from these.
"""

import dataclasses
import inspect
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fieldlab.core.errors import FieldlabError

T = TypeVar("T")
MOST_ITERATIONS = 100_000


@dataclass(frozen=True)
class Spec:
    """A spec gives one setting's label, help and allowed values."""

    label: str
    help: str
    kind: type
    low: float = 0
    high: float = 0
    choices: Mapping[str, str] | None = None  # value → the name that people see
    unset: str | None = None  # what None means, where it is allowed
    advanced: bool = False
    only_with: tuple[str, tuple[str, ...]] | None = None  # has effect for these values of a field
    many: bool = False  # a tuple of such values

    def checked(self, name: str, value: object) -> object:
        """Return `value` as a plain Python value, or raise an error that says what is allowed."""
        if value is None and self.unset:
            return None
        if not self.many:
            return self._checked_item(name, value)
        items = value if isinstance(value, tuple | list) else (value,)
        if not items:
            raise FieldlabError(f"{name} needs at least one value.")
        return tuple(self._checked_item(name, item) for item in items)

    def parsed(self, name: str, text: str) -> object:
        """Return the value that a person typed: `0.003`, or for a tuple `200,20` or `28x28`."""
        text = text.strip()
        if self.kind is float and (not self.many or _has_decimal_commas(text)):
            text = text.replace(",", ".")
        words = re.split(r"[,;x×\s]+", text) if self.many else [text]
        try:
            items = [self.kind(word) for word in words if word]
        except ValueError:
            items = words  # for `checked` to complain of
        if not items and self.unset:
            return None
        return self.checked(name, items if self.many else (items or [text])[0])

    def documented(self, name: str, default: object) -> str:
        """Return this setting's entry in the "Parameters" section of a docstring."""
        kind = self.kind.__name__
        if self.choices:
            kind = "{" + ", ".join(map(repr, self.choices)) + "}"
        elif self.kind in (int, float):
            kind += f" in [{self.low}, {self.high}]"
        if self.many:
            kind = f"tuple of {kind}"
        if self.unset:
            kind += f" or None ({self.unset})"
        # textwrap would take several milliseconds of every start.
        lines = re.findall(r"(.{1,84})(?: |$)", self.help)
        return "\n    ".join([f"{name} : {kind}, default={default!r}", *lines])

    def _checked_item(self, name: str, value: object) -> object:
        if self.choices is not None:
            if not isinstance(value, str) or value not in self.choices:
                allowed = ", ".join(self.choices)
                raise FieldlabError(f"{name} must be one of {allowed}, not {value!r}.")
            return value
        if self.kind in (bool, str):
            if not isinstance(value, self.kind):
                raise FieldlabError(f"{name} must be a {self.kind.__name__}, not {value!r}.")
            return value
        if (
            isinstance(value, numbers.Integral if self.kind is int else numbers.Real)
            and not isinstance(value, bool)
            and self.low <= (number := self.kind(value)) <= self.high
        ):
            return number
        noun = "a whole number" if self.kind is int else "a number"
        raise FieldlabError(f"{name} must be {noun} from {self.low} to {self.high}, not {value!r}.")


def _has_decimal_commas(text: str) -> bool:
    """Tell whether the commas are decimal, as in `0,6` or `0,5; 0,7`. `0,1` is two numbers."""
    items = re.split(r"[;\s]+", text)
    return text != "0,1" and all(re.fullmatch(r"-?(0,\d+|\d+)", item) for item in items)


def as_text(value: object) -> str:
    """Return the text from which `Spec.parsed` reads this value."""
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def setting(default: T, label: str, help: str, **spec: Any) -> T:
    """Declare a dataclass field with a `Spec`. Its kind is the default's, or int for None."""
    example = default[0] if isinstance(default, tuple) else default
    spec.setdefault("kind", int if example is None else type(example))
    spec.setdefault("many", isinstance(default, tuple))
    return dataclasses.field(default=default, metadata={"spec": Spec(label, help, **spec)})


def seed_setting() -> int:
    return setting(
        0, "Seed", "Starts the random numbers. The same seed gives the same result.", high=2**31 - 1
    )


def add_parameters(cls: type, entries: list[str]) -> None:
    """Put entries first in the "Parameters" section of a class's docstring, or start one."""
    heading = "\n\nParameters\n----------\n"
    text = inspect.cleandoc(cls.__doc__ or "")
    summary, *sections = re.split(r"(?=\n\n[\w ]+\n---)", text, maxsplit=1)
    rest = "".join(sections).replace(heading, "\n")
    cls.__doc__ = summary + heading + "\n".join(entries) + rest


@dataclass(frozen=True)
class Settings:
    """A subclass's fields are checked against their specs, and are added to its docstring."""

    def __init_subclass__(cls) -> None:
        # This runs before `dataclass` does, so the class's own fields are still its attributes.
        members = cls.__dataclass_fields__ | dict(vars(cls))
        entries = [
            field.metadata["spec"].documented(name, field.default)
            for name, field in members.items()
            if isinstance(field, dataclasses.Field) and field.metadata
        ]
        add_parameters(cls, entries)

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {f.name: f.metadata["spec"] for f in dataclasses.fields(cls) if f.metadata}

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            object.__setattr__(self, name, spec.checked(name, getattr(self, name)))


def changes(settings: Settings, before: Settings) -> dict[str, Any]:
    """Return the fields of `settings` that differ from those of `before`."""
    values = {name: getattr(settings, name) for name in settings.specs()}
    return {name: value for name, value in values.items() if value != getattr(before, name)}
