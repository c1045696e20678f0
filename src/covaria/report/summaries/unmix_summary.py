"""The shares of mixtures, in words and as data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.models.unmixing.model import MixingModel
from covaria.models.unmixing.self_test import FOLDS, LARGE, MIXTURES_PER_FOLD
from covaria.report import document
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Reportable,
    RowId,
    Section,
    Shown,
    Table,
    Trust,
    Verdict,
    headlines,
)

MOST_LISTED = 5000
TRACE = 0.05  # A source is called absent if its interval runs from 0 to less than this.
KINDS = "share", "low", "high"
LEVELS = {"fits a mixture": Level.GOOD, "fits none": Level.SERIOUS}
FITS, MISFIT = (Verdict(*each) for each in LEVELS.items())


def _parts(names: Sequence[str], shares: Floats) -> str:
    """Such as "70% field and 30% bank"."""
    ranked = sorted(zip(shares.tolist(), names, strict=True), reverse=True)
    return in_words((f"{share:.0%} {name}" for share, name in ranked if share > 0.005), 5)


def rows_of_shares(
    ids: pl.Series,
    sources: Sequence[str],
    joint: Sequence[str],
    found: Floats,
    typicality: Floats,
    tracers: Sequence[str],
    sides: Integers,
    alpha: float,
) -> pl.DataFrame:
    """The table of `out`. `found` has the three `KINDS`, as rows by sources and joint shares."""
    shares, low, high = found[..., : len(sources)]
    answers = [
        "none of these" if chance < alpha else _parts(sources, row)
        for row, chance in zip(shares, typicality, strict=True)
    ]
    columns: dict[str, Any] = {"id": ids, "answer": _texts(answers), "typicality": typicality}
    for code in natural_order(sources):
        columns |= {f"{kind}_{sources[code]}": found[at, :, code] for at, kind in enumerate(KINDS)}
    for code, name in enumerate(joint, len(sources)):
        columns |= {f"joint_{kind}_{name}": found[at, :, code] for at, kind in enumerate(KINDS)}
    absent = [in_words(np.compress(row, sources)) for row in (low == 0) & (high < TRACE)]
    words = np.array([[f"{name} low", "", f"{name} high"] for name in tracers], object)
    outside = [in_words(words[row != 0, row[row != 0] + 1]) for row in sides]
    columns |= {"absent": _texts(absent), "outside": _texts(outside)}
    return pl.DataFrame(columns, nan_to_null=True)


def _texts(texts: Sequence[str]) -> pl.Series:
    return pl.Series([text or None for text in texts], dtype=pl.String)


class SelfTests(NamedTuple):
    """The figures of the self-test, over the models of all places."""

    errors: dict[str, float]  # of each source's share
    coverage: float  # for the sources that were present
    main_coverage: float
    confused: list[tuple[str, str]]

    @classmethod
    def of(cls, models: Sequence[MixingModel]) -> Self:
        errors: dict[str, list[float]] = {}
        confused = []
        for model in models:
            names = [*map(str, model.classes)]
            for name, error in zip(names, model.test.errors.mean(axis=0), strict=True):
                errors.setdefault(name, []).append(error)
            confused += [(names[first], names[second]) for first, second in model.test.confused()]
        held = np.concatenate([model.test.is_covered.ravel() for model in models])
        truth = np.concatenate([model.test.truth.ravel() for model in models])
        means = {name: float(np.mean(each)) for name, each in errors.items()}
        rates = held[truth > 0].mean(), held[truth > LARGE].mean()
        return cls(means, *rates, [*dict.fromkeys(confused)])

    @property
    def joint(self) -> dict[str, list[str]]:
        """Confused sources, joined worst pair first, but never all into one."""
        sets = {name: {name} for name in self.errors}
        for first, second in self.confused:
            if len(both := sets[first] | sets[second]) < len(sets):
                sets |= dict.fromkeys(both, both)
        return {"+".join(sorted(each)): sorted(each) for each in sets.values() if len(each) > 1}


@dataclass(frozen=True, eq=False)
class Unmixing(Reportable):
    rows: pl.DataFrame  # as they are written
    tests: SelfTests
    joint: Mapping[str, Sequence[str]]  # the sources in each joint share
    alpha: float
    by: str | None  # the column whose values the rows are
    lone: Sequence[str]  # the classes of one row, which were taken as unknowns

    @property
    def names(self) -> list[str]:
        """Of the sources, in the order that they are shown."""
        return [name[6:] for name in self.rows.columns if name.startswith("share_")]

    @property
    def intervals(self) -> dict[str, Floats]:
        """For each source and joint share, the three `KINDS` as the columns of the listed rows."""
        rows, keys = self.rows.head(MOST_LISTED), {name: ("", name) for name in self.names}
        keys |= {f"{name}, joint": ("joint_", name) for name in self.joint}
        return {
            title: rows[[f"{start}{kind}_{name}" for kind in KINDS]].to_numpy()
            for title, (start, name) in keys.items()
        }

    def summary(self) -> dict[str, Any]:
        tests, typicality = self.tests, self.rows["typicality"]
        return {
            "unknowns": len(self.rows),
            "explained": (typicality >= self.alpha).sum(),
            "unexplained": (typicality < self.alpha).sum(),
            "mean_error": np.mean([*tests.errors.values()]),
            "coverage": tests.coverage,
            "main_coverage": tests.main_coverage,
            "mean_errors": tests.errors,
            "confused": tests.confused,
            "joint": self.joint,
        }

    def sections(self) -> list[Section]:
        facts, errors = self.summary(), self.tests.errors
        trust = (
            f"On made-up mixtures, a share was off by {100 * facts['mean_error']:.1f} points on "
            f"average, and {facts['coverage']:.0%} of the 90% intervals held the truth."
        )
        answer: list[Any] = [Answer(self._answer(facts["unexplained"])), Trust(trust)]
        if len(self.rows) > 1:
            answer += headlines(LEVELS, (facts["explained"], facts["unexplained"]))
        answer += self._findings()
        if self.lone:
            answer.append(f"With only one sample, treated as an unknown: {in_words(self.lone)}.")
        by_source = {"source": errors, "mean error": map(document.percent, errors.values())}
        main = f"For a share above one half, {facts['main_coverage']:.0%} of the intervals held."
        return [
            Section("Answer", answer),
            Section(
                "Shares, with 90% intervals", [self._table()] if len(self.rows) else [], leads=True
            ),
            Section("Self-test on made-up mixtures", [main, Table.of(by_source, name="self-test")]),
        ]

    def _answer(self, misfits: int) -> str:
        fitting = self.rows.filter(pl.col("typicality") >= self.alpha)
        noun = "unknown" if self.by is None else "group"
        if not len(self.rows):
            return f"There are no unknowns. Give them with {Option('unknown')}."
        if len(self.rows) == 1 and self.rows["typicality"].null_count() == 0:
            ends = sorted(((self.intervals[n][0].tolist(), n) for n in self.names), reverse=True)
            present = [(share, name) for share, name in ends if share[1] or share[2] >= TRACE]
            parts = (
                f"{p:.0%} {name} ({low:.0%} to {high:.0%})" for (p, low, high), name in present
            )
            start = "No mixture explains it. The nearest" if misfits else f"The {noun}"
            absent = f" Absent or under {TRACE:.0%}: {self.rows['absent'][0]}."
            shares = f"{start} is {in_words(parts, 5)}, with 90% intervals."
            return shares + absent * (len(present) < len(ends))
        sentences = []
        if len(fitting):
            means = fitting[[f"share_{name}" for name in self.names]].to_numpy().mean(axis=0)
            whom = count_of(len(fitting), noun)
            sentences.append(f"On average over {whom}, the shares are {_parts(self.names, means)}.")
        if misfits:
            whom = count_of(misfits, f"other {noun}" if len(fitting) else noun)
            sentences.append(f"No mixture of the sources explains {whom}.")
        if empty := self.rows["typicality"].null_count():
            sentences.append(f"There is no measurement for {count_of(empty, noun)}.")
        return " ".join(sentences)

    def _findings(self) -> Iterator[Finding]:
        if (self.rows["typicality"] < self.alpha).any():
            text = "Do not quote shares where no mixture fits: a source may be missing."
            yield Finding(text, Level.SERIOUS)
        if confused := self.tests.confused:
            pairs = in_words((f"{first} from {second}" for first, second in confused), 3)
            advice = "Quote their joint share, or add tracers." if self.joint else "Add tracers."
            why = "Less than half of the variance in the difference of their shares is recovered."
            yield Finding(f"These tracers cannot tell {pairs}. {advice}", why=why)
        if outside := self.rows["id", "outside"].drop_nulls().rows():
            cases = in_words((f"{name} ({cells})" for name, cells in outside), 3)
            why = "They lie over 3 deviations beyond each source."
            advice = f"A tracer that has changed can be left out with {Option('ignore')}."
            yield Finding(f"Outside every source: {cases}. {advice}", why=why)

    def _table(self) -> Table:
        rows = self.rows.head(MOST_LISTED)
        typicality, verdicts = rows["typicality"], {True: FITS, False: MISFIT}
        columns: dict[str, list[Any]] = {
            self.by or "id": [RowId(name, row, True) for row, name in enumerate(rows["id"])],
            "answer": [verdicts.get(fits) for fits in typicality >= self.alpha],
        }
        for name, ends in self.intervals.items():
            columns[f"{name} %"] = [
                None
                if np.isnan(p)
                else Shown(p, f"{100 * p:.0f} ({100 * low:.0f}-{100 * high:.0f})")
                for p, low, high in ends.tolist()
            ]
        columns["typicality"] = [*map(document.chance, typicality)]
        return Table.of(columns, len(self.rows) - len(rows))

    def methods(self) -> str:
        return (
            f"The shares of {len(self.names)} sources were estimated as posterior medians of a "
            "Bayesian mixing model with Student's t errors, under a prior for blends of one, "
            "two and more sources. The 90% intervals were calibrated on "
            f"{FOLDS * MIXTURES_PER_FOLD:,} mixtures of held-out references, in {FOLDS} folds "
            "(Romano et al. 2019)."
            + (f" Mixtures with the same {self.by} were averaged." if self.by else "")
        )


@dataclass(frozen=True)
class Assumptions(Reportable):
    """What the mixing model was told of the tracers, and what it assumed."""

    tracers: Sequence[str]
    is_simulated: bool  # from means and deviations
    contents: Mapping[str, str]
    unweighted: Sequence[str]  # isotope ratios without contents
    place: str | None  # the column by which the sources differ
    offsets: tuple[Sequence[str], Sequence[str]] | None  # tracers that have them; unused columns

    def summary(self) -> dict[str, Any]:
        found = {"tracers": self.tracers, "contents": self.contents, "place": self.place}
        return found | {"offsets": self.offsets[0] if self.offsets else []}

    def sections(self) -> list[Section]:
        parts = [*self._sentences()]
        if self.offsets and self.offsets[1]:
            parts.append(f"Of the offsets' columns, left out {in_words(self.offsets[1], 40)}.")
        advice = Trust(f"{self._equal(4)} If they differ, give {Option('contents')}.")
        return [Section("Answer", [advice] if self.unweighted else []), Section("Input", parts)]

    def _equal(self, most: int) -> str:
        text = f"Equal contents were assumed for {in_words(self.unweighted, most)}."
        return text if self.unweighted else ""

    def _sentences(self) -> Iterator[str]:
        if self.is_simulated:
            yield (
                f"The sources were given as means and deviations of {in_words(self.tracers, 40)}. "
                "These hide correlations, so the intervals were calibrated on simulated samples "
                "with correlated tracers."
            )
        if self.contents:
            pairs = in_words((f"{ratio} by {name}" for ratio, name in self.contents.items()), 40)
            yield f"Ratios were weighted by contents (Phillips and Koch 2002): {pairs}."
        if self.offsets:
            yield f"Each source's offsets were added to {in_words(self.offsets[0], 40)}."
        if self.place:
            yield f"Each mixture was unmixed from the sources of its own {self.place}."

    def methods(self) -> str:
        first = "The covariance was pooled, with OAS shrinkage (Chen et al. 2010)."
        first = "Each source had its own variance in each tracer." if self.is_simulated else first
        return " ".join([first, *self._sentences(), self._equal(40)]).strip()


@dataclass(frozen=True)
class LooksMixed(Reportable):
    """The unknowns of a classification that a mixture explains far better than any one class."""

    ids: Sequence[str]

    def sections(self) -> list[Section]:
        names = in_words(self.ids, 5)
        text = f"A mixture of classes explains {names} far better than any one. Try unmix."
        why = (
            "A probability only compares the classes, so it can be high for a blend of two of them."
        )
        return [Section("Answer", [Finding(text, why=why)])] if self.ids else []
