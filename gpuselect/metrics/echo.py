"""Stand-ins that let a scikit-learn scorer read predictions that are already made."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from gpuselect.backend.types import HostArray


class Echo(RegressorMixin, BaseEstimator):
    def predict(self, predictions: HostArray) -> HostArray:
        return predictions


class ClassEcho(ClassifierMixin, Echo):
    """Of two classes, a single column stands for the second."""

    def __init__(self, classes: HostArray) -> None:
        self.classes = self.classes_ = classes

    def predict_proba(self, predictions: HostArray) -> HostArray:
        return np.stack([1 - predictions, predictions], 1) if predictions.ndim == 1 else predictions

    def decision_function(self, predictions: HostArray) -> HostArray:
        return predictions[:, 1] if predictions.shape[1:] == (2,) else predictions
