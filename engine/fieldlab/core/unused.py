"""A setting is honoured or refused, never ignored."""

from collections.abc import Iterable, Mapping
from typing import Any

from fieldlab.core.errors import FieldlabError, flag_name
from fieldlab.core.settings import Settings, changes


def given(settings: Settings) -> dict[str, Any]:
    """Return the fields that differ from their defaults."""
    return changes(settings, type(settings)())


def refuse_unused(names: Iterable[str], reasons: Mapping[str, str]) -> None:
    """Raise an error for the first of the names that has a reason to have no effect."""
    for name in names:
        if name in reasons:
            raise FieldlabError(f"{flag_name(name)} cannot be used here, because {reasons[name]}.")
