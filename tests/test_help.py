"""`help()` is enough to call each name on `fieldlab`."""

import inspect
import re

import pytest

import fieldlab as fl


def parameters_of(thing):
    if isinstance(thing, type) and issubclass(thing, Exception):
        return set()
    return set(inspect.signature(thing).parameters)


def documented_in(thing):
    """Return the names that have an entry, with a description, in a numpydoc section."""
    sections = re.findall(
        r"^(?:Parameters|Other Parameters|Attributes)\n-+\n((?:.+\n?)+)",
        inspect.getdoc(thing),
        re.M,
    )
    entries = re.findall(r"^([\w*, ]+?)(?: : .*)?\n +\S", "\n".join(sections), re.M)
    return {name for entry in entries for name in re.findall(r"\w+", entry)}


@pytest.mark.parametrize("name", fl.__all__)
def test_every_public_name_documents_each_of_its_parameters(name):
    thing = getattr(fl, name)
    assert parameters_of(thing) - documented_in(thing) == set()


def test_settings_are_documented_from_their_specs():
    text = fl.TrainSettings.__doc__
    assert "\nhidden : int in [1, 10000], default=200\n    How many hidden units" in text
    assert "\noptimizer : {'fast', 'paper'}, default='fast'\n" in text
    assert all(spec.help in " ".join(text.split()) for spec in fl.TrainSettings.specs().values())
    # A field that a subclass declares again has one entry, which is the subclass's.
    assert re.findall(r"^history : .*=(.*)", fl.ClassifySettings.__doc__, re.M) == ["None"]
