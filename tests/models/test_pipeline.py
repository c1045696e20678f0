import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.moments.moments import Moments
from covaria.fitting.fit import fit
from covaria.fitting.sources import HeldRows
from covaria.models import pipeline
from covaria.models.auto.model import AutoMethod
from covaria.models.pipeline import Pipeline, measured
from covaria.steps.scale import ROOT, Scales
from tests.samples import blobs, close


def test_a_table_that_is_measured_in_batches_has_the_same_moments(monkeypatch):
    X, y = blobs(100, 4)
    X, roots = np.abs(X), Scales(np.full(4, ROOT), np.ones(4))
    monkeypatch.setattr(pipeline, "BATCH_VALUES", 100)
    found = measured([roots], lambda rows: Moments.of_rows(rows, False), Rows.of(X, y))
    for code, label in enumerate(np.unique(y)):
        own = np.sqrt(X[y == label])
        close(found.means[code], own.mean(axis=0))
        close(found.scatter.matrices(False)[code], np.cov(own.T) * (len(own) - 1))


def test_a_fit_for_accuracy_alone_scores_as_the_full_fit_does():
    X, y = blobs(30, 5)
    full, rows = Pipeline(AutoMethod()), HeldRows(Rows.of(X, y))
    quick = fit(full.for_accuracy(), rows).model
    close(quick.scores(X + 0.5), fit(full, rows).model.scores(X + 0.5))
