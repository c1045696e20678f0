"""The shares of mixtures, and the likelihood ratios of pairs."""

import time

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import covaria
from benchmarks.harness import Case, Row, Timed
from covaria.core.arrays.rows import Rows
from covaria.models.two_level import CompareMethod

RESAMPLES, PEER_MIXTURES, PEER_PAIRS = 100, 10, 2000


def frame(values, labels=None):
    table = pl.DataFrame(values, [f"t{column}" for column in range(values.shape[1])])
    return table if labels is None else table.with_columns(label=pl.Series(labels).cast(pl.String))


def resampled(sources, mixtures):
    """Least squares of relative errors on resampled means, timed on a few mixtures."""
    random, start, found = np.random.default_rng(0), time.perf_counter(), []
    even = np.full(len(sources), 1 / len(sources))
    limits = {
        "bounds": [(0, 1)] * len(even),
        "constraints": {"type": "eq", "fun": lambda p: p.sum() - 1, "jac": np.ones_like},
    }

    def misfit(shares, ratios):
        errors = shares @ ratios - 1
        return errors @ errors, 2 * ratios @ errors

    for mixture in mixtures[:PEER_MIXTURES]:
        draws = []
        for _ in range(RESAMPLES):
            means = np.array([random.choice(rows, len(rows)).mean(axis=0) for rows in sources])
            draws.append(minimize(misfit, even, (means / mixture,), "SLSQP", True, **limits).x)
        found.append(np.median(draws, axis=0))
    return Timed((time.perf_counter() - start) * len(mixtures) / PEER_MIXTURES, np.array(found))


def shares():
    for count, width, gaps in ((3, 18, 0), (4, 30, 0.05), (10, 30, 0)):
        random = np.random.default_rng(0)
        centres = random.lognormal(3, 0.5, (count, 1, width))
        sources, fresh = (
            centres * random.lognormal(0, 0.15, (count, n, width)) for n in (40, 1000)
        )
        truth = random.dirichlet(np.ones(count), 1000)
        mixtures = np.einsum("nk,knd->nd", truth, fresh)
        table = frame(sources.reshape(-1, width), np.repeat(np.arange(count), 40))
        unknown = frame(np.where(random.random(mixtures.shape) < gaps, np.nan, mixtures))

        def no_worse(ours, theirs, truth=truth[:PEER_MIXTURES]):
            found = ours[:PEER_MIXTURES].select("^share_.*$").to_numpy()
            return np.abs(found - truth).mean() < np.abs(theirs - truth).mean() + 0.01

        yield Case(
            f"{count} lognormal sources, {width} columns, {gaps:.0%} gaps",
            lambda t=table, u=unknown: covaria.unmix(t, label="label", unknown=u).rows,
            {"SciPy's minimize": lambda s=sources, m=mixtures: resampled(s, m)},
            no_worse,
        )


def looped(background, items):
    """The two-level model, pair by pair, timed on the first pairs. Items x readings x columns."""
    means, readings = background.mean(axis=1), background.shape[1]
    within = np.mean([np.cov(item.T) for item in background], axis=0)
    between, centre = np.cov(means.T) - within / readings, means.mean(axis=0)
    total, means = between + within / items.shape[1], items.mean(axis=1)
    joint = multivariate_normal(np.tile(centre, 2), np.block([[total, between], [between, total]]))
    alone = multivariate_normal(centre, total).logpdf(means)
    first, second = np.triu_indices(len(means), 1)
    start = time.perf_counter()
    ratios = [
        joint.logpdf(np.append(means[i], means[j])) - alone[i] - alone[j]
        for i, j in zip(first[:PEER_PAIRS], second[:PEER_PAIRS], strict=True)
    ]
    seconds = (time.perf_counter() - start) * len(first) / PEER_PAIRS
    return Timed(seconds, np.array(ratios) / np.log(10))


def pairs():
    """Neither side's reading or fit is timed. Ours calibrates its ratios too."""
    for width in (7, 30):
        random = np.random.default_rng(0)
        values = random.lognormal(0, 0.5, (2200, 1, width))
        values = values + 0.1 * random.standard_t(5, (2200, 4, width))
        rows, items = values.reshape(-1, width), np.repeat(np.arange(2200), 4)
        model, unknown = CompareMethod().fit_rows(Rows.of(rows[:800], items[:800])), rows[800:]
        given = unknown, items[: len(unknown)]
        plain = model.uncalibrated(*given)[np.triu_indices(2000, 1)]
        yield Case(
            f"2,000 skewed items, {width} columns",
            lambda model=model, given=given: model.log10_ratios(*given),
            {"SciPy, pair by pair": lambda values=values: looped(values[:200], values[200:])},
            # The peer's ratios are not calibrated.
            lambda _, theirs, plain=plain: np.allclose(plain[: len(theirs)], theirs),
        )


ROWS = [
    Row("The shares of 1,000 mixtures, with intervals", 100, 1000, shares),
    Row("All pairs of 2,000 items", 1000, 10_000, pairs),
]
