import os
import signal
import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import covaria as cv
from tests.samples import FROM_MOMENTS, LDA, QDA, RDA, Prototypes, blobs, close


def sorted_and_offset():
    X, y = blobs(300, 6)
    order = y.argsort()
    return X[order] + 1e6, y[order]


@pytest.mark.parametrize("kind", FROM_MOMENTS)
@pytest.mark.parametrize("chunks", [((0, 100, 1, 0, 799), (6,)), (250, 4)])
def test_chunks_may_be_empty_lack_classes_or_split_the_columns(kind, chunks):
    X, y = sorted_and_offset()
    table, expected = da.from_array(X, chunks), kind().fit(X, y)
    for labels in (y, da.from_array(y, 333)):
        model = kind().fit(table, labels)
        close(model.moments_.covariance(), expected.moments_.covariance())
    for name in ("predict", "decision_function", "distances", "typicality"):
        lazy = getattr(model, name)(table)
        assert isinstance(lazy, da.Array)
        close(lazy.compute(), getattr(expected, name)(X), 1e-8)


def test_frames_keep_their_names_and_may_be_filtered():
    X, y = sorted_and_offset()
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(
        kind=np.array(["x", "y", "z"])[y], w=y + 1
    )
    table = dd.from_pandas(frame, npartitions=7)
    table, frame = table[table.a > 1e6], frame[frame.a > 1e6]
    columns = list("abcdef")
    model = QDA().fit(table[columns], table.kind, table.w)
    close(model.covariance_, QDA().fit(frame[columns], frame.kind, frame.w).covariance_)
    assert model.feature_names_in_.tolist() == columns
    assert (
        model.predict(table[columns]).compute().tolist() == model.predict(frame[columns]).tolist()
    )
    close(
        QDA().fit(table[columns], frame.kind).means_, QDA().fit(frame[columns], frame.kind).means_
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[columns[::-1]])


COLUMNS = list("abcdef")
REORDERED = {
    "merge": lambda f: f.merge(dd.from_dict({"key": range(20), "z": range(20)}, 3), on="key"),
    "shuffle": lambda f: f.shuffle("key"),
    "sort_values": lambda f: f.sort_values("key"),
    "set_index": lambda f: f.set_index("key"),
    "filtered": lambda f: f.shuffle("key").query("key >= 0").dropna(),
}


def keyed_frame():
    X, y = blobs(300, 6)
    kinds, keys = np.array(["x", "y", "z"])[y], np.arange(900) * 7 % 20
    return pd.DataFrame(X, columns=COLUMNS).assign(kind=kinds, w=1 + X[:, 0] ** 2, key=keys)


@pytest.mark.parametrize("reorder", REORDERED.values(), ids=REORDERED)
def test_rows_keep_their_own_labels_and_weights_after_a_shuffle(reorder):
    frame = keyed_frame()
    table = reorder(dd.from_pandas(frame, npartitions=5))
    model = QDA().fit(table[COLUMNS], table.kind, table.w)
    close(model.covariance_, QDA().fit(frame[COLUMNS], frame.kind, frame.w).covariance_)


def test_labels_that_were_shuffled_apart_from_their_rows_are_refused():
    frame = keyed_frame()
    table = dd.from_pandas(frame, npartitions=3).shuffle("key")
    for X, y in [
        (table[COLUMNS], frame.kind),
        (table[COLUMNS], table.key.values),
        (table[COLUMNS].values, table.key),
        (table[COLUMNS].values, table.key.values),
    ]:
        with pytest.raises(cv.InputError, match="from one frame"):
            LDA().fit(X, y)
    expected = LDA().fit(frame[COLUMNS], frame.key).means_
    whole, kept = table[[*COLUMNS, "key"]].values, table.persist()
    close(LDA().fit(whole[:, :-1], whole[:, -1]).means_, expected)
    close(LDA().fit(kept[COLUMNS].values, kept.key.compute()).means_, expected)


def test_parquet_files_may_be_read_in_other_partitions_for_each_column(tmp_path):
    frame = keyed_frame()
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path / "all")
    dd.from_pandas(frame[["kind"]], npartitions=8).to_parquet(tmp_path / "labels")
    table, expected = dd.read_parquet(tmp_path / "all"), LDA().fit(frame[COLUMNS], frame.kind)
    assert len(table[COLUMNS].to_delayed()) != len(table.kind.to_delayed())
    for labels in (table.kind, frame.kind, dd.read_parquet(tmp_path / "labels").kind):
        for X in (table[COLUMNS].values, table[COLUMNS]):
            model = LDA().fit(X, labels)
            close(model.means_, expected.means_)
    close(model.transform(table[COLUMNS]).compute(), expected.transform(frame[COLUMNS]))
    close(cv.PCA().fit(table[["a", "b"]]).mean_, frame[["a", "b"]].mean())


def test_a_cluster_without_covaria_is_named(monkeypatch):
    X, y = blobs()
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, **options):
        model = LDA().fit(da.from_array(X, 50), y)
        monkeypatch.setitem(sys.modules, "covaria", None)  # The workers are threads here.
        for call in (lambda table: LDA().fit(table, y), model.predict):
            with pytest.raises(ValueError, match=r"not installed on 'tcp.*the scheduler"):
                call(da.from_array(X, 50))


def test_pca_stays_lazy():
    X, reads = sorted_and_offset()[0], []
    table = da.from_array(X, 100).map_blocks(lambda rows: reads.append(1) or rows, meta=X[:0])
    model = cv.PCA(3).fit(table)
    assert len(reads) == 9
    restored = model.inverse_transform(model.transform(table))
    assert len(reads) == 9
    close(restored.compute() - 1e6, cv.PCA(3).fit(X).reconstruct(X) - 1e6)


@pytest.mark.parametrize("kind", [RDA, Prototypes])
@pytest.mark.parametrize("size", [300, 15_000], ids=["whole", "sampled"])
def test_methods_that_read_rows_choose_as_they_do_in_memory(kind, size):
    X, y = blobs(size, 3)
    chunked = kind().fit(da.from_array(X, (size // 2, 3)), y)
    close(chunked.predict_proba(X[:99]), kind().fit(X, y).predict_proba(X[:99]))


def test_a_gap_is_named_with_its_chunk():
    X, y = sorted_and_offset()
    X[205, 1] = np.nan
    with pytest.raises(ValueError, match=r"chunk 2.*row 5, column 1"):
        LDA().fit(da.from_array(X, 100), y)


def test_a_fit_survives_the_death_of_a_worker(tmp_path):
    X, y = sorted_and_offset()

    def fatal_once(rows, block_id=None):
        time.sleep(0.02)
        if block_id[0] == 9 and not (tmp_path / "ended").exists():
            (tmp_path / "ended").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        workers = set(client.run(os.getpid).values())
        model = QDA().fit(da.from_array(X, 45).map_blocks(fatal_once, meta=X[:0]), y)
    assert len(workers) == 2
    assert int((tmp_path / "ended").read_text()) in workers
    close(model.covariance_, QDA().fit(X, y).covariance_)
