"""Choose a model, fast: batched cross-validation and searches on NumPy or CuPy."""

from gpuselect.backend.errors import DeviceError, NotSupportedError
from gpuselect.config import show_config
from gpuselect.linear.ridge import LinearRegression, Ridge
from gpuselect.search.searches import GridSearchCV, RandomizedSearchCV
from gpuselect.search.validation import cross_val_predict, cross_val_score, cross_validate
from gpuselect.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from gpuselect.trees.random_forest import RandomForestClassifier, RandomForestRegressor

__version__ = "0.1.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DeviceError",
    "GridSearchCV",
    "LinearRegression",
    "NotSupportedError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomizedSearchCV",
    "Ridge",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "show_config",
]
