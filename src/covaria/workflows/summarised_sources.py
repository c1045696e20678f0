"""References that are given as each source's means, standard deviations and count."""

import re

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.tables.formats.files import TableLike, is_path
from covaria.tables.options import ReadOptions
from covaria.tables.table import open_table, read_whole

MOST_ROWS = 500  # of a source; more would change nothing
COUNT = r"n|count|n[\W_]?(?:samples|obs)|samples?[\W_]?(?:size|count)"
MEAN, DEVIATION = "mean|average|avg", r"s\.?d\.?|st[\W_]?dev|std(?:[\W_]?dev)?"


def simulated_sources(
    table: TableLike, label: str, options: ReadOptions, unknown: TableLike, seed: int
) -> pl.DataFrame | None:
    """Gaussian rows with exactly the table's statistics; None if it is not such a table.

    A column is called Sr, unless the `unknown` table calls it as the means are, such as mean_Sr.
    """
    if is_path(table[0].source) and not table[0].is_file:  # It could not be read a second time.
        return None
    opened = open_table(table, options, [label])
    deviations = {stem: name for name in opened.names if (stem := _stem(name, DEVIATION))}
    stems = {_stem(name, MEAN) or name: name for name in opened.names}
    means = {stem: name for stem, name in stems.items() if stem in deviations}
    # Where N has a deviation, it is nitrogen.
    counts = [name for name in stems if re.fullmatch(COUNT, name, re.I) and name not in means]
    if not (means and counts):
        return None
    columns = [*means.values(), *(deviations[stem] for stem in means), counts[0]]
    frame = read_whole(opened, options, label=label, only=columns).frame
    values, width = frame[columns].to_numpy(), len(means)
    is_source = (values[:, -1] != 1) & frame[label].is_not_null().to_numpy()
    if not is_source.any() or frame[label].filter(is_source).is_duplicated().any():
        return None  # Each row is a sample, with the deviations of its own readings.
    least = np.repeat([-np.inf, 0, 2], [width, width, 1])
    for row, column in np.argwhere(is_source[:, None] & ~(values >= least))[:1].tolist():
        raise InputError(
            f"Source {frame[label][row]!r} has no usable {columns[column]!r}. Each needs every "
            "mean, deviations of 0 or more, and a count."
        )
    sizes = np.where(is_source, values[:, -1], 1).clip(max=MOST_ROWS).astype(int)
    rows = np.repeat(np.arange(len(frame)), sizes)
    drawn, random = values[rows, :width], np.random.default_rng(seed)
    for row in np.flatnonzero(is_source):
        noise = random.standard_normal(drawn[rows == row].shape)
        drawn[rows == row] += values[row, width:-1] * (noise - noise.mean(0)) / noise.std(0, ddof=1)
    theirs = () if unknown is None else open_table(unknown, options.elsewhere()).names
    names = [name if name in theirs else stem for stem, name in means.items()]
    ids = [name for name in frame.columns[:1] if name not in (label, *columns)]
    return frame[rows, [*ids, label]].hstack(pl.DataFrame(drawn, names, orient="row"))


def _stem(name: str, mark: str) -> str | None:
    found = re.fullmatch(rf"(?:{mark})[ _.-]+(.+)|(.+?)[ _.(-]+(?:{mark})\)?", name, re.I)
    return found[1] or found[2] if found else None
