"""A blend of boundaries: the weighted mean of their calibrated probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import to_host
from covaria.core.arrays.inputs import refuse_non_finite
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Array, Floats
from covaria.core.wording import in_words
from covaria.models.auto.boundary.discriminant import GaussianBoundary
from covaria.models.auto.boundary.interface import Boundary, Candidate
from covaria.models.method import Passes, together
from covaria.models.pipeline import transformed
from covaria.steps.scale import Scales
from covaria.steps.step import Transform

BLOCK_VALUES, LEAST_BLOCK = 2**17, 16
VIEWS = {
    "none": "the values as they are",
    "snv": "standard normal variates",
    "d1,snv": "standard normal variates of the first derivative",
    "d2,snv": "standard normal variates of the second derivative",
}


@record("vote", "share view transforms boundary guide")
@dataclass(frozen=True, eq=False)
class Vote:
    share: float
    view: str
    transforms: tuple[Transform, ...]
    boundary: Boundary
    guide: (
        GaussianBoundary | None
    )  # imputes missing values, for a boundary that needs complete rows

    def probabilities(self, values: Floats) -> Floats:
        """Classes by rows."""
        values = transformed(self.transforms, values)
        has_gaps = np.isnan(values).any(axis=1)
        if not has_gaps.any():
            return self.boundary.probabilities(values)
        if self.guide:
            some = self.guide.averaged_over_gaps(self.boundary, values[has_gaps])
        else:
            some = self.boundary.probabilities(values[has_gaps])
        found = np.empty((len(some), len(values)))
        found[:, has_gaps] = some
        if not has_gaps.all():
            found[:, ~has_gaps] = self.boundary.probabilities(values[~has_gaps])
        return found

    def view_in_words(self) -> str:
        first = self.transforms[0] if self.transforms else None
        return first.in_words() if isinstance(first, Scales) else VIEWS[self.view]


@record("boundary", "votes")
@dataclass(frozen=True, eq=False)
class Blend:
    votes: tuple[Vote, ...]  # the largest share first

    def scores(self, values: Array, moments: Moments) -> Floats:
        """The logarithms of the probabilities. `moments` are those of the references."""
        count, class_count = values.shape[0], len(moments.counts)
        scores = np.empty((count, class_count))
        widest = max(moments.width, class_count)

        def fill(part: slice) -> None:
            block = to_host(values[part, ...]).astype(np.float64, copy=False)
            if np.isinf(block).any():
                whole = to_host(values)
                refuse_non_finite(np.where(np.isnan(whole), 0, whole), moments.features)
            total: Any = sum(vote.share * vote.probabilities(block) for vote in self.votes)
            with np.errstate(divide="ignore"):
                scores[part] = np.log(total).T

        # Wide rows need long blocks, to amortise reading the model's matrices.
        step = max(LEAST_BLOCK, min(moments.width, 512), BLOCK_VALUES // widest)
        in_parallel(fill, spans(count, step), 100 * count * widest)
        return scores

    def describe(self) -> list[str]:
        by_view: dict[str, list[str]] = {}
        for vote in self.votes:
            share = f" ({vote.share:.0%})" if len(self.votes) > 1 else ""
            by_view.setdefault(vote.view_in_words(), []).append(vote.boundary.in_words() + share)
        parts = "; ".join(f"{in_words(votes)}, on {view}" for view, votes in by_view.items())
        blend = "a blend of " if len(self.votes) > 1 else ""
        methods = in_words(dict.fromkeys(vote.boundary.citation for vote in self.votes))
        return [
            f"Held-out rows chose {blend}{parts}.",
            f"The boundaries came from {methods}. Probabilities were calibrated on the "
            "held-out rows (Guo et al. 2017).",
        ]

    def settings(self) -> dict[str, Any]:
        """The pooling, shrinkage and transform are those of the boundary that counts most."""
        first = self.votes[0]
        amounts = (first.guide or first.boundary).settings()
        return {key: amounts[key] for key in ("pooling", "shrinkage")} | {
            "transform": first.view,
            "boundaries": [
                vote.boundary.settings() | {"share": vote.share, "transform": vote.view}
                for vote in self.votes
            ],
        }


def fit_blend(summary: Summary, shares: dict[Candidate, float]) -> Passes[Blend]:
    """The chosen boundaries, fitted to all the rows in at most one more pass."""
    needed = [*dict.fromkeys([*shares, *(each.guide for each in shares if each.guide)])]
    fits = yield from together(*(each.fit(summary) for each in needed))
    fitted: dict[Candidate | None, Any] = dict(zip(needed, fits, strict=True))
    votes = (
        Vote(share, each.view.name, each.view.transforms, fitted[each], fitted.get(each.guide))
        for each, share in shares.items()
    )
    return Blend(tuple(votes))
