"""Find the groups and their count: cut the rows into too many pieces, and join them again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covaria.core.types import Floats, Integers
from covaria.models.mixture.division import Division, divide, least_rows
from covaria.models.mixture.hierarchies import cut
from covaria.models.mixture.overlap import LEAST_ROWS, overlapping
from covaria.models.mixture.points import Points
from covaria.models.mixture.valleys import Valley, valley_between

PIECES, ROWS_IN_PIECE = 24, 8
PIECES_OF_GROUP = 5
# Above this many pieces, several pairs are joined at once.
MANY = 16
GROUP_PRICE = 5.0  # in units of evidence
MOST_LOOKS = 4


class Trial(NamedTuple):
    division: Division
    valley: Valley | None  # the shallowest that was found; none for one group

    @property
    def is_parted(self) -> bool:
        return self.valley is None or self.valley.margin > 0

    @property
    def merit(self) -> tuple[bool, float]:
        return self.is_parted, self.division.evidence - GROUP_PRICE * self.division.count


@dataclass(frozen=True, eq=False)
class Search:
    chosen: Trial
    tried: list[Trial]

    def by_count(self) -> dict[int, Trial]:
        """The best of each count that was tried."""
        ranked = [*sorted(self.tried, key=lambda trial: trial.merit), self.chosen]
        return dict(sorted({trial.division.count: trial for trial in ranked}.items()))


def search(points: Points, unscaled: Floats) -> Search:
    """The best division with a valley between each two groups; then a closer look at each."""
    count = len(points)
    most = max(PIECES, round(1.2 * count**0.5))
    pieces = max(min(most, count // ROWS_IN_PIECE), min(6, count // 4), 1)
    tried = _descents(points, pieces)
    for _ in range(MOST_LOOKS):
        chosen = _best(tried)
        parted, overlaps = _look_inside(chosen.division, unscaled)
        if parted is not None:
            tried += _until_parted(descend(divide(points, parted, 5)))
        if _best(tried).division.count <= chosen.division.count:
            break
    else:
        overlaps = None
    if overlaps is None:
        return Search(trial_of(_best(tried).division.settled(3)), tried)
    return Search(trial_of(divide(points, overlaps, 5)), tried)


def with_count(found: Search, count: int) -> Search:
    """The best division into so many groups, with or without valleys."""
    if found.chosen.division.count == count:
        return found
    points = found.chosen.division.points
    starts = [trial.division.codes for trial in found.tried if trial.division.count == count]
    chosen = trial_of(best_of_count(points, count, starts))
    return Search(chosen, [*found.tried, found.chosen])


def best_of_count(points: Points, count: int, starts: list[Integers], spare: int = 0) -> Division:
    """From these starts and from the hierarchies, which are cut into `spare` more pieces too."""
    cuts, divisions = [], []
    for tree in points.hierarchies:
        cuts.append(cut(tree, count))
        if spare:
            trials = descend(divide(points, cut(tree, min(count + spare, len(points))), 3), count)
            divisions.append([*trials][-1].division)
    divisions += [divide(points, codes, 4) for codes in [*starts, *cuts]]
    fitting = [
        division
        for division in divisions
        if len(np.unique(division.codes)) == division.count == count
    ]
    if fitting:
        return max(fitting, key=lambda division: division.evidence)
    # The rows do not hold so many groups apart, so the cut stands as it is.
    shares = (np.arange(count)[:, None] == cuts[0]).astype(np.float64)
    return replace(divide(points, cuts[0], 1, least=0), shares=shares, codes=cuts[0])


def descend(division: Division, last: int = 1) -> Iterator[Trial]:
    """Join the nearest groups that no valley parts, or else those that it parts least."""
    while division.count > last:
        wanted = max(1, min((division.count - MANY) // 2, division.count - last))
        valleys = _shallowest(division, wanted)
        yield Trial(division, valleys[0])
        division = division.merged([(valley.first, valley.second) for valley in valleys], 2)
    yield trial_of(division)


def trial_of(division: Division) -> Trial:
    return Trial(division, _shallowest(division, 1)[0] if division.count > 1 else None)


def _shallowest(division: Division, wanted: int) -> list[Valley]:
    """Of pairs with no group in common. Far pairs are not tried."""
    deep, shallow, taken = [], [], set[int]()
    for _, first, second in division.pairs[: 3 * division.count]:
        if taken.isdisjoint((first, second)):
            valley = valley_between(division, first, second)
            if valley.margin > 0:
                deep.append(valley)
                continue
            shallow.append(valley)
            taken |= {first, second}
            if len(shallow) == wanted:
                break
    return shallow or [min(deep, key=lambda valley: valley.margin)]


def _descents(points: Points, pieces: int) -> list[Trial]:
    starts = (divide(points, cut(tree, pieces), 3) for tree in points.hierarchies)
    return [trial for start in starts for trial in descend(start)]


def _best(tried: list[Trial]) -> Trial:
    return max(tried, key=lambda trial: trial.merit)


def _until_parted(trials: Iterator[Trial]) -> Iterator[Trial]:
    for trial in trials:
        yield trial
        if trial.is_parted:
            return


def _look_inside(division: Division, unscaled: Floats) -> tuple[Integers | None, Integers | None]:
    """Search each group in its own units. Gives finer codes by valleys, and by overlaps."""
    codes = division.codes
    finer = [codes.copy(), codes.copy()]
    for code in range(division.count):
        members = np.flatnonzero(codes == code)
        if len(members) < 3 * least_rows(len(codes)):
            continue
        points = Points.of(division.points.values[members])
        tried = _descents(points, min(PIECES_OF_GROUP, max(2, len(members) // LEAST_ROWS)))
        inner, kind = _best(tried).division, 0
        if inner.count == 1 and len(members) >= 3 * LEAST_ROWS:
            divisions = [trial.division for trial in tried]
            divisions += [divide(points, cut(tree, 3), 3) for tree in points.hierarchies]
            inner, kind = overlapping(divisions, unscaled[members]) or inner, 1
        finer[kind][members] = np.where(inner.codes, finer[kind].max() + inner.codes, code)
    parted, overlaps = (
        np.where(division.strays, -1, found) if found.max() > codes.max() else None
        for found in finer
    )
    return parted, overlaps
