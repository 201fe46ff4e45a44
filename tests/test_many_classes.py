"""Linear classifiers with more classes than columns."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import gpuselect as gs
from gpuselect.backend.resources import open_resources
from gpuselect.linear import estimator
from gpuselect.linear.design import Design
from gpuselect.metrics.classification import probabilities


def fitted(labels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4 * len(labels), 3))
    return gs.RidgeClassifier().fit(X, np.resize(labels, len(X)))


def best_labels(model, X):
    return model.classes_[(X @ model.coef_.T + model.intercept_).argmax(axis=1)]


def test_predicting_labels_does_not_hold_a_score_for_every_row_and_class(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    model, X = fitted(np.arange(500)), np.random.default_rng(1).normal(size=(100_000, 3))
    tracemalloc.start()
    try:
        labels = model.predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6  # the scores would take 400 MB
    assert_array_equal(labels[::97], best_labels(model, X[::97]))


@pytest.mark.parametrize("labels", [[3, 5, 8, 9], ["a", "bb", "c", "dddd"]])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_labels_come_in_order_from_several_chunks(backend, monkeypatch, labels, form):
    monkeypatch.setattr(estimator, "_CPU_OUTPUT_BYTES", 100)
    model, X = fitted(labels), 9 * np.random.default_rng(1).normal(size=(50, 3))
    found = model.predict(backend.put(form(X)))
    found = found if isinstance(labels[0], str) else backend.get(found)
    assert_array_equal(found, best_labels(model, X), strict=True)


def test_a_missing_value_in_the_last_chunk_is_refused(monkeypatch):
    monkeypatch.setattr(estimator, "_CPU_OUTPUT_BYTES", 100)
    X = np.ones((50, 3))
    X[-1, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fitted(range(4)).predict(X)


@pytest.mark.parametrize("n_sets", [2, 9])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_weighted_grams_match_their_definition(backend, n_sets, has_intercept):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40, 3)), rng.random((n_sets, 40))
    with open_resources(backend.device, None) as resources:
        design = Design(resources, backend.put(X), has_intercept)
        found = backend.get(design.weighted_grams(backend.put(weights)))
    rows = np.c_[X, np.full(40, has_intercept)]
    assert_allclose(found, np.einsum("sr,ri,rj->sij", weights, rows, rows), rtol=1e-12, atol=1e-13)


def test_tiny_probabilities_keep_their_digits(backend):
    z = np.array([[-700.0], [-40], [0], [1e-9], [40], [700]])
    expected = special.expit(np.c_[-z, z])
    for decisions in (z, np.c_[np.zeros_like(z), z]):
        found = probabilities(backend.device.xp, backend.put(decisions))
        assert_allclose(backend.get(found), expected, rtol=1e-14)
