"""The factor that `class_weight` gives each class of a training set."""

from typing import Any

import numpy as np
from sklearn.utils import compute_class_weight

from gpuselect.backend.types import HostArray


def class_factors(class_weight: Any, labels: HostArray, sizes: HostArray) -> HostArray:
    """For the classes named `labels`. "balanced" evens out their `sizes`."""
    if class_weight is None:
        return np.ones(len(labels))
    if not isinstance(class_weight, dict):
        return np.asarray(sizes.sum() / (len(sizes) * np.where(sizes > 0, sizes, np.inf)))
    factors: HostArray = compute_class_weight(class_weight, classes=labels, y=labels)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    return factors
