"""What a run keeps of the pictures that its filters like best."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class IdealPictures:
    """These are the ideal pictures of some of one layer's filters.

    Attributes
    ----------
    network : int
        A checksum of the network that they were made for.
    layer : str
        The layer's name, or "output classes" for the classes of the output.
    filters : ndarray of shape (filters,)
        Whose each picture is, counted from 0.
    pixels : ndarray of shape (filters, height, width, channels)
        The pictures as bytes. A signal or a table's row has a height of 1.
    responses : ndarray of shape (filters,)
        Each filter's mean response to the middle of its picture, before its activation.
    finished : int
        How many of the pictures, from the first on, are finished. The rest are still forming.
    """

    network: int
    layer: str
    filters: Ints
    pixels: Array
    responses: Floats
    finished: int

    def __post_init__(self) -> None:
        counts = {self.filters.shape, self.responses.shape, self.pixels.shape[:1]}
        if len(counts) > 1 or self.pixels.ndim != 4:
            raise ValueError("its ideal pictures do not fit their filters")

    @property
    def pictures(self) -> Floats:
        """Return the pictures with values from 0 to 1."""
        return np.asarray(self.pixels / np.float32(255), np.float32)
