"""The tables that referees ask for. They are on the page, and are written beside the figures."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.types import Floats, Labels
from covaria.core.wording import natural_order
from covaria.fitting.importance import vip_scores
from covaria.models.classifier import Classifier
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.projected import ProjectedModel
from covaria.report.document import Section, Table, shown
from covaria.steps.projections import PLS
from covaria.tables.batches import Batch

MOST_CLASSES, MOST_CELLS = 250, 250_000


def referee_sections(model: Classifier, batches: Iterable[Batch] = ()) -> Iterator[Section]:
    """`batches` are the references as they were read, where they are at hand."""
    if len(model.classes) > MOST_CLASSES or model.moments.means.size > MOST_CELLS:
        return
    yield from _measured(model.classes, batches)
    if len(model.classes) > 1:
        lda = model if isinstance(model, LinearModel) else LDAMethod().fit_moments(model.moments)
        yield _distances(lda)
        yield _equation(lda, is_the_model=lda is model)
    if isinstance(model, ProjectedModel) and isinstance(model.method.step, PLS):
        yield _pls(model)


def _matrix(header: Sequence[str], down: Iterable[object], cells: Floats, name: str) -> Table:
    rows = zip(map(str, down), cells.tolist(), strict=True)
    lines = [[first, *(shown(value, "z.6g") for value in values)] for first, values in rows]
    return Table(header, lines, name=name)


def _measured(classes: Labels, batches: Iterable[Batch]) -> Iterator[Section]:
    """Each class's count, mean and standard deviation in each column, over its measured cells."""
    order, totals, anchor = natural_order(classes), None, None
    names = [str(classes[code]) for code in order]
    for batch in batches:
        assert batch.labels is not None
        codes = batch.labels.replace_strict(names, range(len(names)), default=-1).fill_null(-1)
        values, codes = batch.values[codes.to_numpy() >= 0], codes.filter(codes >= 0)
        if not len(values):
            continue
        # Sums about one of the values keep their digits in a column that is far from zero.
        anchor = np.nan_to_num(np.fmin.reduce(values, axis=0)) if anchor is None else anchor
        offsets, ones = np.nan_to_num(values - anchor), np.ones(len(values))
        powers = 1.0 - np.isnan(values), offsets, offsets**2
        sums = np.array([class_sums(each, codes.to_numpy(), ones, len(names)) for each in powers])
        totals, columns = sums if totals is None else totals + sums, batch.features
    if totals is None:
        return
    counts, first, second = totals
    means = first / np.where(counts > 0, counts, np.nan)
    variances = (second - first * means).clip(0) / np.where(counts > 1, counts - 1, np.nan)
    figures = {"n": counts.astype(int), "mean": means + anchor, "SD": np.sqrt(variances)}
    # The longer of the two lists runs down the page.
    corner, down, across = "class", names, list(columns)
    if len(across) > len(down):
        corner, down, across = "column", across, down
        figures = {statistic: cells.T for statistic, cells in figures.items()}
    rows = [
        [name, statistic, *cells[at].tolist()]
        for at, name in enumerate(down)
        for statistic, cells in figures.items()
    ]
    text = "Of the references as they were read, before any transform, and without empty cells."
    table = Table([corner, "statistic", *across], rows, name="class-means")
    yield Section("Class means and deviations", [text, table])


def _covariance(lda: LinearModel) -> str:
    amount = lda.metric.shrinkage[0]
    return "the pooled within-class covariance" + (f", shrunk by {amount:.2g}" if amount else "")


def _distances(lda: LinearModel) -> Section:
    order = natural_order(lda.classes)
    means, names = lda.metric.sphered_means[order], [*map(str, lda.classes[order])]
    squares = np.array([((means - mean) ** 2).sum(axis=1) for mean in means])
    table = _matrix(["class", *names], names, squares, "class-distances")
    text = f"Squared Mahalanobis distances between the class means, by {_covariance(lda)}."
    return Section("Distances between classes", [text, table])


def _equation(lda: LinearModel, is_the_model: bool) -> Section:
    """The unstandardised coefficients, with which a row's scores can be worked out by hand."""
    order, coefficients = natural_order(lda.classes), lda.feature_kernel.rows
    centroids = lda.transform(lda.moments.means[order])
    constants = centroids[0] - coefficients @ lda.moments.means[order[0]]
    terms = [*lda.moments.names, "(constant)", *(f"(mean of {lda.classes[k]})" for k in order)]
    cells = np.vstack([coefficients.T, constants, centroids])
    text = (
        "A sample's score is the constant plus each coefficient times its column, after any "
        f"transform that was asked for. Scores have unit variance by {_covariance(lda)}."
    )
    if len(order) == 2:
        cut_off, higher = centroids.mean(), lda.classes[order[centroids.argmax()]]
        terms, cells = [*terms, "(cut-off)"], np.vstack([cells, [cut_off]])
        text += f" With equal priors, a score above the cut-off, {cut_off:z.6g}, gives {higher}."
    else:
        text += " With equal priors, a sample goes to the class with the nearest mean scores."
    if not is_the_model:
        text += " This is plain linear discriminant analysis: its answers may differ."
    header = ["term", *(f"LD{at + 1}" for at in range(len(coefficients)))]
    table = _matrix(header, terms, cells, "discriminant-equation")
    return Section("Discriminant equation", [text, table])


def _pls(model: ProjectedModel) -> Section:
    vip, loadings = vip_scores(model)
    cells = np.column_stack([vip, loadings])
    header = ["column", "VIP", *(f"loading {at + 1}" for at in range(loadings.shape[1]))]
    text = (
        "For the standardised columns. A variable importance in projection (VIP) above 1 is above "
        "the average (Chong and Jun 2005)."
    )
    return Section(
        "PLS loadings and VIP", [text, _matrix(header, model.moments.names, cells, "pls")]
    )
