"""The blend of boundaries that was chosen: its fit to all the rows, and its probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import spans
from covaria.core.lazy import cached_property
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import BlockFunction, Linear, map_rows
from covaria.core.types import Array, Floats
from covaria.core.wording import count_of, in_words
from covaria.models.auto.boundary.choice import Candidate, choose
from covaria.models.auto.boundary.gaussians import fit_gaussian
from covaria.models.auto.boundary.jury import jury_for
from covaria.models.auto.boundary.odds import Odds
from covaria.models.gaussian import Gaussian
from covaria.models.incomplete import Marginals
from covaria.models.method import Method, Passes, complete
from covaria.models.pipeline import measured, references, transformed
from covaria.models.priors import Priors, describe_priors, priors_for
from covaria.models.rda.tuning import is_too_large
from covaria.steps.scale import Scales
from covaria.steps.similarities import Similarities
from covaria.steps.step import Transform

BLOCK_VALUES = 2**19
# The gaps of a row are drawn in so many pairs, under each class that has at least this chance.
DRAWN_PAIRS, LEAST_DRAWN = 4, 1e-3
VIEWS = {
    "none": "the values as they are",
    "snv": "standard normal variates",
    "d1,snv": "standard normal variates of the first derivative",
    "d2,snv": "standard normal variates of the second derivative",
}


@record("curve", "similarities fit odds")
@dataclass(frozen=True, eq=False)
class Curve:
    similarities: Similarities
    fit: Linear
    odds: Odds

    def probabilities(self, values: Floats) -> Floats:
        return self.odds.probabilities(map_rows(self.similarities.apply(values), self.fit).T)


@record("vote", "share view transforms gaussian offsets odds curve")
@dataclass(frozen=True, eq=False)
class Vote:
    """One boundary. Where it is a curve, the Gaussian model only stands in for gaps."""

    share: float
    view: str
    transforms: tuple[Transform, ...]
    gaussian: Gaussian  # of the transformed columns
    offsets: Floats  # on its scores, for the errors of the class means
    odds: Odds
    curve: Curve | None

    @cached_property
    def _marginals(self) -> Marginals:
        return Marginals(self.gaussian)

    def probabilities(self, values: Floats) -> Floats:
        """Classes by rows."""
        values = transformed(self.transforms, values)
        has_gaps = np.isnan(values).any(axis=1)
        if not has_gaps.any():
            return self._of_complete(values)
        found = np.empty((len(self.odds.priors), len(values)))
        found[:, has_gaps] = self._of_incomplete(values[has_gaps])
        if not has_gaps.all():
            found[:, ~has_gaps] = self._of_complete(values[~has_gaps])
        return found

    def _of_complete(self, values: Floats) -> Floats:
        if self.curve:
            return self.curve.probabilities(values)
        return self.odds.probabilities((self.gaussian.scores(values) + self.offsets).T)

    def _of_incomplete(self, values: Floats) -> Floats:
        offsets = self.offsets * np.isfinite(values).mean(axis=1, keepdims=True)
        chances = self.odds.probabilities((self._marginals.scores(values) + offsets).T)
        if not self.curve:
            return chances
        total = chances * (chances < LEAST_DRAWN)
        for code, chance in enumerate(chances):
            if len(rows := np.flatnonzero(chance >= LEAST_DRAWN)):
                for drawn in self._marginals.drawn(values[rows], code, DRAWN_PAIRS):
                    total[:, rows] += (
                        self.curve.probabilities(drawn) * chance[rows] / (2 * DRAWN_PAIRS)
                    )
        return total

    def settings(self) -> dict[str, Any]:
        dials = self.gaussian.settings()
        kind = "linear" if dials["pooling"] == 1 else "quadratic"
        if self.curve:
            kind, dials = "curved", {"prototypes": len(self.curve.similarities.prototypes)}
        return {"boundary": kind, "share": self.share, "transform": self.view, **dials}

    def in_words(self) -> str:
        found = self.settings()
        if self.curve:
            manner = "smooth" if self.curve.similarities.is_smooth else "sharp"
            return (
                f"a {manner} curved boundary through {count_of(found['prototypes'], 'prototype')}"
            )
        pooling = f"pooled by {found['pooling']:g} and " * (found["pooling"] < 1)
        return f"a {found['boundary']} discriminant {pooling}shrunk by {found['shrinkage']:.2g}"

    def view_in_words(self) -> str:
        first = self.transforms[0] if self.transforms else None
        return first.in_words() if isinstance(first, Scales) else VIEWS[self.view]


@record("boundary", "method votes")
@dataclass(frozen=True, eq=False)
class Boundary:
    method: "BoundaryMethod"
    votes: tuple[Vote, ...]  # the largest share first

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        """The logarithms of the probabilities. A row with gaps is judged on its other cells."""
        moments = self.votes[0].gaussian.moments
        count, class_count = values.shape[0], len(moments.counts)
        curves = [len(vote.curve.similarities.prototypes) for vote in self.votes if vote.curve]
        scores = np.empty((count, class_count))
        for part in spans(count, max(1, BLOCK_VALUES // max(moments.width, class_count, *curves))):
            block = to_host(values[part, ...]).astype(np.float64, copy=False)
            if np.isinf(block).any():
                whole = to_host(values)
                refuse_non_finite(np.where(np.isnan(whole), 0, whole), moments.features)
            total: Any = sum(vote.share * vote.probabilities(block) for vote in self.votes)
            with np.errstate(divide="ignore"):
                scores[part] = np.log(total).T
        return scores if finish is None else finish(scores)

    def describe(self) -> list[str]:
        by_view: dict[str, list[str]] = {}
        for vote in self.votes:
            share = f" ({vote.share:.0%})" * (len(self.votes) > 1)
            by_view.setdefault(vote.view_in_words(), []).append(vote.in_words() + share)
        parts = "; ".join(f"{in_words(votes)}, on {view}" for view, votes in by_view.items())
        blend = "a blend of " * (len(self.votes) > 1)
        return [f"Held-out rows chose {blend}{parts}.", describe_priors(self.method.priors)]

    def settings(self) -> dict[str, Any]:
        """The pooling, shrinkage and transform are those of the boundary that counts most."""
        first, boundaries = self.votes[0], [vote.settings() for vote in self.votes]
        return first.gaussian.settings() | {"transform": first.view, "boundaries": boundaries}


class _Scans(list[Moments]):
    """Moments of several kinds from one pass, which add across batches."""

    def __add__(self, other: Any) -> Any:
        return _Scans(ours + theirs for ours, theirs in zip(self, other, strict=True))


def _scan(measures: Sequence[Callable[[Rows], Moments]], rows: Rows) -> _Scans:
    return _Scans(measure(rows) for measure in measures)


@record("boundary method", "priors random_state chooses_transform")
@dataclass(frozen=True)
class BoundaryMethod(Method[Boundary]):
    name, title = "boundary", "boundaries chosen on held-out rows"

    priors: Priors = None
    random_state: int | None = 0
    chooses_transform: bool = True

    @property
    def tunes(self) -> bool:
        return True

    def pools(self, class_count: int, width: int) -> bool:
        return is_too_large(class_count, width)

    def fit(self, summary: Summary) -> Boundary:
        """What the summary's own moments cannot give is fitted to its sample."""
        return complete(self.passes(summary), lambda measure: measure(summary.sample))

    def passes(self, summary: Summary) -> Passes[Boundary]:
        moments, sample = summary.moments, references((), summary.sample)
        priors = priors_for(self.priors, moments)
        jury = jury_for(sample, moments, priors, self.random_state)
        is_all = summary.is_whole and bool(np.isclose(jury.sizes.sum(), moments.sizes.sum()))
        chosen = choose(jury, self.chooses_transform, is_all)
        measures: dict[Any, Callable[[Rows], Moments]] = {}
        for _, each in chosen:
            name, transforms = each.view[:2]
            pooled = all(c.shape.pooling == 1 for _, c in chosen if c.view.name == name)
            if transforms or (moments.is_pooled and not pooled):
                scan = partial(Moments.of_rows, pooled=pooled)
                measures[name] = partial(measured, transforms, scan)
            if each.bend and not is_all:
                scan = partial(each.bend.regression.measure, scale=moments.weight_scale)
                measures[each] = partial(measured, transforms, scan)
        scan_all = partial(_scan, [*measures.values()])
        totals = scan_all(sample) if summary.is_whole or not measures else (yield scan_all)
        scans = {"none": moments} | dict(zip(measures, totals, strict=True))
        gaussians: dict[int, Gaussian] = {}
        for _, each in chosen:
            if id(each.shape) not in gaussians:
                gaussians[id(each.shape)] = fit_gaussian(scans[each.view.name], *each.shape)
        votes = (
            Vote(
                share,
                *each.view[:2],
                gaussians[id(each.shape)],
                each.relief / moments.sizes.clip(jury.copies),
                replace(each.odds, priors=priors),
                _curve(each, scans),
            )
            for share, each in chosen
        )
        return Boundary(self, tuple(votes))


def _curve(candidate: Candidate, scans: dict[Any, Moments]) -> Curve | None:
    if candidate.bend is None:
        return None
    regression, ridge, fit, odds = candidate.bend
    if candidate in scans:
        fit, _ = next(regression.solutions(scans[candidate], (ridge,)))
    return Curve(regression.similarities, fit, odds)
