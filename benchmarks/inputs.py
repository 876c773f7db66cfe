"""Data that the optimiser was not tuned on."""

import numpy as np
from sklearn.datasets import load_sample_images

import fieldlab as fl
from common import say
from fieldlab.data.readers import patches


def fashion(samples=None):
    return fl.load_data("fashion", fl.ReadOptions(samples=samples))


def table(count):
    """A header, and rows of 40 random numbers and a class."""
    values = np.random.default_rng(0).normal(size=(count, 40)).round(3).tolist()
    header = [*(f"column {number}" for number in range(40)), "class"]
    return [header, *([*row, "up" if row[0] > 0 else "down"] for row in values)]


def colour_patches():
    cut = patches.cut(load_sample_images().images, 12).x
    return fl.from_arrays(np.random.default_rng(0).permutation(cut)[:4000])


def faces():
    try:
        return fl.load_data("yale", fl.ReadOptions(test_share=0))
    except fl.FieldlabError as error:
        say("165 faces", skipped=error)
        return None
