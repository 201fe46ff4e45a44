"""The classes and functions that a file may name. Nothing else is ever imported or built.

A name is for ever. It says nothing of where gpuselect keeps a class, so classes may move.
"""

from collections.abc import Iterable
from importlib import import_module
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from gpuselect.backend.coding import Column
from gpuselect.comparison.table import Comparison, Omnibus, Row
from gpuselect.ensemble.adaboost.committees import Committee
from gpuselect.ensemble.bagging.family import Bag
from gpuselect.ensemble.gradient.chain import Boosted
from gpuselect.resampling.record import SplitRecord
from gpuselect.search.plan import Plan
from gpuselect.selection import columns
from gpuselect.selection.features import Layout
from gpuselect.selection.findings import Finding
from gpuselect.selection.preparation import Preparation
from gpuselect.selection.refitting import HeldOut
from gpuselect.selection.result import Selection
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.structure import TreeStructure
from gpuselect.uncertainty.intervals import Interval

# What fitted models are made of. The estimators themselves go by their public names.
_PARTS: dict[str, type] = {
    "bag": Bag,
    "boosted": Boosted,
    "coded column": Column,
    "committee": Committee,
    "comparison": Comparison,
    "comparison omnibus": Omnibus,
    "comparison row": Row,
    "forest": Forest,
    "interval": Interval,
    "plan": Plan,
    "selection": Selection,
    "selection column": columns.Column,
    "selection finding": Finding,
    "selection held out": HeldOut,
    "selection layout": Layout,
    "selection preparation": Preparation,
    "shares": Shares,
    "split record": SplitRecord,
    "tree structure": TreeStructure,
}

# Of these modules, the public estimators, splitters, kernels and ufuncs.
_MODULES = {"gpuselect", "numpy", "scipy.special"} | {
    f"sklearn.{name}"
    for name in """
        calibration cluster compose covariance cross_decomposition decomposition
        discriminant_analysis dummy ensemble feature_extraction feature_extraction.text
        feature_selection frozen gaussian_process gaussian_process.kernels impute isotonic
        kernel_approximation kernel_ridge linear_model manifold mixture model_selection multiclass
        multioutput naive_bayes neighbors neural_network pipeline preprocessing random_projection
        semi_supervised svm tree
    """.split()  # noqa: SIM905
}
# Of these, every public function too. All of them only compute.
_FUNCTION_MODULES = {
    "sklearn.metrics",
    "sklearn.metrics.cluster",
    "sklearn.metrics.pairwise",
    "sklearn.feature_selection",
}
_LOSSES = """
    AbsoluteError HalfBinomialLoss HalfGammaLoss HalfMultinomialLoss HalfPoissonLoss
    HalfSquaredError HalfTweedieLoss HalfTweedieLossIdentity HuberLoss PinballLoss
"""
_OTHERS = {
    "builtins": "bool float int object str",
    "numpy": "asarray clip max mean median min nan_to_num ravel round std sum",
    "sklearn._loss._loss": f"Cy{' Cy'.join(_LOSSES.split())}",
    "sklearn._loss.link": "IdentityLink Interval LogitLink LogLink MultinomialLogit",
    "sklearn._loss.loss": _LOSSES,
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.impute._iterative": "IterativeImputer _ImputerTriplet",
    "sklearn.linear_model._sgd_fast": "Hinge ModifiedHuber SquaredHinge",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._scorer": "negative_likelihood_ratio positive_likelihood_ratio",
    "sklearn.neighbors": "BallTree KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
}

# The kept files show that these open in every supported scikit-learn, so they need no warning.
STEADY = {
    "sklearn.compose.ColumnTransformer",
    "sklearn.compose.TransformedTargetRegressor",
    "sklearn.dummy.DummyClassifier",
    "sklearn.dummy.DummyRegressor",
    "sklearn.impute.SimpleImputer",
    "sklearn.pipeline.Pipeline",
    "sklearn.preprocessing.FunctionTransformer",
    "sklearn.preprocessing.OneHotEncoder",
    "sklearn.preprocessing.StandardScaler",
    "sklearn.preprocessing.TargetEncoder",
}


class Names:
    def __init__(self, trusted: Iterable[Any]) -> None:
        """A trusted thing goes by its name alone, since a notebook's class may move to a module."""
        self._things = dict(_PARTS)
        for thing in trusted:
            if not hasattr(thing, "__qualname__"):
                raise TypeError(f"trusted takes classes and functions themselves; got {thing!r}.")
            if self._things.setdefault(f"trusted {thing.__qualname__}", thing) is not thing:
                raise ValueError(f"Two trusted things have the name {thing.__qualname__}.")
        self._names = {id(t): name for name, t in self._things.items() if "<lambda>" not in name}

    def find(self, name: str) -> Any:
        """The class or function with this name, or None."""
        return self._things.get(name) or _find_in_libraries(name)

    def name_of(self, thing: Any) -> str | None:
        # Libraries come first, so that trusting one of their classes changes nothing.
        home = getattr(thing, "__module__", None) or "scipy.special"  # its ufuncs name no module
        public = takewhile(lambda part: not part.startswith("_"), home.split("."))
        for module in home, ".".join(public), home.partition(".")[0]:
            name = f"{module}.{getattr(thing, '__name__', '')}"
            if _find_in_libraries(name) is thing:
                return name
        return self._names.get(id(thing))


def _find_in_libraries(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    if attribute in _OTHERS.get(module, "").split():
        return getattr(import_module(module), attribute, None)
    if module not in _MODULES | _FUNCTION_MODULES or attribute.startswith("_"):
        return None
    found = import_module(module)
    thing = getattr(found, attribute) if attribute in vars(found) else None
    if isinstance(thing, type):
        is_part = any(hasattr(thing, method) for method in ("get_n_splits", "is_stationary"))
        return thing if is_part or issubclass(thing, BaseEstimator | np.number) else None
    is_pure = module in _FUNCTION_MODULES and getattr(thing, "__module__", "").startswith(module)
    return thing if is_pure or isinstance(thing, np.ufunc) else None
