"""Each class's broader group, as a column of the references gives it."""

from collections import Counter

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.wording import Option
from covaria.fitting.parents import Parents
from covaria.tables.columns.labels import merge_spellings
from covaria.tables.dataset import Dataset
from covaria.workflows.groupings import known


def find_parents(dataset: Dataset, column: str) -> Parents:
    """Each class's broader group. It is enough that one of its rows names it."""
    frames = (
        pl.DataFrame({"class": batch.labels, "parent": known(batch.text(column))})
        for batch in dataset.reference()
    )
    pairs = pl.concat(frames).drop_nulls()
    respell = merge_spellings(Counter(pairs["parent"]))
    pairs = pairs.with_columns(pl.col("parent").replace(respell)).unique().sort("class", "parent")
    asked = f"{Option('parent', column)} must give each class one broader group, but"
    if len(twice := pairs.filter(pl.col("class").is_duplicated())):
        first = twice["class"][0]
        parents = twice.filter(pl.col("class") == first)["parent"]
        raise InputError(f"{asked} {first!r} has {listing(parents)}.")
    if lacking := sorted({*dataset.classes} - {*pairs["class"]}):
        raise InputError(f"{asked} there is none for {listing(lacking)}.")
    names, codes = np.unique(pairs["parent"].to_list(), return_inverse=True)
    return Parents(column, names, np.array(pairs["class"].to_list()), codes)
