"""Names for the table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sklearn.pipeline import Pipeline


def name_models(models: Any) -> dict[str, Any]:
    """`models` is a mapping or a data frame, a list of models or of named ones, or one search."""
    if hasattr(models, "fit"):
        models = [models]
    if not isinstance(models, Iterable) or isinstance(models, str):
        raise ValueError(f"models must be a dict, a list or a fitted search; got {models!r}.")
    pairs = list(models.items()) if hasattr(models, "items") else _with_names(list(models))
    if not pairs:
        raise ValueError("There are no models to compare.")
    names = distinct([str(name) for name, _ in pairs])
    return {name: model for name, (_, model) in zip(names, pairs, strict=True)}


def _with_names(models: list[Any]) -> list[tuple[Any, Any]]:
    if all(isinstance(one, tuple) and len(one) == 2 and hasattr(one[1], "fit") for one in models):
        return models
    kinds = list(map(_kind, models))
    return [
        (
            " ".join(repr(model).split()) if kinds.count(kind) > 1 and _is_plain(model) else kind,
            model,
        )
        for kind, model in zip(kinds, models, strict=True)
    ]


def _is_plain(model: Any) -> bool:
    return hasattr(model, "fit") and _kind(model) == type(model).__name__


def _kind(model: Any) -> str:
    if isinstance(model, Pipeline):
        return f"{_kind(model.steps[-1][1])} pipeline"
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        return f"{_kind(model.estimator)} search"
    return type(model).__name__ if hasattr(model, "fit") else "model"


def distinct(names: Sequence[str]) -> list[str]:
    """Names that repeat get their place in the list."""
    counts = Counter(names)
    if len(counts) == len(names):
        return list(names)
    return distinct([name + f" #{i}" * (counts[name] > 1) for i, name in enumerate(names, 1)])


def measure_name(scoring: Any) -> str:
    return scoring if isinstance(scoring, str) else "score"
