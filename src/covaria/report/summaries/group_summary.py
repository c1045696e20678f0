"""The summary of a grouping: the groups, the evidence for their count, and the rows in doubt."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covaria.core.types import Floats
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.grouping import Grouping
from covaria.fitting.membership import SURE
from covaria.models.mixture.search import RESAMPLES
from covaria.models.mixture.separation import SLIGHT_DEPTH
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    Reportable,
    Section,
    Table,
    Trust,
    chance,
    headlines,
    shown,
)

LISTED_ROWS, NEARBY_COUNTS = 5000, 3
# After the best column, others are named from LEAST_CONTRAST SDs up, NAMED_COLUMNS in all.
LEAST_CONTRAST, NAMED_COLUMNS = 1.0, 3
STABLE = 0.75
MEMBERSHIPS = {"in a group": Level.GOOD, "unsettled": Level.CAUTION, "in no group": Level.SERIOUS}
CHANGES = ("move", "remove", "admit")


@dataclass
class Census:
    """Counts over the result's rows, and the first of the rows that need a look."""

    names: list[str]
    alpha: float
    rows: int = 0
    unassigned: int = 0
    doubtful: int = 0
    sizes: Counter[str] = field(default_factory=Counter)
    proposals: Counter[str | None] = field(default_factory=Counter)
    listed: pl.DataFrame | None = None

    def add(self, frame: pl.DataFrame) -> None:
        self.rows += frame.height
        self.unassigned += frame["group"].null_count()
        self.doubtful += int((frame["group"].is_not_null() & (frame["probability"] < SURE)).sum())
        self.sizes.update(dict(frame["group"].value_counts().rows()))
        listed, order = frame.filter(pl.col("group").is_null()), [pl.col("typicality")]
        if "proposal" in frame.columns:
            self.proposals.update(dict(frame["proposal"].value_counts().rows()))
            listed = frame.filter(pl.col("proposal").is_in(CHANGES))
            order.insert(0, pl.col("proposal").cast(pl.Enum(CHANGES)))
        if self.listed is not None:
            listed = pl.concat([self.listed, listed])
        self.listed = listed.sort(order, maintain_order=True).head(LISTED_ROWS)


class Count(NamedTuple):
    groups: int
    gain: float  # in held-out log-likelihood for each row, over that of one group
    # Of the pair that is least distinct:
    valley: float
    needed: float
    bimodality: float
    bimodality_needed: float


