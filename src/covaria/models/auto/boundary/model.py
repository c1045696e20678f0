"""A blend of boundaries: the weighted mean of their calibrated probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.records import record
from covaria.core.scoring.kernel import BlockFunction, Linear, map_rows
from covaria.core.types import Array, Floats
from covaria.core.wording import count_of, in_words
from covaria.models.gaussian import Gaussian
from covaria.models.pipeline import transformed
from covaria.models.tuning.probabilities import Calibration
from covaria.steps.scale import Scales
from covaria.steps.similarities import Similarities
from covaria.steps.step import Transform

BLOCK_VALUES, LEAST_BLOCK = 2**17, 16
# The decays of a block of rows, by their prototypes, which the two curves share.
Known = dict[int, tuple[Floats, Floats]]
# The gaps of a row are drawn in so many pairs, under each class that has at least this chance.
DRAWN_PAIRS, LEAST_DRAWN = 4, 1e-3
VIEWS = {
    "none": "the values as they are",
    "snv": "standard normal variates",
    "d1,snv": "standard normal variates of the first derivative",
    "d2,snv": "standard normal variates of the second derivative",
}


@record("curve", "similarities fit odds:calibration")
@dataclass(frozen=True, eq=False)
class Curve:
    similarities: Similarities
    fit: Linear
    calibration: Calibration

    def probabilities(self, values: Floats, known: Known) -> Floats:
        if (key := id(self.similarities.prototypes)) not in known:
            known[key] = self.similarities.decays(values)
        return self.calibration.probabilities(
            map_rows(self.similarities.of_decays(*known[key]), self.fit).T
        )


@record("vote", "share view transforms gaussian offsets odds:calibration curve")
@dataclass(frozen=True, eq=False)
class Vote:
    """One boundary. Where it is a curve, the Gaussian model only stands in for gaps."""

    share: float
    view: str
    transforms: tuple[Transform, ...]
    gaussian: Gaussian  # of the transformed columns
    offsets: Floats  # on its scores; zero unless it comes from a file of format 2
    calibration: Calibration
    curve: Curve | None

    def probabilities(self, values: Floats, known: Known) -> Floats:
        """Classes by rows."""
        values = transformed(self.transforms, values)
        has_gaps = np.isnan(values).any(axis=1)
        if not has_gaps.any():
            return self._of_complete(values, known)
        found = np.empty((len(self.calibration.priors), len(values)))
        found[:, has_gaps] = self._of_incomplete(values[has_gaps])
        if not has_gaps.all():
            found[:, ~has_gaps] = self._of_complete(values[~has_gaps], known)
        return found

    def _of_complete(self, values: Floats, known: Known) -> Floats:
        if self.curve:
            return self.curve.probabilities(values, known)
        return self.calibration.probabilities((self.gaussian.scores(values) + self.offsets).T)

    def _of_incomplete(self, values: Floats) -> Floats:
        offsets = self.offsets * np.isfinite(values).mean(axis=1, keepdims=True)
        chances = self.calibration.probabilities(
            (self.gaussian.marginal_scores(values) + offsets).T
        )
        if not self.curve:
            return chances
        total = chances * (chances < LEAST_DRAWN)
        for code, chance in enumerate(chances):
            if len(rows := np.flatnonzero(chance >= LEAST_DRAWN)):
                for drawn in self.gaussian.marginals.drawn(values[rows], code, DRAWN_PAIRS):
                    total[:, rows] += (
                        self.curve.probabilities(drawn, {}) * chance[rows] / (2 * DRAWN_PAIRS)
                    )
        return total

    def settings(self) -> dict[str, Any]:
        amounts = self.gaussian.settings()
        kind = "linear" if amounts["pooling"] == 1 else "quadratic"
        if self.curve:
            kind, amounts = "curved", {"prototypes": len(self.curve.similarities.prototypes)}
        return {"boundary": kind, "share": self.share, "transform": self.view, **amounts}

    def in_words(self) -> str:
        found = self.settings()
        if self.curve:
            manner = "smooth" if self.curve.similarities.is_smooth else "sharp"
            return (
                f"a {manner} curved boundary through {count_of(found['prototypes'], 'prototype')}"
            )
        pooling = f"pooled by {found['pooling']:.2g} and " if found["pooling"] < 1 else ""
        return f"a {found['boundary']} discriminant {pooling}shrunk by {found['shrinkage']:.2g}"

    def view_in_words(self) -> str:
        first = self.transforms[0] if self.transforms else None
        return first.in_words() if isinstance(first, Scales) else VIEWS[self.view]


@record("boundary", "votes")
@dataclass(frozen=True, eq=False)
class Boundary:
    votes: tuple[Vote, ...]  # the largest share first

    def scores(self, values: Array, finish: BlockFunction | None = None) -> Array:
        """The logarithms of the probabilities. A row with gaps is judged on its other cells."""
        moments = self.votes[0].gaussian.moments
        count, class_count = values.shape[0], len(moments.counts)
        curves = [len(vote.curve.similarities.prototypes) for vote in self.votes if vote.curve]
        scores = np.empty((count, class_count))
        widest = max(moments.width, class_count, *curves)

        def fill(part: slice) -> None:
            block = to_host(values[part, ...]).astype(np.float64, copy=False)
            if np.isinf(block).any():
                whole = to_host(values)
                refuse_non_finite(np.where(np.isnan(whole), 0, whole), moments.features)
            known: Known = {}
            total: Any = sum(vote.share * vote.probabilities(block, known) for vote in self.votes)
            with np.errstate(divide="ignore"):
                scores[part] = np.log(total).T

        # Wide rows need long blocks, to repay reading the model's matrices.
        step = max(LEAST_BLOCK, min(moments.width, 512), BLOCK_VALUES // widest)
        in_parallel(fill, spans(count, step), 100 * count * widest)
        return scores if finish is None else finish(scores)

    def describe(self) -> list[str]:
        by_view: dict[str, list[str]] = {}
        for vote in self.votes:
            share = f" ({vote.share:.0%})" if len(self.votes) > 1 else ""
            by_view.setdefault(vote.view_in_words(), []).append(vote.in_words() + share)
        parts = "; ".join(f"{in_words(votes)}, on {view}" for view, votes in by_view.items())
        blend = "a blend of " if len(self.votes) > 1 else ""
        is_curved = any(vote.curve for vote in self.votes)
        curves = (
            "curves were kernel ridge regressions (Williams and Seeger 2001), " if is_curved else ""
        )
        return [
            f"Held-out rows chose {blend}{parts}.",
            f"Discriminants were regularised (Friedman 1989), {curves}"
            "and probabilities were calibrated on the held-out rows (Guo et al. 2017).",
        ]

    def settings(self) -> dict[str, Any]:
        """The pooling, shrinkage and transform are those of the boundary that counts most."""
        first, boundaries = self.votes[0], [vote.settings() for vote in self.votes]
        return first.gaussian.settings() | {"transform": first.view, "boundaries": boundaries}
