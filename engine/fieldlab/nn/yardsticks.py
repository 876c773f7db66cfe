"""What an autoencoder's error can be held against: the mean sample, and PCA of the same size."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Doubles, Floats, Samples, as_floats

MOST_SAMPLES = 20_000
LARGEST_MATRIX = 2000  # its side; wider data is fitted on that many samples


@dataclass(frozen=True, eq=False)
class Yardsticks:
    """These are PCA's test errors, against which an autoencoder's can be judged."""

    errors: Doubles  # with 0, 1, 2, … principal components; the first is the mean sample's

    def explained(self, error: float) -> float:
        """Return the share of the variance that a network with this error explains."""
        return float(1 - error / self.errors[0]) if self.errors[0] > 0 else 0.0

    def pca_error(self, components: int) -> float:
        return float(self.errors[min(components, len(self.errors) - 1)])


def mean_error(train: Samples, test: Samples) -> float:
    """Return the error of answering every test sample with the mean training sample."""
    mean = as_floats(train.subset(LARGEST_MATRIX).rows).mean(axis=0)
    return _error(as_floats(test.rows) - mean)


def yardsticks(train: Samples, test: Samples) -> Yardsticks:
    """Fit PCA on the training samples, and measure its errors on the test samples."""
    inputs = train.rows.shape[1]
    x = as_floats(train.subset(LARGEST_MATRIX if inputs > LARGEST_MATRIX else MOST_SAMPLES).rows)
    is_wide = inputs > len(x)  # then samples × samples is the smaller matrix
    mean = x.mean(axis=0)
    x = x - mean
    held_out = as_floats(test.rows) - mean
    strengths, vectors = np.linalg.eigh((x @ x.T if is_wide else x.T @ x).astype(np.float64))
    real = np.flatnonzero(strengths > 1e-6 * strengths[-1])[::-1]
    if is_wide:
        codes = (held_out @ x.T) @ vectors[:, real] / np.sqrt(strengths[real])
    else:
        codes = held_out @ vectors[:, real]
    gains = np.append(0, np.cumsum(np.mean(codes**2, axis=0)))
    return Yardsticks(np.maximum(_error(held_out) - gains, 0))


def _error(misses: Floats) -> float:
    return float(np.mean(np.sum(misses**2, axis=1)))