@dataclass(frozen=True, eq=False)
class Groups(Reportable):
    grouping: Grouping
    census: Census
    stabilities: Floats
    is_held_out: bool
    is_chosen: bool  # whether the number of groups was chosen automatically
    keeps: bool = False  # whether given groups stay as they are

    @cached_property
    def runner_up(self) -> int | None:
        search = self.grouping.search
        return search.runner_up() if search and self.is_chosen else None

    @cached_property
    def counts(self) -> list[Count]:
        if (search := self.grouping.search) is None:
            return []
        best, size = search.by_count(), len(self.grouping.sample.points)
        return [
            Count(
                count,
                (mixture.log_likelihood - best[1].mixture.log_likelihood) / size,
                *([np.nan] * 4 if weakest is None else weakest[:4]),
            )
            for count, (mixture, weakest) in best.items()
            if count in (1, self.runner_up) or abs(count - len(self.census.names)) <= NEARBY_COUNTS
        ]

    @cached_property
    def contrasts(self) -> Floats:
        """Groups by columns: how far a group's mean lies from the other rows', in deviations."""
        moments = self.grouping.fitted.model.moments
        counts, total = moments.counts[:, None], moments.total_count
        others = np.maximum(total - counts, 1e-9)
        gaps = (moments.means - moments.mean) * total / others
        between = gaps**2 * counts * others / total
        outside = (moments.total_squares - moments.squares - between).clip(0)
        variances = (moments.squares / counts + outside / others) / 2
        floor = 1e-6 * moments.spreads**2
        return np.asarray(gaps / np.sqrt(np.where(floor > 0, variances + floor, np.inf)))

    def set_apart_by(self, code: int) -> list[str]:
        names, contrasts = self.grouping.fitted.model.moments.names, self.contrasts[code]
        sizes = np.abs(contrasts)
        best = np.argsort(-sizes, kind="stable")[:NAMED_COLUMNS]
        best = best[sizes[best] >= min(LEAST_CONTRAST, sizes.max() or 1)]
        return [f"{'high' if contrasts[at] > 0 else 'low'} {names[at]}" for at in best]

    def sections(self) -> list[Section]:
        census, is_refined = self.census, self.grouping.search is None
        answer = _proposals(self) if is_refined else _found(self)
        parts = [Section("Answer", [*answer, _trust(self)])]
        if len(census.names) > 1:
            parts.append(Section("Groups", _group_parts(self), leads=True))
        if census.listed is not None and census.listed.height:
            changes = sum(census.proposals[name] for name in CHANGES)
            total = changes if is_refined else census.unassigned
            better = "proposed" if "proposed" in census.listed.columns else "group"
            columns = ["id", "proposal", "given", better] if is_refined else ["id"]
            columns += ["nearest", "probability", "typicality"]
            rows = [
                [*row[:-2], *map(chance, row[-2:])] for row in census.listed.select(columns).rows()
            ]
            title = "Proposals" if is_refined else "Samples in no group"
            parts.append(
                Section(title, [Table(columns, rows, total - len(rows))], leads=is_refined)
            )
        if self.counts:
            parts.append(Section("How many groups", _count_parts(self)))
        return parts

    def methods(self) -> str:
        grouping, census = self.grouping, self.census
        if self.keeps:
            how = "A regularised Gaussian was fitted to each given group, and no sample was moved."
        elif grouping.search is None:
            how = (
                "The given groups were refined by a regularised Gaussian mixture. A sample was "
                f"moved or admitted to a group if its probability was at least {SURE:g} and it was "
                "typical of it."
            )
        else:
            how = (
                f"Groups were sought among {len(grouping.sample.points):,} samples by a "
                "regularised mixture of Student's distributions (Peel and McLachlan 2000), "
                "started from Ward's hierarchies (Ward 1963). "
            )
            if self.is_chosen:
                how += (
                    "The count was that with the best penalised held-out likelihood among those in "
                    "which each two groups had a significant valley between them, or a slight one "
                    "and a high bimodality index (Wang et al. 2009). "
                )
            if self.is_chosen and grouping.search.by_shape:
                how += (
                    "Groups were divided further where the parts beat every single skewed cloud. "
                )
            how += "A regularised Gaussian was then fitted to each group."
        sentences = [*grouping.fitted.describe_steps(), how, *grouping.fitted.model.describe()]
        if self.is_held_out:
            sentences.append("Each sample's probability and typicality came from a fit without it.")
        if not self.keeps:
            sentences.append(
                f"A sample with a typicality below {census.alpha:g} was left in no group."
            )
        if np.isfinite(self.stabilities).any():
            sentences.append(
                f"Stability was a group's mean Jaccard index over {RESAMPLES} new searches of "
                "subsamples (Hennig 2007)."
            )
        return " ".join(sentences)

    def summary(self) -> dict[str, Any]:
        census, names = self.census, self.census.names
        order = natural_order(names)
        refined = {name: census.proposals[name] for name in CHANGES}
        return {
            "groups": len(names),
            "runner_up": self.runner_up,
            "sizes": {names[code]: census.sizes[names[code]] for code in order},
            "stability": {names[code]: self.stabilities[code] for code in order},
            "set_apart_by": {names[code]: self.set_apart_by(code) for code in order},
            "unassigned": census.unassigned,
            "doubtful": census.doubtful,
            "alpha": census.alpha,
            "evidence": [count._asdict() for count in self.counts],
            "proposals": refined if self.grouping.search is None else None,
        }


