import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from covaria.core.arrays.labels import encode

PICKS = np.append(np.random.default_rng(0).integers(0, 3, 300_000), 3)
WORDS = np.array(["b", "Ölberg", "a long name", "seen once"])[PICKS]


@pytest.mark.parametrize(
    "labels",
    [
        PICKS,
        PICKS.astype(np.uint8) + 250,
        PICKS * 1000 + 7,
        PICKS * 2**40 - 5,
        PICKS - 1.0,
        PICKS > 1,
        np.arange(40_000),
        WORDS,
        WORDS.astype(object),
        WORDS[:50].tolist(),
        np.char.encode(WORDS),
        pd.Series(WORDS),
        pd.Series(WORDS, dtype="category"),
        pd.Series(PICKS, dtype="Int64"),
        pl.Series(WORDS),
        pl.Series(WORDS, dtype=pl.Categorical),
        pl.Series(WORDS, dtype=pl.Enum(["seen once", "b", "unused", "Ölberg", "a long name"])),
        pl.Series(PICKS),
    ],
    ids=lambda labels: f"{type(labels).__name__}-{getattr(labels, 'dtype', '')}",
)
def test_classes_are_sorted_and_codes_restore_the_labels(labels):
    classes, codes = encode(labels, len(labels))
    given = np.asarray(labels).tolist()
    assert classes.tolist() == sorted(set(given))
    assert classes[codes].tolist() == given


@pytest.mark.parametrize(
    "labels",
    [
        [0, np.nan, 1],
        ["a", None, "b"],
        ["a", np.nan, "b"],
        pd.Series(["a", None, "b"]),
        pd.Series([0, None, 1], dtype="Int64"),
        pl.Series(["a", None, "b"]),
        pl.Series([0, None, 1]),
    ],
)
def test_a_missing_label_is_named_by_its_row(labels):
    with pytest.raises(ValueError, match="Row 1 has no label"):
        encode(labels, 3)


def test_mixed_types_and_wrong_lengths_are_refused():
    with pytest.raises(ValueError, match="mix text and numbers"):
        encode(np.array(["a", 1], object), 2)
    with pytest.raises(ValueError, match="each of the 3 rows"):
        encode([0, 1], 3)


ARROW = {
    "array": pa.array,
    "chunked": lambda words: pa.chunked_array([words[:2], words[2:]], pa.string()),
    "dictionary": lambda words: pa.array(words).dictionary_encode(),
    "pandas": lambda words: pd.Series(words, dtype=pd.ArrowDtype(pa.string())),
    "pandas, large": lambda words: pd.array(words, dtype=pd.ArrowDtype(pa.large_string())),
    "pandas, text": lambda words: pd.Series(words, dtype="string[pyarrow]"),
}


@pytest.mark.parametrize("make", ARROW.values(), ids=ARROW)
def test_arrow_text_is_read_as_labels(make):
    classes, codes = encode(make(["b", "é", "a", "b"]), 4)
    assert (classes.tolist(), codes.tolist()) == (["a", "b", "é"], [1, 2, 0, 1])
    with pytest.raises(ValueError, match="Row 2 has no label"):
        encode(make(["b", "é", None, "b"]), 4)
