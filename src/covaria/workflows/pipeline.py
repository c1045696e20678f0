"""The settings that choose a classifier, and the pipeline that they stand for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from covaria.core.wording import Option, natural_order
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Pipeline
from covaria.models.priors import Priors, priors_by_class
from covaria.models.registry import METHODS
from covaria.steps.binning import Binning
from covaria.steps.clean import Cleaning
from covaria.steps.projections import PLS, Axes, BestColumns, Components
from covaria.steps.scale import Scale
from covaria.workflows.job import method as method_setting
from covaria.workflows.setting import COUNT_OR_SHARE, Kind, count, names_in, one_of
from covaria.workflows.table_job import FitJob

REDUCTIONS: dict[str, Any] = {
    "select": BestColumns,
    "pca": Components,
    "pls": PLS,
    "components": Axes,
}


def _priors(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {str(label): float(weight) for label, weight in given.items()}
    if not isinstance(given, str):
        return tuple(map(float, given))
    if given not in ("equal", "shares", "proportional"):
        _weights(given)
    return given


def _weights(text: str) -> dict[str, float] | list[float]:
    parts = [part.rpartition("=") for part in names_in(text)]
    pairs = [(label.strip(), float(weight)) for label, _, weight in parts]
    return dict(pairs) if all(label for label, _ in pairs) else [weight for _, weight in pairs]


def _amount(given: Any) -> Any:
    """A number, a word such as "auto", or numbers to choose from. The method checks it."""
    try:
        return float(given) if np.ndim(given) == 0 else tuple(given)
    except ValueError:
        return given


PRIORS = Kind(_priors, "'equal', 'shares', or weights such as A=0.7,B=0.3", "P")
AMOUNT = Kind(_amount, "a number from 0 to 1", "X")


class ClassifierJob(FitJob):
    """A job that fits a classifier."""

    method: str = method_setting(
        one_of(*METHODS),
        "Method",
        f"{', '.join(METHODS)}.",
        default="auto",
        choices={
            name: each.title.removeprefix("a ").capitalize()
            for name, each in [*METHODS.items()][1:]
        },
    )
    priors: Any = method_setting(
        PRIORS,
        "Priors",
        "How likely each class is before measuring: equal, shares, or A=0.7,B=0.3.",
        default="equal",
        examples=["equal", "shares"],
    )
    shrinkage: Any = method_setting(AMOUNT, "Shrinkage", "From 0 to 1, as-needed, or auto.")
    pooling: Any = method_setting(AMOUNT, "Pooling", "From 0 (QDA) to 1 (LDA).")
    select: int | None = method_setting(count(1), "Keep only the best columns", hint="a count")
    pca: float | None = method_setting(
        COUNT_OR_SHARE, "First reduce to principal components", hint="a count, or a share"
    )
    pls: int | None = method_setting(count(1), "First reduce to PLS components", hint="a count")
    components: float | None = method_setting(
        COUNT_OR_SHARE, "Discriminant axes to keep", hint="a count, or a share"
    )

    def pipeline(
        self, classes: Callable[[], Sequence[str]]
    ) -> tuple[Pipeline[Classifier], list[str]]:
        """The pipeline, and a notice for each setting that changes the method or does not apply."""
        fixed = {key: getattr(self, key) for key in ("shrinkage", "pooling", *REDUCTIONS)}
        fixed = {key: value for key, value in fixed.items() if value is not None}
        name, steps, notices = self.method, self.steps, []
        if name == "auto":
            steps = (Cleaning(self.clean, random_state=self.seed), *steps)
        if name == "auto" and fixed:
            # PLS-DA is linear. The other settings leave only the regularised discriminant.
            name = "lda" if "pls" in fixed and "pooling" not in fixed else "rda"
            cause, title = Option(next(iter(fixed))), METHODS[name].title
            notices.append(f"With {cause}, the method is {title}, and not the default.")
        if name == "auto" and self.chooses_scale:
            steps = tuple(step for step in steps if step != Scale())
        if name == "auto":
            steps = (*steps, Binning())
        takes = {field.name for field in fields(METHODS[name])}
        given = {k: None if v == "none" else v for k, v in fixed.items() if k not in REDUCTIONS}
        for key in sorted({*given, *(["priors"] if self.priors != "equal" else [])} - takes):
            notices.append(
                f"{Option(key)} does not apply to {Option('method', name)}, and is not used."
            )
        given |= {"priors": self._priors(classes), "random_state": self.seed}
        given["chooses_scale"] = self.chooses_scale
        if name == "lda" and "components" in fixed:
            given |= {"n_components": fixed.pop("components"), "reduced_rank": True}
        method = METHODS[name](**{key: value for key, value in given.items() if key in takes})
        projections = (kind(fixed[key]) for key, kind in REDUCTIONS.items() if key in fixed)
        return Pipeline(method, (*steps, *projections)), notices

    def _priors(self, classes: Callable[[], Sequence[str]]) -> Priors:
        """Equal by default: the size of a reference collection says little about an unknown."""
        if self.priors in ("equal", "shares", "proportional"):
            return "equal" if self.priors == "equal" else None
        weights = _weights(self.priors) if isinstance(self.priors, str) else self.priors
        if isinstance(weights, dict):
            return weights
        known = np.array(classes(), object)
        return priors_by_class(weights, known[natural_order(known)])