def _found(found: Groups) -> list[Part]:
    census, count = found.census, len(found.census.names)
    text = f"The {census.rows:,} samples form {count_of(count, 'group')}."
    if not found.is_chosen:
        text = (
            f"The {census.rows:,} samples were divided into {count_of(count, 'group')}, as asked."
        )
    elif count == 1:
        text = f"The {census.rows:,} samples form one group: no division of them is clear enough."
    counts = census.rows - census.doubtful - census.unassigned, census.doubtful, census.unassigned
    words = (
        ("clearly belongs to a group", "clearly belong to a group"),
        ("is unsettled between groups", "are unsettled between groups"),
        ("fits none", "fit none"),
    )
    told = in_words(count_of(n, *each) for n, each in zip(counts, words, strict=True) if n)
    parts: list[Part] = [Answer(f"{text} Of them, {told}.")]
    parts += headlines(MEMBERSHIPS, counts)
    if other := found.runner_up:
        text = f"{count_of(other, 'group')} would fit almost as well. Compare that with "
        why = "It would be chosen if the rule for the count were a little looser or stricter."
        parts.append(Finding(f"{text}{Option('groups', other)}.", why=why))
    return parts


def _proposals(found: Groups) -> list[Part]:
    census = found.census
    moved, removed, admitted = (census.proposals[name] for name in CHANGES)
    text = (
        f"To refine the {count_of(len(census.names), 'given group')}, move "
        f"{count_of(moved, 'sample')}, remove {removed:,} and admit {admitted:,}."
    )
    if left := census.proposals[None]:
        text += f" {count_of(left, 'sample')} without a label would stay in no group."
    return [Answer(text)]


def _trust(found: Groups) -> Trust:
    if len(found.census.names) < 2 or not np.isfinite(found.stabilities).any():
        return Trust("Groups that are small, or that overlap, can go unnoticed.")
    return Trust(
        f"In new searches of two thirds of the samples, every group came back with a stability of "
        f"{np.nanmin(found.stabilities):.2f} or more, where 1 is exactly and {STABLE:g} is stable."
    )


def _group_parts(found: Groups) -> list[Part]:
    names, stabilities = found.census.names, found.stabilities
    rows = []
    for code in natural_order(names):
        size, stability = found.census.sizes[names[code]], shown(stabilities[code], ".2f")
        rows.append([names[code], size, stability, ", ".join(found.set_apart_by(code))])
    parts: list[Part] = [
        Table(["group", "samples", "stability", "set apart by"], rows, name="groups")
    ]
    if shaky := [names[code] for code in natural_order(names) if stabilities[code] < STABLE]:
        parts.append(Finding(f"Treat {in_words(shaky)} with care: stability is below {STABLE:g}."))
    return parts


def _count_parts(found: Groups) -> list[Part]:
    search = found.grouping.search
    assert search is not None
    remark = "chosen by shape" if search.by_shape else "chosen"
    remarks = {
        found.runner_up: "runner-up",
        search.chosen.mixture.count: remark if found.is_chosen else "asked for",
    }
    rows = [
        [count, *(shown(value, "z.2f") for value in figures), remarks.get(count, "")]
        for count, *figures in found.counts
    ]
    text = (
        "Gain is the log-likelihood of a held-out row, over that with one group. It grows also "
        "when one skewed group is cut in pieces, so each two groups must be distinct. They need a "
        "valley of the needed depth, in standard errors; or one deeper than "
        f"{SLIGHT_DEPTH} and the needed bimodality. The figures are for the weakest pair. Of such "
        "counts, the one with most gain wins, after a small penalty for each group."
    )
    if search.by_shape and found.is_chosen:
        text += (
            " Here that count's groups were divided further by another rule: no single cloud, "
            "however skewed, fits their rows nearly as well as the parts do."
        )
    text += f" Ask for another count with {Option('groups')}."
    header = ["groups", "gain", "valley", "needed", "bimodality", "needed", ""]
    return [Table(header, rows, name="counts"), text]
