"""Choose a model, fast: batched cross-validation and searches on NumPy or CuPy."""

from gpuselect.lazy import OwnModules

__lazy_modules__ = OwnModules()

from gpuselect.backend.errors import DeviceError, ModelFileError, NotSupportedError
from gpuselect.comparison.compare import compare
from gpuselect.config import show_config
from gpuselect.ensemble.adaboost.estimators import AdaBoostClassifier, AdaBoostRegressor
from gpuselect.ensemble.bagging.estimators import BaggingClassifier, BaggingRegressor
from gpuselect.ensemble.gradient.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from gpuselect.linear.lasso.estimators import ElasticNet, Lasso
from gpuselect.linear.logistic.estimator import LogisticRegression
from gpuselect.linear.ridge.estimators import LinearRegression, Ridge, RidgeClassifier
from gpuselect.plots.boosting import plot_boosting_curve
from gpuselect.plots.comparison import plot_comparison
from gpuselect.plots.heat_map import plot_heat_map
from gpuselect.plots.paths import plot_regularization_path
from gpuselect.plots.roc import plot_roc_curve
from gpuselect.plots.validation import plot_validation_curve
from gpuselect.report.page import write_report
from gpuselect.resampling.bootstrap import Bootstrap
from gpuselect.saving.archive import load, save
from gpuselect.search.curves import learning_curve, validation_curve
from gpuselect.search.searches import GridSearchCV, RandomizedSearchCV
from gpuselect.search.validation import cross_val_predict, cross_val_score, cross_validate
from gpuselect.selection.procedure import select
from gpuselect.selection.result import Selection
from gpuselect.tables.reading import read_table
from gpuselect.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from gpuselect.trees.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from gpuselect.trees.random_forest import RandomForestClassifier, RandomForestRegressor
from gpuselect.tuned.lasso import ElasticNetCV, LassoCV
from gpuselect.tuned.logistic import LogisticRegressionCV
from gpuselect.tuned.ridge import RidgeCV
from gpuselect.uncertainty.metric import bootstrap_metric
from gpuselect.uncertainty.score import bootstrap_score

__version__ = "0.2.2"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "Bootstrap",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DeviceError",
    "ElasticNet",
    "ElasticNetCV",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GridSearchCV",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "ModelFileError",
    "NotSupportedError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomizedSearchCV",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "Selection",
    "bootstrap_metric",
    "bootstrap_score",
    "compare",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "load",
    "plot_boosting_curve",
    "plot_comparison",
    "plot_heat_map",
    "plot_regularization_path",
    "plot_roc_curve",
    "plot_validation_curve",
    "read_table",
    "save",
    "select",
    "show_config",
    "validation_curve",
    "write_report",
]
