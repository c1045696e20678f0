"""Which columns tell the classes apart, and how well the others would do without those.

Under the pooled covariance S, two class means that differ by d lie at the squared Mahalanobis
distance D = d' S^-1 d. Without column j it is D - (S^-1 d)_j^2 / (S^-1)_jj, by the formula for the
inverse of a partitioned matrix, so no column needs a fit of its own.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import erf
from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.errors import InputError
from covaria.core.gaps.marginal import conditioner
from covaria.core.linalg.whitening import AMPLE_FREEDOM
from covaria.core.moments.moments import Moments
from covaria.core.moments.principal import column_scales
from covaria.core.types import Floats, Integers
from covaria.fitting.evaluation import Validation
from covaria.fitting.sources import Source, Total
from covaria.fitting.validation import fit_and_validate
from covaria.models.classifier import Classifier
from covaria.models.incomplete import Completer
from covaria.models.pipeline import Fitted
from covaria.models.projected import ProjectedModel
from covaria.steps.step import Projection

# A column is derived if the others leave less than this share of its within-class variance. A sum
# may leave more, since it is not linear after the columns are rescaled.
COPY_RESIDUAL, SUM_RESIDUAL = 1e-4, 1e-2
MOST_DERIVED, MOST_SEARCHED_COLUMNS = 10, 200
MOST_PAIR_VALUES = 2e7
LEAST_SHUFFLED, SHUFFLED_CELLS = 60, 3000  # rows, and rows times columns
# Validation is repeated without the leading columns if each in turn holds LEADING_SHARE of the
# separation, unless the other columns would clearly keep KEPT_SHARE of the accuracy above chance.
LEADING_SHARE, KEPT_SHARE, MOST_LEADING = 0.3, 0.85, 3
# Several valid columns can carry much of the accuracy together, so they must lose more.
KEPT_SHARE_OF_SEVERAL = 0.5


class _Separation(NamedTuple):
    """Each class's squared distance from its nearest rival, under the pooled covariance."""

    squares: Floats
    without: Floats  # classes x columns: the same, were the column dropped
    moments: Moments  # of the columns that count
    derived: dict[int, Integers]  # for each that was set aside, the columns that it follows from

    @property
    def shares(self) -> Floats:
        losses = 1 - self.without / self.squares.clip(1e-300)[:, None]
        return np.asarray((losses * (self.squares > 0)[:, None]).mean(axis=0).clip(0, 1))


class Leakage(NamedTuple):
    columns: tuple[str, ...]
    derived: tuple[str, ...]  # sums and copies from which they could be recovered
    validation: Validation  # without them all
    is_doubtful: bool  # whether one of them may not be a measurement


def deciding_columns(model: Classifier) -> Floats:
    """For each column, the share of the linear separation of neighbouring classes that needs it.

    A sum or a copy of other columns is set aside first, so that it neither gets nor hides credit.
    """
    has_rivals = len(model.classes) > 1
    return _separation(model).shares if has_rivals else np.zeros(model.moments.width)


