"""The default classifier.

It answers two questions apart: `boundary` gives the likeliest class, and `typicality` says whether
a row fits a class at all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from covaria.core.arrays.blocks import on_device_of, to_host
from covaria.core.arrays.threads import spans
from covaria.core.covariance.tail import Law
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import BlockFunction
from covaria.core.types import Array, Flags, Floats, Integers
from covaria.core.wording import count_of
from covaria.models.auto.boundary.blend import Blend, fit_blend
from covaria.models.auto.boundary.choice import choose
from covaria.models.auto.typicality import (
    DescriptionMethod,
    Strangeness,
    fit_typicality,
    tuned_description,
)
from covaria.models.classifier import Classifier, Evidence, check_alpha, zeroed_where
from covaria.models.gaussian import Gaussian
from covaria.models.lda import LDAMethod
from covaria.models.method import Method, Passes, complete, together
from covaria.models.pipeline import measured, references
from covaria.models.priors import Priors, describe_priors, priors_for
from covaria.models.tuning.left_out import affords_own_covariances
from covaria.models.tuning.validation_set import FITTED_ROWS, ValidationSet
from covaria.steps.scale import SCALE_NAMES, Scales, choose_scales


@record("auto", "priors random_state chooses_scale")
@dataclass(frozen=True)
class AutoMethod(Method["AutoModel"]):
    name, title = "auto", "a blend of discriminant classifiers"
    has_boundary: ClassVar[bool] = True
    needs_rivals, hides_far_cells = False, True

    priors: Priors = None
    random_state: int | None = 0
    chooses_scale: bool = True

    @property
    def tunes(self) -> bool:
        return True

    def pools(self, class_count: int, width: int) -> bool:
        return not affords_own_covariances(class_count, width, width)

    def for_accuracy(self) -> "AutoMethod":
        if not self.has_boundary:
            return self
        return _BoundaryMethod(self.priors, self.random_state, self.chooses_scale)

    def description(self, validation: ValidationSet, values: Floats) -> DescriptionMethod:
        return tuned_description(validation, values)

    def within(self, width: int) -> Method[Any]:
        return LDAMethod(self.priors)

    def fit(self, summary: Summary) -> "AutoModel":
        return complete(self.passes(summary), lambda measure: measure(summary.sample))

    def passes(self, summary: Summary) -> Passes["AutoModel"]:
        if summary.row_count < 3:
            raise InputError(
                f"With {count_of(summary.row_count, 'sample')}, there is no spread to learn. Give "
                f"3 rows or more."
            )
        moments, sample = summary.moments, references((), summary.sample)
        has_rivals = self.has_boundary and len(moments.counts) > 1
        priors = priors_for(self.priors, moments) if has_rivals else np.ones(len(moments.counts))
        validation = ValidationSet.of(sample, priors, self.random_state)
        scales = Scales.plain(sample.width)
        if self.chooses_scale:
            scales = choose_scales(validation.rows).eased(validation.rows)
        fits: list[Passes[Any]] = [_described(self, summary, validation, scales)]
        if has_rivals:
            shares = choose(validation, scales if self.chooses_scale else None, summary)
            fits.append(fit_blend(summary, shares))
        if summary.is_whole:
            fitted = complete(together(*fits), lambda measure: measure(summary.sample))
        else:
            fitted = yield from together(*fits)
        return AutoModel(self, moments, fitted[1] if has_rivals else None, scales, *fitted[0])


class _BoundaryMethod(AutoMethod):
    def description(self, validation: ValidationSet, values: Floats) -> DescriptionMethod:
        """The quickest to fit, with no tuning: one diagonal covariance."""
        return DescriptionMethod(1.0, 1.0)


def _described(
    auto: AutoMethod, summary: Summary, validation: ValidationSet, scales: Scales
) -> Passes[Any]:
    rows = scales.references(validation.rows)
    method = auto.description(validation, rows.values)
    if summary.is_whole and summary.row_count <= FITTED_ROWS:
        # Duplicates count once, to prevent leakage.
        rows = replace(rows, weights=rows.frequencies / validation.removed)
        summary = method.summarise(rows, is_all=True)
    else:
        summary = yield partial(measured, [scales], method.summarise)
    return fit_typicality(method, summary)


@record("novelty", "priors random_state chooses_scale alpha")
@dataclass(frozen=True)
class NoveltyMethod(AutoMethod):
    """Typicality alone, with the limit that is saved along with it."""

    has_boundary = False

    alpha: float = 0.01

    def __post_init__(self) -> None:
        check_alpha(self.alpha)


@record("auto model", "method moments boundary scales description strangeness")
@dataclass(frozen=True, eq=False)
class AutoModel(Classifier):
    """Scores come from `boundary`; distances, typicality and blame from `description`."""

    boundary: Blend | None  # None where only typicality is wanted, or possible
    scales: Scales
    description: Gaussian  # of the scaled columns
    strangeness: Strangeness | None = None  # without it, typicality is read from the distance

    def _scaled(self, values: Array) -> Array:
        if self.scales.is_plain:
            return values
        return on_device_of(self.scales.apply(to_host(values)), values)

    def _measured(self, values: Array) -> Evidence:
        """The description's evidence, with the strangeness in place of the squares."""
        scaled = self._scaled(to_host(values).astype(np.float64, copy=False))
        found = self.description.evidence(scaled)
        return found if self.strangeness is None else self.strangeness.applied(found, scaled)

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        _refuse_empty_rows(values)
        if self.boundary is None:
            scores = on_device_of(self._measured(values).scores, values)
        else:
            scores = on_device_of(self.boundary.scores(values, self.moments), values)
        return scores if finish is None else finish(scores)

    def _by_blocks(self, values: Array, figures: Callable[[Evidence], Floats]) -> Array:
        _refuse_empty_rows(values)
        parts = spans(values.shape[0], max(4096, 2**21 // values.shape[1]))
        found = [figures(self._measured(values[part, ...])) for part in parts]
        return on_device_of(np.concatenate(found), values)

    def distances(self, values: Array, squares: Array = None) -> Array:
        return self._by_blocks(values, lambda found: found.distances)

    def mahalanobis(self, values: Array) -> Array:
        return self._by_blocks(values, lambda found: found.squares)

    def typicality(self, values: Array) -> Array:
        return self._by_blocks(
            values, lambda found: zeroed_where(found.excluded, found.law.typicality(found.squares))
        )

    def laws(self, values: Floats) -> Law:
        return (self.strangeness or self.description).law

    def outside(self, values: Array) -> Flags | None:
        return self.description.outside(self._scaled(values))

    def by_distance(self) -> Self:
        return replace(self, strangeness=None)

    def fenced(self, fences: Floats) -> Self:
        return replace(self, description=self.description.fenced(self.scales.apply(fences)))

    def evidence(self, values: Floats) -> Evidence:
        found = self._measured(values)
        if self.boundary is None:
            return found
        scores, usable = np.full(found.scores.shape, np.nan), ~np.isnan(found.scores[:, 0])
        scores[usable] = self.boundary.scores(values[usable], self.moments)
        return replace(found, scores=scores)

    def gradients(self, values: Floats, codes: Integers) -> tuple[Floats, Floats]:
        return self.description.gradients(self._scaled(values), codes)

    def contributions(self, values: Floats, codes: Integers) -> Floats:
        return self.description.contributions(self._scaled(values), codes)

    def deviations(self, values: Floats, codes: Integers) -> Floats:
        return self.description.deviations(self._scaled(values), codes)

    @property
    def column_deviations(self) -> Floats:
        return self.description.column_deviations

    def calibrated(self, codes: Integers, distances: Floats, weights: Floats | None = None) -> Self:
        description = self.description.calibrated(codes, distances, weights)
        return replace(self, description=description, strangeness=None)

    def describe(self) -> list[str]:
        amounts, scale = self.description.settings(), self.scales.in_words()
        if self.boundary and scale in (vote.view_in_words() for vote in self.boundary.votes):
            scale = "the same scales"
        shape = "one covariance"
        if amounts["pooling"] < 1:
            shape = f"a covariance for each class, pooled by {amounts['pooling']:.2g}"
        shrunk = f", shrunk by {amounts['shrinkage']:.2g}" if amounts["shrinkage"] >= 1e-3 else ""
        law = "a scaled F law"
        if self.strangeness or self.description.law.ranks:
            law = "the ranks of held-out rows (Vovk et al. 2005), with a Pareto tail (Hill 1975)"
        if self.strangeness and self.strangeness.background:
            shrunk += ", were joined with relative distances (Ren et al. 2021)"
        typicality = (
            f"Mahalanobis distances were measured {f'on {scale}, ' if scale else ''}with {shape}"
            f"{shrunk}, and were turned into typicalities by {law}."
        )
        if self.boundary is None:
            return [typicality]
        return [*self.boundary.describe(), describe_priors(vars(self.method)["priors"]), typicality]

    def settings(self) -> dict[str, Any]:
        amounts = self.description.settings()
        columns = np.flatnonzero(self.scales.kinds).tolist()
        scales = {self.moments.names[at]: SCALE_NAMES[self.scales.kinds[at]] for at in columns}
        boundary = {} if self.boundary is None else self.boundary.settings()
        return amounts | boundary | {"scales": scales, "typicality_model": amounts}


def _refuse_empty_rows(values: Array) -> None:
    for row in np.flatnonzero(np.isnan(to_host(values[:, 0]))).tolist():
        if np.isnan(to_host(values[row, ...])).all():
            raise InputError(f"Row {row} has no value but NaN. Leave it out, or use `assign`.")
