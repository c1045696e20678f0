"""Time Covaria beside its peers on one input, and check that their answers agree."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

# OpenBLAS threads spin for a moment after a call, which would slow whoever is timed next.
SETTLE_SECONDS = 0.12
# A peer that takes longer than this is run once.
LONG_SECONDS = 4


@dataclass(frozen=True)
class Case:
    shape: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool]  # (our answer, a peer's answer)
    limit: Callable[[], float] | None = None  # seconds that the hardware needs at least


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


def measure(case: Case, rounds: int = 3, budget: float = 0.2) -> Timing:
    """Compare with the fastest peer whose answer agrees, or with the fastest if none does.

    The two take turns, so that a slow spell of the machine falls on both.
    """
    ours, timings = best_time(case.ours, budget), []
    for name, call in case.peers.items():
        theirs = best_time(call, budget)
        agrees = bool(case.agree(ours.answer, theirs.answer))
        timings.append(Timing(ours.seconds, name, theirs.seconds, agrees))
    best = min(timings, key=lambda timing: (not timing.agrees, timing.theirs))
    for _ in range(rounds - 1):
        best = replace(best, ours=min(best.ours, best_time(case.ours, budget).seconds))
        if best.theirs < LONG_SECONDS:
            again = best_time(case.peers[best.peer], budget).seconds
            best = replace(best, theirs=min(best.theirs, again))
    return best


def report(row: Row) -> bool:
    """Print the row's timings, and return whether it holds its floor with agreeing answers."""
    print(f"\n{row.name}")
    timings = []
    for case in row.cases():
        timing = measure(case)
        timings.append(timing)
        share = f"  {case.limit() / timing.ours:.0%} of the limit" if case.limit else ""
        print(
            f"  {case.shape:<42}{timing.ours * 1e3:>10.3f} ms {timing.theirs * 1e3:>11.3f} ms"
            f" {timing.ratio:>7.2f}x  {timing.peer}{share}"
            + ("" if timing.agrees else "  ANSWERS DIFFER"),
            flush=True,
        )
    if not timings:
        print("  not measured: its peer or device is not here")
        return True
    mean = statistics.geometric_mean(timing.ratio for timing in timings)
    holds = mean >= row.floor and all(timing.agrees and timing.ratio >= 1 for timing in timings)
    verdict = "FLOOR MISSED" if not holds else "aim met" if mean >= row.aim else "floor met"
    print(f"  => {mean:.2f}x (floor {row.floor:g}, aim {row.aim:g}): {verdict}", flush=True)
    return holds
