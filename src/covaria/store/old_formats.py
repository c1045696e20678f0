"""Read the records of model formats 1 to 3 as those of the current format."""

from collections.abc import Callable
from typing import Any

from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import MatrixScatter, RowScatter
from covaria.models.pipeline import Pipeline
from covaria.models.projected import ProjectedMethod
from covaria.steps.log import Log, Logarithms
from covaria.steps.projections import Axes, BestColumns, Components
from covaria.store.saved import Saved
from covaria.store.tree import build
from covaria.tables.columns.features import Preparation

RENAMED_RECORDS = {
    "Frame": "standardiser",
    "GroupedModel": "grouped model",
    "GroupedRecipe": "grouped",
    "HeldOut": "held-out distances",
    "LDARecipe": "lda",
    "Linear": "linear map",
    "LinearModel": "linear model",
    "Metric": "metric",
    "PCARecipe": "pca",
    "PrincipalComponents": "principal components",
    "PrototypeModel": "prototype model",
    "PrototypeRecipe": "prototypes",
    "QDARecipe": "qda",
    "QuadraticModel": "quadratic model",
    "ReducedModel": "projected model",
    "RowSpan": "row span",
    "Rows": "rows",
    "SebestyenModel": "sebestyen model",
    "SebestyenRecipe": "sebestyen",
    "Tail": "F law",
    "TunedRecipe": "rda",
}
RENAMED_KEYS = {
    "cells": "clusters",
    "frame": "standardiser",
    "recipe": "method",
    "reduction": "projection",
    "saved_tail": "law",
}


def build_from_format_1(name: str, fields: dict[str, Any]) -> Any:
    if name in RESHAPED:
        return RESHAPED[name](**fields)
    return build(RENAMED_RECORDS[name], {RENAMED_KEYS.get(k, k): v for k, v in fields.items()})


def _moments(squares: Any, scatter: Any, rows: Any, **rest: Any) -> Moments:
    held = MatrixScatter(scatter) if rows is None else RowScatter(rows, rest["means"], squares)
    return Moments(scatter=held, **rest)


def _reduced(inner: Any, to: str, wanted: Any) -> ProjectedMethod:
    steps: dict[str, Any] = {"components": Components, "axes": Axes, "columns": BestColumns}
    return ProjectedMethod(steps[to](wanted), inner)


def _saved(recipe: Any, moments: Moments, model: Any, preparation: Any, classes: Any) -> Saved:
    """Logarithms were a flag of the preparation, and each projection wrapped the method."""
    takes_log = preparation is not None and preparation.pop("log")
    steps: list[Any] = [Log()] if takes_log else []
    while isinstance(recipe, ProjectedMethod):
        steps.append(recipe.step)
        recipe = recipe.inner
    transforms = (Logarithms(preparation["substitutes"]),) if takes_log else ()
    fit = (recipe and Pipeline(recipe, tuple(steps)), transforms, moments, model)
    columns = preparation and Preparation(**preparation)
    return Saved(*fit, moments.features, moments.width, columns, classes)


RESHAPED: dict[str, Callable[..., Any]] = {
    "Moments": _moments,
    "Preparation": dict,
    "ReducedRecipe": _reduced,
    "Saved": _saved,
}


# Fields that later formats dropped, since no answer depends on them.
DROPPED_IN_FORMAT_3 = {"auto model": "strays", "boundary": "method", "cleaner": "screen"}


def build_from_format_2(name: str, fields: dict[str, Any]) -> Any:
    if name == "boundary method":
        return None
    fields.pop(DROPPED_IN_FORMAT_3.get(name, ""), None)
    return build_from_format_3(name, fields)


def build_from_format_3(name: str, fields: dict[str, Any]) -> Any:
    """In format 3, a vote held a discriminant's fields, and an optional curved boundary."""
    if name == "description":
        del fields["is_spectrum"]  # The model's metric holds its effect.
    if name == "vote":
        parts = {key: fields.pop(key) for key in ("gaussian", "odds", "offsets")}
        discriminant, curve = build("discriminant", parts), fields.pop("curve")
        fields |= {"boundary": curve or discriminant, "guide": curve and discriminant}
    return build(name, fields)
