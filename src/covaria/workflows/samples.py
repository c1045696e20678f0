"""Judge the unknowns by their samples, and score them against any labels that they came with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from covaria.core.arrays.blocks import class_sums
from covaria.core.types import Flags, Floats, Integers
from covaria.fitting.assignment import Assignment
from covaria.fitting.samples import judged_means, sample_means
from covaria.fitting.scores import STRANGER, UNLABELLED, Scores
from covaria.fitting.unknowns import Unknowns
from covaria.report.rows import assignment_frame
from covaria.report.summaries.samples import Samples
from covaria.store.saved import Design
from covaria.workflows.groupings import keys_of

# Disagreement in at most this many rows casts no doubt on the column of sample names.
FEW_ROWS = 10


class JudgedRows(NamedTuple):
    """A block of unknowns, each judged as a single reading."""

    assignment: Assignment
    measured: Floats  # before any transform
    cells: pl.DataFrame  # each row's "id", "sample", "label", and what is "foreign" in it

    @property
    def size(self) -> int:
        """The number of values computed from it, as a measure of memory."""
        model = self.assignment.model
        return len(self.cells) * (4 * len(model.classes) + model.moments.width)

    def scores(self, design: Design) -> Scores | None:
        labels, classes = self.cells["label"], self.assignment.classes
        if not labels.count():
            return None
        codes = labels.replace_strict([*map(str, classes)], range(len(classes)), default=STRANGER)
        truth = np.where(labels.is_null(), UNLABELLED, codes)
        return Scores.of(self.assignment, truth, design.parents)


def judge_samples(parts: Sequence[JudgedRows], design: Design) -> Samples:
    """One verdict from all the readings of each sample, in the order of their first readings."""
    cells, naming = pl.concat(part.cells for part in parts), design.naming
    samples = _numbered(cells["sample"], bool(naming and naming.restarts))
    is_candidate = np.concatenate([part.assignment.is_candidate for part in parts])
    is_judged = np.concatenate([part.assignment.nearest_codes >= 0 for part in parts])
    disagree = _disagreeing(is_candidate, is_judged, samples)
    is_doubted = disagree[samples].sum() > max(FEW_ROWS, len(samples) / 2)
    if is_refuted := bool(naming and (naming.is_guessed or naming.restarts) and is_doubted):
        samples, disagree = np.arange(len(samples)), np.zeros(len(samples), bool)
    labels = pl.col("label").drop_nulls()
    cells = cells.group_by(pl.Series("number", samples), maintain_order=True).agg(
        pl.coalesce("sample", "id").first(),
        pl.len().cast(pl.Int64).alias("readings"),
        pl.col("id").first(),
        pl.when(labels.n_unique() == 1).then(labels.first()),
        pl.col("foreign").max(),
    )
    found = design.averaging.applied(*judged_means([part.assignment for part in parts], samples))
    found = found.holding(cells["foreign"].to_numpy())
    measured = sample_means(np.vstack([part.measured for part in parts]), samples)[0]
    counted = Unknowns(found.model, found.alpha, design.parents)
    names = cells["sample"]
    names = names.zip_with(names.is_unique(), names + " at " + cells["id"])
    counted.add(found, measured, names, cells["label"])
    verdicts = assignment_frame(found, cells["id"], design.parents)
    answer = verdicts.drop_in_place("answer")
    frame = cells.select("sample", answer, "readings", *verdicts, readings_disagree=disagree)
    scores = JudgedRows(found, measured, cells).scores(design)
    return Samples(frame, names.filter(disagree).to_list(), counted, scores, is_refuted)


def _numbered(names: pl.Series, restarts: bool) -> Integers:
    """Number the samples from 0. Where classes reuse the names, only neighbours are joined."""
    keys = pl.Series(keys_of(names))
    if restarts:
        return keys.rle_id().to_numpy().astype(np.intp)
    _, firsts, samples = np.unique(keys, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[samples]


def _disagreeing(is_candidate: Flags, is_judged: Flags, samples: Integers) -> Flags:
    """Whether some reading of a sample fits a class, but no class fits them all."""
    ones, count = np.ones(len(samples), np.float32), samples.max() + 1
    most = class_sums(is_candidate.astype(np.float32), samples, ones, count).max(axis=1)
    return np.asarray((most > 0) & (most < np.bincount(samples, is_judged)))
