"""The preparation that is learnt from data, and so is fitted inside each split."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from gpuselect.backend.sparse import dense
from gpuselect.backend.types import HostArray
from gpuselect.selection.features import Layout

MOST_NUMBERS = 1024
"""That trees are given."""
_MOST_SPARSE_WORDS = 50_000
_LARGEST = 1e150  # whose square is still finite


def dense_words(n_rows: int) -> int:
    return int(np.clip(n_rows // 16, 32, 256))


class Preparation(TransformerMixin, BaseEstimator):
    """Turns the matrix of a table into what a learner reads.

    A category with many labels becomes its labels' frequencies and mean targets. Of the sparse
    columns, those that follow the target most closely are kept, and so for trees of very many
    numbers. For trees the other categories come first.

    Parameters
    ----------
    layout : Layout
    has_classes : bool
    standardise : bool
        Fill in and flag missing values, scale numbers and make categories one-hot.
    keep_sparse : bool
        Keep many sparse columns as they are, and not a few in dense form.
    random_state : int
    """

    def __init__(
        self,
        layout: Layout,
        has_classes: bool,
        standardise: bool,
        keep_sparse: bool,
        random_state: int,
    ) -> None:
        self.layout, self.has_classes, self.random_state = layout, has_classes, random_state
        self.standardise, self.keep_sparse = standardise, keep_sparse

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> Any:
        numbers = self._numbers(X)
        if self.layout.crowded:
            numbers = self._with_means(numbers, self._fit_means(numbers, y))
        if self.standardise:
            self._fit_scales(numbers)
        else:
            self._fit_order(numbers, y)
        if self.layout.has_sparse:
            self._fit_words(X[:, self.layout.n_dense :], y)
        return self._joined(numbers, X)

    def transform(self, X: Any) -> Any:
        numbers = self._numbers(X)
        if self.layout.crowded:
            numbers = self._with_means(numbers, self.encoder_.transform(self._codes(numbers)))
        return self._joined(numbers, X)

    def _numbers(self, X: Any) -> HostArray:
        numbers: HostArray = dense(X[:, : self.layout.n_dense])
        return numbers.clip(-_LARGEST, _LARGEST)

    def _codes(self, numbers: HostArray) -> HostArray:
        """0 is missing."""
        return np.asarray(np.nan_to_num(numbers[:, self.layout.crowded] + 1), np.int64)

    def _fit_means(self, numbers: HostArray, y: HostArray) -> Any:
        """A training row's mean comes from other rows, or the learner would trust it too far."""
        codes, kind = self._codes(numbers), "auto" if self.has_classes else "continuous"
        self.counts_ = [np.append(np.bincount(column), 1).clip(1) for column in codes.T]
        folds = KFold(min(5, len(y)), shuffle=True, random_state=self.random_state)
        self.encoder_ = TargetEncoder(target_type=kind, cv=folds)
        means = self.encoder_.fit_transform(codes, y)
        self.encoder_.cv = folds.n_splits  # so that a saved model holds no splitter
        return means

    def _with_means(self, numbers: HostArray, means: HostArray) -> HostArray:
        columns = zip(self.layout.crowded, self._codes(numbers).T, self.counts_, strict=True)
        for place, codes, counts in columns:
            numbers[:, place] = np.log(counts.take(codes, mode="clip"))
        return np.hstack([numbers, means])

    def _fit_order(self, numbers: HostArray, y: HostArray) -> None:
        others = np.delete(np.arange(numbers.shape[1]), self._categories)
        if len(others) > MOST_NUMBERS:
            values = numbers[:, others]
            values = np.nan_to_num(values - np.nansum(values, axis=0) / len(y))
            others = others[_most_relevant(values, y, self.has_classes, MOST_NUMBERS)]
        self.order_ = np.concatenate([np.array(self._categories, np.intp), others])

    def _fit_scales(self, numbers: HostArray) -> None:
        self.codes_ = [np.unique(np.nan_to_num(numbers[:, i], nan=-1)) for i in self._categories]
        values = np.delete(numbers, self._categories, axis=1)
        is_missing = np.isnan(values)
        n_known = np.maximum((~is_missing).sum(axis=0), 1)
        self.means_ = np.nansum(values, axis=0) / n_known
        spreads = np.sqrt(np.nansum((values - self.means_) ** 2, axis=0) / n_known)
        self.scales_ = np.where(spreads > 1e-13 * np.abs(self.means_), spreads, np.inf)
        self.flagged_ = np.flatnonzero(is_missing.any(axis=0))

    @property
    def _categories(self) -> list[int]:
        return list(self.layout.categories)

    def _standardised(self, numbers: HostArray) -> HostArray:
        values = (np.delete(numbers, self._categories, axis=1) - self.means_) / self.scales_
        one_hot = [
            np.nan_to_num(numbers[:, [place]], nan=-1) == codes
            for place, codes in zip(self._categories, self.codes_, strict=True)
        ]
        return np.hstack([np.nan_to_num(values), np.isnan(values[:, self.flagged_]), *one_hot])

    def _fit_words(self, words: Any, y: HostArray) -> None:
        counts = np.bincount(words.indices, minlength=words.shape[1])
        kept = np.flatnonzero(counts >= min(2, int(counts.max())))
        most = _MOST_SPARSE_WORDS if self.keep_sparse else dense_words(len(y))
        if len(kept) > most:
            kept = kept[_most_relevant(words[:, kept], y, self.has_classes, most)]
        self.words_ = kept
        largest = abs(words[:, kept]).max(axis=0).toarray().ravel()
        self.word_scales_ = 1 / np.where(largest > 0, largest, 1.0)

    def _joined(self, numbers: HostArray, X: Any) -> Any:
        numbers = self._standardised(numbers) if self.standardise else numbers[:, self.order_]
        if not self.layout.has_sparse:
            return numbers
        words = X[:, self.layout.n_dense + self.words_] @ sparse.diags_array(self.word_scales_)
        if self.keep_sparse:
            return sparse.hstack([sparse.csr_array(numbers), words], "csr")
        return np.hstack([numbers, words.toarray()])


def _most_relevant(X: Any, y: HostArray, has_classes: bool, count: int) -> HostArray:
    """The columns with the greatest squared correlation with the target, or with each class."""
    targets = (y[:, None] == np.unique(y) if has_classes else y[:, None]).astype(np.float64)
    targets = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1 / _LARGEST)
    spreads = (X * X).sum(axis=0) - X.sum(axis=0) ** 2 / len(y)
    relevance = ((X.T @ targets) ** 2).sum(axis=1) / np.where(spreads > 0, spreads, np.inf)
    return np.sort(np.argsort(-relevance, kind="stable")[:count])
