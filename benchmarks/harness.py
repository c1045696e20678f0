"""Time Covaria beside its peers on one input, and check that their answers agree."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import covaria
from benchmarks.releases import releases

# OpenBLAS threads spin for a moment after a call, which would slow whoever is timed next.
SETTLE_SECONDS = 0.12
# A peer that takes longer than this is run once.
LONG_SECONDS = 4
# Two timings of the same code differ by up to this factor.
NOISE = 0.85


@dataclass(frozen=True)
class Case:
    shape: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool]  # (our answer, a peer's answer)
    limit: Callable[[], float] | None = None  # seconds that the hardware needs at least
    earlier: dict[str, Callable[[], Any]] = field(default_factory=dict)  # by version
    memory: tuple[Callable[[], float], float] | None = None  # our peak in MB, and the most allowed

    @classmethod
    def of(cls, shape, prepare: Callable[[ModuleType], Callable], *rest) -> "Case":
        """A case that also times the last release. `prepare` gives a package's call."""
        earlier = {version: prepare(package) for version, package in [*releases().items()][-1:]}
        return cls(shape, prepare(covaria), *rest, earlier=earlier)


@dataclass(frozen=True)
class Row:
    """One speed target. `cases` yields an input at a time, so that only one is in memory."""

    name: str
    floor: float
    aim: float
    cases: Callable[[], Iterator[Case]]


@dataclass(frozen=True)
class Timed:
    """A call may return this to time itself."""

    seconds: float
    answer: Any


@dataclass(frozen=True)
class Timing:
    ours: float
    peer: str
    theirs: float
    agrees: bool
    earlier: dict[str, float] = field(default_factory=dict)
    accuracies: str = ""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def best_time(call: Callable[[], Any], budget: float) -> Timed:
    """The fastest of the runs that fit in the budget; one at least."""
    time.sleep(SETTLE_SECONDS)
    best, total = math.inf, 0.0
    while total < budget:
        start = time.perf_counter()
        answer = call()
        seconds = time.perf_counter() - start
        if isinstance(answer, Timed):
            return answer
        best, total = min(best, seconds), total + seconds
    return Timed(best, answer)


def measure(case: Case, rounds: int = 3, budget: float = 0.12) -> Timing:
    """Compare with the fastest peer whose answer agrees, or with the fastest if none does.

    All take turns, so that a slow spell of the machine falls on each.
    """

    def once_more(call: Callable[[], Any], seconds: float) -> float:
        return min(seconds, best_time(call, budget).seconds)

    ours, timings = best_time(case.ours, budget), []
    for name, call in case.peers.items():
        theirs = best_time(call, budget)
        agrees = bool(case.agree(ours.answer, theirs.answer))
        is_score = type(ours.answer) is type(theirs.answer) is float
        scores = f"  right {ours.answer:.3f} to {theirs.answer:.3f}" if is_score else ""
        timings.append(Timing(ours.seconds, name, theirs.seconds, agrees, accuracies=scores))
    best = min(timings, key=lambda timing: (not timing.agrees, timing.theirs))
    earlier = {version: best_time(call, budget).seconds for version, call in case.earlier.items()}
    for _ in range(rounds - 1):
        best = replace(best, ours=once_more(case.ours, best.ours))
        earlier = {each: once_more(case.earlier[each], earlier[each]) for each in earlier}
        if best.theirs < LONG_SECONDS:
            best = replace(best, theirs=once_more(case.peers[best.peer], best.theirs))
    return replace(best, earlier=earlier)


def _gains(timings: list[Timing]) -> dict[str, float]:
    """How many times as fast as each release Covaria is, as a geometric mean."""
    ratios: dict[str, list[float]] = {}
    for timing in timings:
        for version, seconds in timing.earlier.items():
            ratios.setdefault(version, []).append(seconds / timing.ours)
    return {version: statistics.geometric_mean(found) for version, found in ratios.items()}


def _shown(gains: dict[str, float]) -> str:
    return "".join(f"  [{gain:.2f}x {version}]" for version, gain in gains.items())


def report(row: Row) -> bool:
    """Print the row's timings. It holds if its answers agree, and it keeps its limits and speed."""
    print(f"\n{row.name}")
    timings, is_lean = [], True
    for case in row.cases():
        timing = measure(case)
        timings.append(timing)
        share = f"  {case.limit() / timing.ours:.0%} of the limit" if case.limit else ""
        if case.memory:
            peak, most = case.memory[0](), case.memory[1]
            share, is_lean = f"  {peak:.0f} MB of {most:.0f}", is_lean and peak <= most
        print(
            f"  {case.shape:<42}{timing.ours * 1e3:>10.3f} ms {timing.theirs * 1e3:>11.3f} ms"
            f" {timing.ratio:>7.2f}x  {timing.peer}{_shown(_gains([timing]))}{share}"
            + timing.accuracies
            + ("" if timing.agrees else "  ANSWERS DIFFER"),
            flush=True,
        )
    if not timings:
        print("  not measured: its peer, device or data is not here")
        return True
    mean, gains = statistics.geometric_mean(timing.ratio for timing in timings), _gains(timings)
    # No shape may lose to its peer, unless the floor itself allows that.
    least = 1 if row.floor >= 1 else 0
    holds = mean >= row.floor and all(each.agrees and each.ratio >= least for each in timings)
    verdict = "FLOOR MISSED" if not holds else "aim met" if mean >= row.aim else "floor met"
    if has_slowed := any(gain < NOISE for gain in gains.values()):
        verdict += ", SLOWER THAN A RELEASE"
    verdict += "" if is_lean else ", TOO MUCH MEMORY"
    targets = f"(floor {row.floor:g}, aim {row.aim:g})"
    print(f"  => {mean:.2f}x {targets}{_shown(gains)}: {verdict}", flush=True)
    return holds and is_lean and not has_slowed
