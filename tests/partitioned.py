"""Local data as Dask collections with uneven and empty partitions."""

import numpy as np
import pytest

da = pytest.importorskip("dask.array")


def cut(array, *shares):
    """Partitions of these relative sizes. The default has an empty one and one of a single row."""
    n_rows = len(array)
    if shares:
        sizes = np.diff(np.cumsum([0, *shares]) * n_rows // sum(shares)).tolist()
    else:
        sizes = [n_rows // 7, 0, 1, n_rows // 2, n_rows - n_rows // 7 - 1 - n_rows // 2]
    return da.from_array(array, chunks=(tuple(sizes), *array.shape[1:]))


def scores_of(search):
    return {name: value for name, value in search.cv_results_.items() if name.startswith("split")}


def assert_same_scores(search, expected, tolerance=1e-9):
    found, wanted = scores_of(search), scores_of(expected)
    assert found.keys() == wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, tolerance, tolerance, err_msg=name)