def permutation_importance(model: Classifier, values: Floats) -> Floats:
    """For each column, the share of the model's margins that is lost when it is shuffled.

    A row's margin is the score of its likeliest class less that of the next (after Breiman 2001).
    """
    random, width = np.random.default_rng(0), values.shape[1]
    most = min(SHUFFLED_CELLS // width, int(MOST_PAIR_VALUES // model.moments.means.size))
    some = random.permutation(len(values))[: max(LEAST_SHUFFLED, most)]
    values = Completer(model.moments).completed(values[some])
    rows, nearest = np.arange(len(values)), model.nearest(values)

    def margins(shuffled: int | None) -> Floats:
        mixed = np.where(np.arange(width) == shuffled, np.roll(values, 1, axis=0), values)
        scores = np.maximum(model.scores(mixed), -1e30)
        own = scores[rows, nearest]
        scores[rows, nearest] = -np.inf
        return np.asarray(own - scores.max(axis=1))

    whole = margins(None)
    kept = np.array([margins(column).clip(0, whole).sum() for column in range(width)])
    return np.asarray(1 - kept / whole.sum()) if whole.any() else np.zeros(width)


def vip_scores(model: ProjectedModel) -> tuple[Floats, Floats]:
    """The variable importance in projection of a PLS model, and its loadings.

    VIP_j^2 = d sum_a S_a w_aj^2 / sum_a S_a, where component a has the unit weights w_a and
    explains S_a of the class indicators' sum of squares (Chong and Jun 2005).
    """
    moments, directions = model.moments, model.projection.rows.T
    scales, gaps = column_scales(moments.total())[:, None], moments.means - moments.mean
    with_classes = gaps @ directions * moments.counts[:, None]
    with_columns = moments.scatter.times(directions) + gaps.T @ with_classes
    squares = (directions * with_columns).sum(axis=0)
    explained = (with_classes**2).sum(axis=0) / squares
    # Each direction is a sum of the orthonormal weights so far.
    weights = np.linalg.qr(directions * scales).Q
    vip = np.sqrt(moments.width * weights**2 @ explained / explained.sum())
    return vip, with_columns / scales / squares


def _separation(model: Classifier, dropped: Sequence[int] = ()) -> _Separation:
    whole = model.moments
    centres = np.array(np.broadcast_to(whole.mean + whole.column_units / 3, whole.means.shape))
    used = model.contributions(centres, np.arange(len(centres))).any(axis=0)
    columns = np.setdiff1d(np.flatnonzero(used & (whole.total_squares > 0)), dropped)
    moments = whole if len(columns) == whole.width else whole.select(columns)
    relations = _derived(moments)
    derived: dict[int, Integers] = {
        int(columns[at]): columns[terms] for at, terms in relations.items()
    }
    if relations:
        kept = np.delete(np.arange(len(columns)), [*relations])
        columns, moments = columns[kept], moments.select(kept)

    space, groups = space_of(moments, pooled=True), np.zeros(len(centres), np.intp)
    metric = fit_metric(space, groups, groups, "as-needed")
    inverse_scales = metric.standardiser.inverse_scales
    precisions = conditioner(metric, 0).diagonal * inverse_scales**2
    means = moments.means - moments.mean
    gradients = metric.solve(means, 0)
    # The largest classes, which are the same whichever columns are dropped.
    count = max(2, int(MOST_PAIR_VALUES // whole.means.size))
    some = np.argsort(-moments.counts, kind="stable")[:count]
    squares, without = np.empty(len(some)), np.empty((len(some), whole.width))
    for at, code in enumerate(some):
        pulls = np.delete(gradients - gradients[code], code, axis=0)
        rivals = np.vecdot(pulls, np.delete(means - means[code], code, axis=0))
        squares[at] = without[at] = rivals.min()
        losses = pulls**2 / np.where(precisions, precisions, np.inf)
        without[at, columns] = (rivals[:, None] - losses).min(axis=0).clip(0)
    return _Separation(squares, without, moments, derived)


def _derived(moments: Moments) -> dict[int, Integers]:
    """The columns that are sums or copies of others, each with the columns of its relation.

    The column that the others predict best is regressed on them, and the signs of the coefficients
    show whether it is a sum.
    """
    kept: Integers = np.arange(moments.width)
    relations: dict[int, Integers] = {}
    if not 1 < moments.width <= min(MOST_SEARCHED_COLUMNS, moments.row_count / AMPLE_FREEDOM):
        return relations
    units = moments.column_units
    covariance = moments.covariance("total") / units / units[:, None]
    covariance += 1e-9 * np.diag(covariance.diagonal())
    for _ in range(min(MOST_DERIVED, moments.width - 1)):
        precision = np.linalg.inv(covariance[kept[:, None], kept])
        relation = precision[precision.diagonal().argmax()]
        residual = 1 / precision.diagonal().max()
        involved = np.flatnonzero(np.abs(relation) > 0.03 * np.abs(relation).max())
        sides = sorted((involved[relation[involved] * sign > 0] for sign in (1, -1)), key=len)
        if len(sides[0]) == 1 and len(sides[1]) > 1 and residual < SUM_RESIDUAL:
            derived = sides[0][0]
        elif residual < COPY_RESIDUAL:
            # Of copies the last goes, and of parts of a whole the one that separates least.
            spreads = covariance.diagonal()[kept[involved]]
            derived = involved[spreads < 1.001 * spreads.min()][-1]
        else:
            break
        relations[int(kept[derived])], kept = kept[involved], np.delete(kept, derived)
    return relations


def _leading_columns(model: Classifier) -> tuple[list[int], list[int]]:
    """The few columns, if any, on which the class means suggest that the accuracy depends.

    They are dropped one by one, the most important first. Also returns their sums and copies.
    """
    first = separation = _separation(model)
    sizes, width = first.moments.sizes, first.moments.width
    freedom = sizes.sum() - len(sizes)
    is_ample = freedom >= AMPLE_FREEDOM * width
    columns: list[int] = []
    derived: list[int] = []
    while separation.shares.max() >= LEADING_SHARE:
        columns.append(column := int(separation.shares.argmax()))
        derived += [at for at, terms in separation.derived.items() if column in terms]
        # Correct the distances for the sampling error of the means.
        squares = np.stack([first.squares, separation.without[:, column]])
        squares = squares * (1 - (width + 1) / max(freedom, 1)) - 2 * width * np.mean(1 / sizes)
        # For two classes at squared distance D, the gain over chance is erf(sqrt(D / 8)).
        gain, remaining = np.vectorize(erf)(np.sqrt(squares.clip(0) / 8)).mean(axis=1)
        if is_ample and remaining < (1 + _kept_share(columns)) / 2 * gain:
            return columns, derived
        if len(columns) >= min(MOST_LEADING, width // 2):
            break
        separation = _separation(model, columns + derived)
    return ([], []) if is_ample else (columns, derived)


def _kept_share(columns: Sequence[int]) -> float:
    """Warn if less than this share of the accuracy above chance is left without the columns."""
    return KEPT_SHARE if len(columns) == 1 else KEPT_SHARE_OF_SEVERAL


def find_leakage(
    fitted: Fitted[Classifier],
    validation: Validation | None,
    source: Source,
    cv: str | int,
    alpha: float,
    seed: int,
    is_doubtful: Callable[[str], bool],
) -> Leakage | None:
    """Check for leakage: validate again without the columns that the accuracy depends on."""
    if validation is None or fitted.features is None or min(fitted.model.moments.means.shape) < 2:
        return None
    tally = validation.tally
    # An accuracy near chance misleads nobody.
    if tally.interval[0] - tally.chance < (1 - tally.chance) / 10:
        return None
    columns, derived = _leading_columns(fitted.model)
    names = [fitted.model.moments.names[at] for at in (*columns, *derived)]
    width, pipeline = fitted.width - len(names), fitted.pipeline
    if not names or not width or not {*names} <= {*fitted.features}:
        return None
    doubted = any(map(is_doubtful, names[: len(columns)]))
    # If the columns look like true measurements, this check only informs. So a tuned method gets
    # five folds, and a very large table is not validated again.
    if validation.is_sample and not doubted:
        return None
    cv = 5 if cv == "auto" and fitted.pipeline.method.tunes and not doubted else cv
    steps = (
        step.within(width) if isinstance(step, Projection) else step for step in pipeline.steps
    )
    method: Any = pipeline.method
    if (getattr(method, "n_components", None) or 0) > width:
        method = method.within(width)
    narrowed = _Without(source, [*map(fitted.features.index, names)])
    # The other columns may be constant, or a step may need this one.
    with suppress(InputError):
        pipeline = replace(pipeline, method=method, steps=tuple(steps))
        other = fit_and_validate(pipeline.for_accuracy(), narrowed, cv, alpha, seed)[1]
        assert other is not None
        kept = (other.tally.accuracy - tally.chance) / (tally.accuracy - tally.chance)
        if kept < _kept_share(columns):
            return Leakage(
                tuple(names[: len(columns)]), tuple(names[len(columns) :]), other, doubted
            )
    return None


@dataclass(frozen=True)
class _Without(Source):
    source: Source
    columns: list[int]

    @property
    def held(self) -> Rows | None:
        rows = self.source.held
        return None if rows is None else _measured_without(self.columns, lambda kept: kept, rows)

    def total(self, measure: Callable[[Rows], Total]) -> Total:
        return self.source.total(partial(_measured_without, self.columns, measure))


def _measured_without(columns: list[int], measure: Callable[[Rows], Total], rows: Rows) -> Total:
    names = tuple(name for at, name in enumerate(rows.features or ()) if at not in columns)
    return measure(replace(rows, values=np.delete(rows.values, columns, axis=1), features=names))
