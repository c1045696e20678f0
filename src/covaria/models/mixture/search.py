"""Find the groups and their count: over-split the rows, and then merge the pieces.

Among the mixtures whose groups are all distinct, the one with the greatest held-out log-likelihood
is chosen, after a penalty for each group.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covaria.core.types import Floats, Integers
from covaria.models.mixture.points import SearchPoints, cut
from covaria.models.mixture.separation import LEAST_ROWS, Separation, overlapping, separation_of
from covaria.models.mixture.student import StudentMixture, fit_mixture, least_rows

PIECES, ROWS_IN_PIECE = 24, 8
PIECES_OF_GROUP = 5
# Above this many pieces, several pairs are joined at once.
MANY = 16
# In log-likelihood: for each group; and once for each column, since one cloud in many columns can
# be cut somewhere with a gain by chance.
PENALTY, PENALTY_FOR_COLUMN = 5.0, 2.0
MOST_SUBDIVISIONS = 4
# A count is a close second if it wins once the thresholds and the penalty move by this share.
LEEWAY = 0.15
RESAMPLES, KEPT_SHARE, MOST_ROWS = 10, 2 / 3, 700


class CandidateMixture(NamedTuple):
    mixture: StudentMixture
    weakest: Separation | None  # none for one group

    def is_distinct(self, strictness: float = 1.0) -> bool:
        return self.weakest is None or self.weakest.ratio > strictness

    def score(self, strictness: float = 1.0) -> tuple[bool, float]:
        """Distinct groups rank first, and then the penalised held-out log-likelihood decides."""
        penalty = PENALTY * self.mixture.count
        if self.mixture.count > 1:
            penalty += PENALTY_FOR_COLUMN * self.mixture.points.width
        return self.is_distinct(strictness), self.mixture.log_likelihood - strictness * penalty


@dataclass(frozen=True, eq=False)
class Search:
    chosen: CandidateMixture
    tried: list[CandidateMixture]
    by_shape: bool = False  # whether some groups overlap, and are told apart by `overlapping`

    def by_count(self) -> dict[int, CandidateMixture]:
        """The best of each count that was tried."""
        ranked = [*sorted(self.tried, key=CandidateMixture.score), self.chosen]
        return dict(sorted({each.mixture.count: each for each in ranked}.items()))

    def runner_up(self) -> int | None:
        """A higher count that a slightly looser rule chooses, or the next lower for a stricter."""
        count, candidates = self.chosen.mixture.count, [self.chosen, *self.tried]
        if (more := _best(candidates, 1 - LEEWAY).mixture.count) > count:
            return more
        if not self.by_shape and _best(candidates, 1 + LEEWAY).mixture.count < count:
            return count - 1
        return None


def search(points: SearchPoints, unscaled: Floats) -> Search:
    """The best mixture of distinct groups; then a closer look at each of those."""
    count = len(points)
    most = max(PIECES, round(1.2 * count**0.5))
    pieces = max(min(most, count // ROWS_IN_PIECE), min(6, count // 4), 1)
    tried = _descents(points, pieces)
    for _ in range(MOST_SUBDIVISIONS):
        chosen = _best(tried).mixture
        distinct, overlaps = _subdivided(chosen, unscaled)
        if distinct is not None:
            for candidate in descend(fit_mixture(points, distinct, 5)):
                tried.append(candidate)
                if candidate.is_distinct():
                    break
        if _best(tried).mixture.count > chosen.count:
            continue
        if overlaps is not None:
            finer = _candidate(fit_mixture(points, overlaps, 5))
            if finer.mixture.count > chosen.count:
                return Search(finer, tried, by_shape=True)
        break
    # A few more rounds help, unless they undo the reason for the choice.
    tried.append(_candidate(_best(tried).mixture.iterated(3)))
    return Search(_best(tried), tried)


def with_count(found: Search, count: int) -> Search:
    """The best mixture of `count` groups, whether they are distinct or not."""
    if found.chosen.mixture.count == count:
        return found
    points = found.chosen.mixture.points
    starts = [each.mixture.codes for each in found.tried if each.mixture.count == count]
    return Search(_candidate(best_of_count(points, count, starts)), [*found.tried, found.chosen])


def best_of_count(
    points: SearchPoints, count: int, starts: list[Integers], spare: int = 0
) -> StudentMixture:
    """The best fit from `starts` and the Ward trees, which are also over-split by `spare`."""
    cuts, mixtures = [cut(tree, count) for tree in points.hierarchies], []
    if spare:
        for tree in points.hierarchies:
            pieces = fit_mixture(points, cut(tree, min(count + spare, len(points))), 3)
            mixtures.append([*descend(pieces, count)][-1].mixture)
    mixtures += [fit_mixture(points, codes, 4) for codes in [*starts, *cuts]]
    if fitting := [each for each in mixtures if len(np.unique(each.codes)) == each.count == count]:
        return max(fitting, key=lambda mixture: mixture.log_likelihood)
    # EM did not keep this many groups, so the cut stands as it is.
    shares = (np.arange(count)[:, None] == cuts[0]).astype(np.float64)
    return replace(fit_mixture(points, cuts[0], 1, least=0), shares=shares, codes=cuts[0])


def descend(mixture: StudentMixture, last: int = 1) -> Iterator[CandidateMixture]:
    """Merge groups step by step: the nearest indistinct pairs, or else the least distinct."""
    while mixture.count > last:
        wanted = max(1, min((mixture.count - MANY) // 2, mixture.count - last))
        pairs = _weakest(mixture, wanted)
        yield CandidateMixture(mixture, pairs[0])
        mixture = mixture.merged([(pair.first, pair.second) for pair in pairs], 2)
    yield _candidate(mixture)


def _candidate(mixture: StudentMixture) -> CandidateMixture:
    return CandidateMixture(mixture, _weakest(mixture, 1)[0] if mixture.count > 1 else None)


def _weakest(mixture: StudentMixture, wanted: int) -> list[Separation]:
    """Up to `wanted` disjoint pairs to merge. Distant pairs are not tested."""
    distinct, others, taken = [], [], set[int]()
    for square, first, second in mixture.pairs[: 3 * mixture.count]:
        if taken.isdisjoint((first, second)):
            pair = separation_of(mixture, square, first, second)
            if pair.ratio > 1:
                distinct.append(pair)
                continue
            others.append(pair)
            taken |= {first, second}
            if len(others) == wanted:
                break
    return others or [min(distinct, key=lambda pair: pair.ratio)]


def _descents(points: SearchPoints, pieces: int) -> list[CandidateMixture]:
    starts = (fit_mixture(points, cut(tree, pieces), 3) for tree in points.hierarchies)
    return [candidate for start in starts for candidate in descend(start)]


def _best(tried: list[CandidateMixture], strictness: float = 1.0) -> CandidateMixture:
    return max(tried, key=lambda candidate: candidate.score(strictness))


def _subdivided(
    mixture: StudentMixture, unscaled: Floats
) -> tuple[Integers | None, Integers | None]:
    """Search within each group. Returns finer codes for distinct and for overlapping parts."""
    codes = mixture.codes
    distinct, overlaps = codes.copy(), codes.copy()
    for code in range(mixture.count):
        members = np.flatnonzero(codes == code)
        if len(members) < 3 * least_rows(len(codes)):
            continue
        points = SearchPoints.of(mixture.points.values[members])
        tried = _descents(points, min(PIECES_OF_GROUP, max(2, len(members) // LEAST_ROWS)))
        inner, finer = _best(tried).mixture, distinct
        if inner.count == 1 and len(members) >= 3 * LEAST_ROWS:
            mixtures = [candidate.mixture for candidate in tried]
            mixtures += [fit_mixture(points, cut(tree, 3), 3) for tree in points.hierarchies]
            inner, finer = overlapping(mixtures, unscaled[members]) or inner, overlaps
        finer[members] = np.where(inner.codes, finer.max() + inner.codes, code)

    def if_finer(found: Integers) -> Integers | None:
        return np.where(mixture.strays, -1, found) if found.max() > codes.max() else None

    return if_finer(distinct), if_finer(overlaps)


def stabilities(points: SearchPoints, codes: Integers, count: int, seed: int) -> Floats:
    """Each group's mean Jaccard index with its best match in a fresh search (Hennig, 2007).

    `codes` has -1 for a point in no group. The searches are told the count and nothing else.
    """
    size = min(round(KEPT_SHARE * len(points)), max(MOST_ROWS, 20 * count))
    if not 1 < count <= size // 2:
        return np.full(count, np.nan)
    chances, totals, tries = np.random.default_rng(seed), np.zeros(count), np.zeros(count)
    for _ in range(RESAMPLES):
        kept = np.sort(chances.choice(len(points), size, replace=False))
        again = best_of_count(SearchPoints(points.values[kept]), count, [], spare=2).codes
        shared = np.zeros((count + 1, count))
        np.add.at(shared, (codes[kept], again), 1)
        shared = shared[:-1]
        sizes = shared.sum(axis=1)
        unions = sizes[:, None] + shared.sum(axis=0) - shared
        totals += (shared / unions.clip(1)).max(axis=1)
        tries += sizes > 0
    return totals / np.where(tries, tries, np.nan)
