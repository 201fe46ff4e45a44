"""Batched metrics against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer

import gpuselect as gs
from gpuselect.metrics import Outcome, Truth, find_metric
from gpuselect.metrics.classification import CLASSIFICATION_METRICS
from gpuselect.metrics.ranking import RANKING_METRICS
from gpuselect.metrics.regression import REGRESSION_METRICS

CLASS_METRICS = [*CLASSIFICATION_METRICS, *RANKING_METRICS]
BINARY_ONLY = {"precision", "recall", "f1", "jaccard", "roc_auc", "average_precision"}


class Echo(RegressorMixin, BaseEstimator):
    """Its input is its prediction."""

    def predict(self, X):
        return X


class EchoClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes):
        self.classes = self.classes_ = classes

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]


def batched(backend, name, response, y, weights, classes=None):
    known = None if classes is None else np.arange(len(classes))
    truth, metric = (
        Truth(backend.device, y, weights, classes, known),
        find_metric(name, classes is not None),
    )
    assert metric.applies(truth)
    return backend.get(metric.compute(Outcome(truth, lambda: backend.put(response), lambda: None)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        (n, c)
        for n in CLASS_METRICS
        for c in ([0, 1], [1, 2], [-3, 1, 5, 8])
        if len(c) == 2 or n not in BINARY_ONLY
    ],
)
def test_classification(backend, name, classes, weighted):
    rng, classes = np.random.default_rng(0), np.array(classes)
    y, weights = (
        rng.integers(len(classes), size=80),
        rng.integers(0, 4, 80) * 0.7 if weighted else None,
    )
    response = (
        rng.multinomial(4, np.full(len(classes), 1 / len(classes)), size=(3, 80)) / 4
    )  # many ties
    expected = [
        get_scorer(name)(EchoClassifier(classes), r, classes[y], sample_weight=weights)
        for r in response
    ]
    assert_allclose(batched(backend, name, response, y, weights, classes), expected, rtol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_targets", [1, 4])
@pytest.mark.parametrize("name", REGRESSION_METRICS)
def test_regression(backend, name, n_targets, weighted):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=(30, n_targets)), rng.random(30) if weighted else None
    y[:, 2:] = 0  # constant targets, one of which is predicted exactly
    response = y + rng.normal(size=(3, 30, n_targets)) * (np.arange(n_targets) != 3)
    expected = [get_scorer(name)(Echo(), r, y, sample_weight=weights) for r in response]
    assert_allclose(batched(backend, name, response, y, weights), expected, rtol=1e-12)


def test_precision_without_predictions_is_zero_with_a_warning(backend):
    with pytest.warns(UndefinedMetricWarning):
        assert (
            batched(backend, "precision", [[[1.0, 0], [1, 0]]], np.arange(2), None, np.arange(2))
            == 0
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [[0, 1], ["no", "yes"], [2, 3], [0, 1, 2]])
@pytest.mark.parametrize("cv", [ms.KFold(4), ms.KFold(2), ms.StratifiedKFold(3)], ids=repr)
def test_folds_that_lack_a_class_score_as_in_scikit_learn(classes, cv):
    X, y = np.random.default_rng(0).normal(size=(36, 2)), np.repeat(classes, 36 // len(classes))
    forest = gs.RandomForestClassifier(5, random_state=0)
    ours = gs.cross_validate(forest, X, y, cv=cv, scoring=CLASS_METRICS)
    for name in CLASS_METRICS:
        assert_allclose(
            ours[f"test_{name}"],
            ms.cross_val_score(forest, X, y, cv=cv, scoring=name),
            atol=1e-14,
            err_msg=name,
        )


def test_the_common_scorers_are_all_batched():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
    for estimator, names in (
        (gs.RandomForestClassifier(5, random_state=0), CLASS_METRICS),
        (gs.Ridge(), REGRESSION_METRICS),
    ):
        assert (
            gs.GridSearchCV(estimator, {}, scoring=list(names), refit=False, cv=2)
            .fit(X, y)
            .plan_.looped
            == ()
        )
