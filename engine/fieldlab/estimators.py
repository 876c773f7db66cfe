"""scikit-learn estimators. `fit` fits a preparation, and every other method applies it."""

import inspect
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fieldlab.autoencoders import training
from fieldlab.autoencoders.settings import SparseSettings, TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.classifiers.stacking import classify
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.arrays import Array, Floats, Rows, Samples
from fieldlab.core.settings import Spec, add_parameters
from fieldlab.data.building import prepare
from fieldlab.data.dataset import Dataset
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions
from fieldlab.data.transforming import transform
from fieldlab.merging import algorithms
from fieldlab.nn import metrics
from fieldlab.nn.network import forward_all
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun, finish

_DEFAULT = ClassifySettings()


class _Estimator(BaseEstimator):  # type: ignore[misc]
    run_: AnyRun
    random_state: Any

    def _dataset(self, x: Array, y: Array | None = None) -> Dataset:
        raw = Raw(x, y)
        if hasattr(self, "feature_names_in_"):
            raw.columns = tuple(map(Column, self.feature_names_in_))
            raw.recipe = {"named": True}
        return prepare(raw, ReadOptions(test_share=0), "", "The array")

    @property
    def _preparation(self) -> Preparation:
        check_is_fitted(self)
        return preparation_of(self.run_)

    def _arguments(self, kind: type[SparseSettings]) -> dict[str, Any]:
        given = {name: value for name, value in self.get_params().items() if name in kind.specs()}
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        return given | {"seed": seed}

    def _rows(self, x: Any) -> Rows:
        preparation = self._preparation
        x = validate_data(self, x, reset=False)
        return transform(preparation, x, Raw(x))


class SparseAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """This transformer learns filters, merges the duplicates, and gives hidden activations.

    Parameters
    ----------
    tau : float or "auto", optional
        The similarity to merge at. With "auto", Algorithm 2 chooses it.
    keep : int, optional
        The number of filters to merge down to, in place of `tau`.
    retraining : int, optional
        The iterations after a merge.
    random_state : int, RandomState or None, default=0
        The seed, or a source of one.

    Attributes
    ----------
    components_ : ndarray of shape (filters, features)
        The filters.
    run_ : Run
        The run, which `save_run` can save.
    """

    def __init__(
        self,
        hidden: int = TrainSettings.hidden,
        *,
        tau: float | str | None = None,
        keep: int | None = None,
        model: str = _DEFAULT.model,
        iterations: int | None = None,
        optimizer: str = _DEFAULT.optimizer,
        sparsity_target: float = TrainSettings.sparsity_target,
        sparsity_weight: float = _DEFAULT.sparsity_weight,
        decay: float | None = None,
        negative_l2: float = _DEFAULT.negative_l2,
        negative_l1: float = _DEFAULT.negative_l1,
        dropout: float = _DEFAULT.dropout,
        history: int = TrainSettings.history,
        measure: str = MergeSettings.measure,
        outgoing: str = MergeSettings.outgoing,
        retraining: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the filters from X, of shape (samples, features), and return the estimator."""
        settings = TrainSettings(**self._arguments(TrainSettings))
        merging = MergeSettings(self.measure, self.outgoing, self.retraining)
        cut = None if self.keep is None and self.tau in (None, "auto") else Cut(self.tau, self.keep)
        data = self._dataset(validate_data(self, X))
        run = finish(training.train(data, settings))
        if cut:
            run = finish(algorithms.merge(run, data, cut, merging))
        elif self.tau == "auto":
            run = finish(algorithms.auto_merge(run, data, merging))
        self.run_ = run
        self.components_ = run.network.layers[0].weight
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the hidden activations of X, of shape (samples, filters)."""
        rows = self._rows(X)
        return forward_all(self.run_.network.encoder, rows)

    def inverse_transform(self, X: Any) -> Floats:
        """Return the samples, in their original units, that these hidden activations stand for."""
        preparation = self._preparation
        codes = check_array(X, dtype=np.float32)
        return preparation.restored(forward_all(self.run_.network.decoder, codes))

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the error on the prepared samples, so that higher is better."""
        rows = self._rows(X)
        return -metrics.error(self.run_.network, Samples(rows))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        return replace(
            tags, transformer_tags=replace(tags.transformer_tags, preserves_dtype=["float32"])
        )


class StackedClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """This classifier stacks sparse autoencoders under a softmax, and fine-tunes the whole.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        The seed, or a source of one.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels that were seen in `fit`.
    run_ : Run
        The run, which `save_run` can save.
    """

    def __init__(
        self,
        layers: tuple[int, ...] = _DEFAULT.layers,
        *,
        tau: float | tuple[float, ...] | None = None,
        keep: int | tuple[int, ...] | None = None,
        auto: bool = False,
        model: str = _DEFAULT.model,
        iterations: int | None = None,
        finetune_iterations: int | None = None,
        softmax_iterations: int = _DEFAULT.softmax_iterations,
        optimizer: str = _DEFAULT.optimizer,
        sparsity_target: float | None = None,
        sparsity_weight: float = _DEFAULT.sparsity_weight,
        decay: float | None = None,
        deep_decay: float = _DEFAULT.deep_decay,
        finetune_decay: float | None = None,
        negative_l2: float = _DEFAULT.negative_l2,
        negative_l1: float = _DEFAULT.negative_l1,
        dropout: float = _DEFAULT.dropout,
        history: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any) -> Self:
        """Train on X, of shape (samples, features), and its labels y. Return the estimator."""
        settings = ClassifySettings(**self._arguments(ClassifySettings))
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        data = self._dataset(X, labels)
        # In scikit-learn's order of the classes, under their own names.
        names = tuple(map(str, self.classes_))
        assert data.source.preparation
        named = replace(data.source.preparation, classes=names)
        data = replace(data, classes=names, source=replace(data.source, preparation=named))
        self.run_ = finish(classify(data, settings))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (samples, classes), in the order of `classes_`."""
        rows = self._rows(X)
        return forward_all(self.run_.network.layers, rows)

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


def _document(estimator: type, specs: dict[str, Spec]) -> None:
    """Add the help of each parameter that is a setting to the estimator's docstring."""
    parameters = inspect.signature(estimator).parameters.values()
    entries = [specs[p.name].documented(p.name, p.default) for p in parameters if p.name in specs]
    add_parameters(estimator, entries)


_document(SparseAutoencoder, MergeSettings.specs() | TrainSettings.specs())
_document(StackedClassifier, ClassifySettings.specs())
