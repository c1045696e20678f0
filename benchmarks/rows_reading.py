"""Reading a folder of spectra, and the whole jobs on a small or wide frame."""

import struct
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import covaria
from benchmarks.harness import Case, Row

FILES, POINTS = 2000, 2000
AXIS = 400 + 1.5 * np.arange(POINTS)
FRAME_SHAPES = ((150, 4), (1000, 20), (60, 500), (100, 2000))
OPUS = Path(__file__).parents[2] / "shared/data/instruments/ftir_ps.0"


def as_text(values):
    lines = (f"{x},{y}\n" for x, y in zip(AXIS.tolist(), values.tolist(), strict=True))
    return ("cm-1,Absorbance\n" + "".join(lines)).encode()


def as_jcamp(values):
    head = (
        f"##TITLE=s\n##YFACTOR=1e-5\n##FIRSTX={AXIS[0]}\n##LASTX={AXIS[-1]}\n##NPOINTS={POINTS}\n"
    )
    rows = zip(AXIS[::10], np.rint(values * 1e5).astype(int).reshape(-1, 10).tolist(), strict=True)
    body = "".join(f"{x} {' '.join(map(str, row))}\n" for x, row in rows)
    return f"{head}##XYDATA=(X++(Y..Y))\n{body}##END=\n".encode()


def as_spc(values):
    """A main header, a subfile's header and floats, then an empty log."""
    head = struct.pack("<BcBbIddI4BI", 0, b"K", 0, -128, POINTS, *AXIS[[0, -1]], 1, 1, 2, 0, 0, 0)
    date = struct.pack("<I", 2020 << 20 | 1 << 16 | 1 << 11)
    head = (head[:32] + date).ljust(248, b"\0") + struct.pack("<I", 544 + 4 * POINTS)
    log = struct.pack("<5I", 64, 64, 64, 0, 0).ljust(64, b"\0")
    return (
        head.ljust(512, b"\0") + b"\0\x80".ljust(32, b"\0") + values.astype("<f4").tobytes() + log
    )


def read_spc(path):
    from spc_io import SPC

    with path.open("rb") as file:
        return SPC.from_bytes_io(file)[0].yarray


def spectra():
    import jcamp
    from brukeropus import read_opus

    formats = {
        "csv": (as_text, "numpy.loadtxt", lambda p: np.loadtxt(p, delimiter=",", skiprows=1)[:, 1]),
        "jdx": (as_jcamp, "jcamp", lambda path: jcamp.readfile(str(path))["y"]),
        "spc": (as_spc, "spc-io", read_spc),
    }
    if OPUS.exists():
        formats["0"] = (lambda _: OPUS.read_bytes(), "brukeropus", lambda p: read_opus(p).a.y[::-1])
    values = np.random.default_rng(0).lognormal(size=(20, POINTS)).round(5)
    for suffix, (write, peer, read) in formats.items():
        with tempfile.TemporaryDirectory() as folder:
            contents = [*map(write, values)]
            paths = [Path(folder, f"s{at}.{suffix}") for at in range(FILES)]
            for at, path in enumerate(paths):
                path.write_bytes(contents[at % len(contents)])
            yield Case(
                f"{FILES:,} files, .{suffix}",
                lambda folder=folder: covaria.read_table(folder),
                {peer: lambda paths=paths, read=read: np.array([*map(read, paths)])},
                lambda ours, theirs: np.allclose(ours[:, 1:].to_numpy(), theirs),
            )


def frames():
    """Skewed measurements in three classes: alone, with their labels, and the labels."""
    import pandas as pd

    random = np.random.default_rng(0)
    for rows, width in FRAME_SHAPES:
        codes = np.arange(rows) % 3
        values = random.lognormal(size=(rows, width)) + random.lognormal(size=(3, width))[codes]
        columns = {f"x{at}": column for at, column in enumerate(values.T)}
        labels = np.array(["north", "east", "south"])[codes].tolist()
        for library, make in (("pandas", pd.DataFrame), ("Polars", pl.DataFrame)):
            labelled = make(columns | {"source": labels})
            yield f"{rows:,} x {width:,}, {library}", make(columns), labelled, labelled["source"]


def same_first_axis(result, scores):
    """The first scores of both are proportional."""
    ours = result.rows.select(pl.col(pl.Float64)).to_series()
    return abs(np.corrcoef(ours, scores[:, 0])[0, 1]) > 1 - 1e-6


def same_discriminant(frame, labels, result, peer):
    """On a wide table the two treat the singular scatter differently, so compare accuracies."""
    if frame.shape[1] < len(frame):
        return same_first_axis(result, peer.transform(frame))
    return result.model.score(frame, labels) >= peer.score(frame, labels)


def components():
    for shape, frame, *_ in frames():
        yield Case(
            shape,
            lambda frame=frame: covaria.pca(frame),
            {"scikit-learn": lambda frame=frame: PCA().fit(frame)},
            lambda ours, theirs, frame=frame: same_first_axis(ours, theirs.transform(frame)),
        )


def discriminants():
    for shape, frame, labelled, labels in frames():
        yield Case(
            shape,
            lambda labelled=labelled: covaria.discriminant(labelled, label="source"),
            {"scikit-learn": lambda X=frame, y=labels: LinearDiscriminantAnalysis().fit(X, y)},
            partial(same_discriminant, frame, labels),
        )


ROWS = [
    Row("A folder of spectra", 1, 2, spectra),
    Row("covaria.pca on a frame", 0.3, 1, components),
    Row("covaria.discriminant on a frame", 0.3, 1, discriminants),
]
